// Blue (a and b), red and green (c), each moved to prefixes of its own. Red shares a DPU with a.
#include "base/json.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Mode = config::EncryptionMode;

const Ip red4 = "10.2.1.1"_ip;
const Ip green4 = "10.3.1.1"_ip;
const Ip green6 = "fd00:3::1"_ip;

struct Side {
  const char* name;
  Vni vni;
  std::vector<Host> hosts;
  std::vector<Prefix> exports;
};

struct Peering : testing::Test {
  SimulatedZone zone;
  Side blue{"blue", Vni{1}, {Host::a, Host::b}, {"10.0.0.0/16"_net, "2001:db8:1::/48"_net}};
  Side red{"red", Vni{2}, {Host::red}, {"10.2.0.0/16"_net}};
  Side green{"green", Vni{3}, {Host::c}, {"10.3.0.0/16"_net, "fd00:3::/48"_net}};

  Peering() {
    renumber(red, {{red4, "10.2.1.0/31"_net, "10.2.1.0"_ip}});
    renumber(green, {{green4, "10.3.1.0/31"_net, "10.3.1.0"_ip},
                     {green6, "fd00:3::/127"_net, "fd00:3::"_ip}});
  }

  void renumber(const Side& side, const std::vector<config::HostAddress>& addresses) {
    zone.change(side.hosts[0], [&](config::Vpc& vpc, config::Interface& interface) {
      vpc.prefixes = side.exports;
      interface.addresses = addresses;
    });
  }

  void agree(const Side& own, const Side& other, Mode mode = Mode::none) {
    for (const Host host : own.hosts)
      zone.change(host, [&](config::Vpc& vpc, auto&) {
        std::erase_if(vpc.peers, [&](const config::Peer& old) { return old.vni == other.vni; });
        vpc.encryption.id = own.name;
        vpc.peers.push_back(
            {other.name, other.name, other.vni, 8000, mode, other.exports, own.exports});
      });
  }
  void join(const Side& one, const Side& other, Mode mode = Mode::none) {
    agree(one, other, mode);
    agree(other, one, mode);
  }
  void leave(const Side& own) {
    for (const Host host : own.hosts)
      zone.change(host, [](config::Vpc& vpc, auto&) { vpc.peers.clear(); });
  }

  Connection connection(Host client, const Ip& from, Host server, const Ip& to) {
    return {zone, client, {from, 40'000}, server, {to, 80}};
  }
};

TEST_F(Peering, PacketsGoStraightToThePeersDpuInItsVniAndKeepTheirAddresses) {
  join(blue, green);
  for (const auto& [from, to] : {std::pair(a4, green4), {a6, green6}}) {
    const Journey journey = zone.send(Host::a, udp(from, to));
    ASSERT_TRUE(journey.reached(Host::c));
    EXPECT_EQ(journey.only().source().address, from);
    EXPECT_EQ(journey.only().datagram().addressing.ttl, 62);
    ASSERT_EQ(journey.frames.size(), 1U);
    EXPECT_EQ(take_apart(p0, journey.frames[0]).tunnel->vxlan.vni(), green.vni);
    EXPECT_TRUE(connection(Host::c, to, Host::a, from).open());
  }
}

TEST_F(Peering, TwoPeersOnOneDpuNeedNoFabric) {
  join(blue, red);
  EXPECT_THAT(zone.send(Host::a, udp(a4, red4)).frames, IsEmpty());
  EXPECT_TRUE(connection(Host::a, a4, Host::red, red4).open());
  EXPECT_TRUE(connection(Host::red, red4, Host::b, b4).open());
}

TEST_F(Peering, OneHalfAloneCarriesNothingEitherWay) {
  agree(blue, green);
  agree(blue, red);
  for (const Journey& journey :
       {zone.send(Host::a, udp(a4, green4)), zone.send(Host::c, udp(green4, a4)),
        zone.send(Host::a, udp(a4, red4)), zone.send(Host::b, udp(b4, red4)),
        zone.send(Host::red, udp(red4, a4))}) {
    EXPECT_TRUE(journey.drop);
    for (const Arrival& arrival : journey.arrivals) EXPECT_TRUE(arrival.datagram().is_icmp());
  }
}

TEST(AddressSets, AnEmptyOneIsReadBack) {
  const config::Network network{
      .vtep = own_vtep, .router_mac = peer_mac, .address_sets = {{"none", {}}}};
  EXPECT_TRUE(
      config::read_network(Field(config::write_network(network))).address_sets.contains("none"));
}

TEST_F(Peering, ItIsNotTransitive) {
  join(blue, red);
  join(blue, green);
  EXPECT_FALSE(zone.send(Host::red, udp(red4, green4)).reached(Host::c));
  // Not even if red's DPU is told that green's prefix is blue's, or if blue's host forwards.
  Side greedy = blue;
  greedy.exports.push_back("10.3.0.0/16"_net);
  agree(red, greedy);
  EXPECT_EQ(zone.send(Host::red, udp(red4, green4)).drop, Drop::no_route);
  EXPECT_EQ(zone.send(Host::a, udp(red4, green4)).drop, Drop::wrong_source_address);
  EXPECT_FALSE(zone[Box::c].from_fabric(udp(red4, green4), green.vni, own_vtep).sent.size());
}

TEST_F(Peering, APeerGivesNoWayToTheInternet) {
  Side everything = blue;
  everything.exports = {"10.0.0.0/16"_net, "198.51.100.0/24"_net};
  agree(red, everything);
  agree(blue, red);
  EXPECT_EQ(zone.send(Host::red, udp(red4, far4)).drop, Drop::no_route);
}

TEST_F(Peering, OnlyWhatIsExportedReachesOrIsReached) {
  blue.exports = {"10.0.1.2/31"_net};
  join(blue, green);
  EXPECT_TRUE(connection(Host::c, green4, Host::b, b4).open());
  EXPECT_FALSE(zone.send(Host::c, udp(green4, a4)).reached(Host::a));
  EXPECT_EQ(zone.send(Host::a, udp(a4, green4)).drop, Drop::not_exported);
  // A DPU of the peer that does not hold back is stopped by the receiver.
  EXPECT_EQ(zone[Box::a].from_fabric(udp(green4, a4), blue.vni, "192.0.2.3"_ip4).drop,
            Drop::not_exported);
  EXPECT_EQ(zone[Box::c].from_fabric(udp(a4, green4), green.vni, own_vtep).drop,
            Drop::not_a_member);
}

TEST_F(Peering, ADpuSendsOnlyFromItsOwnHostsAddresses) {
  join(blue, green);
  EXPECT_EQ(zone[Box::c].from_fabric(udp(a4, green4), green.vni, own_vtep).drop, std::nullopt);
  EXPECT_EQ(zone[Box::c].from_fabric(udp(b4, green4), green.vni, own_vtep).drop,
            Drop::not_a_member);
  EXPECT_EQ(zone[Box::c].from_fabric(udp(green4, a4), blue.vni, own_vtep).drop, Drop::unknown_vni);
}

TEST_F(Peering, BothFirewallsApply) {
  join(blue, green);
  join(blue, red);
  for (const auto& [server, address] : {std::pair(Host::c, green4), {Host::red, red4}}) {
    zone.set_policies(Host::a, {"egress: []"});
    EXPECT_EQ(zone.send(Host::a, udp(a4, address)).drop, Drop::firewall_denied);
    zone.set_policies(Host::a, {"ingress: []"});
    zone.set_policies(server, {"ingress: []"});
    EXPECT_EQ(zone.send(Host::a, udp(a4, address)).drop, Drop::firewall_denied);
    zone.set_policies(server, {"ingress: [{action: Allow, from: [10.0.1.1/32]}]"});
    EXPECT_TRUE(connection(Host::a, a4, server, address).open());
  }
}

TEST_F(Peering, WhenEitherHalfGoesItsFlowsEndAndDoNotComeBack) {
  for (const Side* leaving : {&blue, &green}) {
    join(blue, green);
    Connection open = connection(Host::a, a4, Host::c, green4);
    open.source.port = static_cast<uint16_t>(number(leaving->vni));
    ASSERT_TRUE(open.open());
    leave(*leaving);
    EXPECT_FALSE(open.forth({ack, 101, 5001}).reached(Host::c));
    EXPECT_FALSE(zone.send(Host::c, tcp_between(open.destination, open.source, {ack, 5001, 101}))
                     .reached(Host::a));
    EXPECT_THAT(zone.flows(leaving->hosts[0]), IsEmpty());
    join(blue, green);
    EXPECT_FALSE(open.carries());
  }
}

TEST_F(Peering, FlowsOutliveARestartAndTheComingOfAnotherPeer) {
  join(blue, green);
  Connection open = connection(Host::a, a4, Host::c, green4);
  ASSERT_TRUE(open.open());
  zone[Box::a].restart();
  join(blue, red);
  EXPECT_TRUE(open.carries());
}

TEST_F(Peering, ItIsEncryptedThoughOnlyOneOfTheTwoRequiresIt) {
  zone.change(Host::c, [](config::Vpc& vpc, auto&) { vpc.encryption = {Mode::required, "green"}; });
  join(blue, green, Mode::required);
  for (const Journey& journey :
       {zone.send(Host::a, udp(a4, green4)), zone.send(Host::c, udp(green6, b6))}) {
    ASSERT_EQ(journey.drop, std::nullopt);
    EXPECT_EQ(take_apart(p0, journey.frames.at(0)).tunnel->udp.destination_port, udp_port::esp);
  }
  const Bytes within_blue = zone.send(Host::a, udp(a4, b4)).frames.at(0);
  EXPECT_EQ(take_apart(p0, within_blue).tunnel->udp.destination_port, udp_port::vxlan);
  EXPECT_EQ(zone[Box::a].from_fabric(udp(green4, a4), blue.vni, "192.0.2.3"_ip4).drop,
            Drop::unencrypted);
}

TEST_F(Peering, WhatIsTooBigIsRefusedOrSplitAndStaysEncrypted) {
  join(blue, green, Mode::required);
  const Arrival error = zone.send(Host::a, udp(a6, green6, 1, 64, 8500)).only();
  EXPECT_EQ(error.host, Host::a);
  EXPECT_EQ(error.icmp().detail.value(), 8000U);
  const Journey split = zone.send(Host::a, in_fragments(udp(a4, green4, 1, 64, 8500), 8976).at(0));
  EXPECT_EQ(split.arrivals.size(), 2U);
  for (const Bytes& frame : split.frames)
    EXPECT_EQ(take_apart(p0, frame).tunnel->udp.destination_port, udp_port::esp);
}

TEST_F(Peering, TheFarDpusErrorsComeBack) {
  join(blue, green);
  const Arrival error = zone.send(Host::a, udp(a4, green4, 1, 2)).only();
  EXPECT_EQ(error.host, Host::a);
  EXPECT_EQ(error.icmp().type, 11);
}

TEST_F(Peering, ATraceShowsTheCrossing) {
  join(blue, green);
  const Json trace = zone.trace(Host::a, {{"to", green4}});
  EXPECT_EQ(trace["verdict"], "delivered");
  EXPECT_THAT(serialise(trace), HasSubstr("10.0.1.1 is exported to green, which is a peer"));
}

}  // namespace
}  // namespace nimbus::dataplane
