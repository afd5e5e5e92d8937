#include <random>
#include <set>

#include "dataplane/stages/pipeline.h"
#include "net/checksum.h"
#include "simulated_dpu.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Forwarding : testing::Test {
  SimulatedDpu dpu;
  const Bytes outbound = udp("10.10.0.1"_ip, "10.10.0.3"_ip);
  const Bytes inbound = udp("10.10.0.3"_ip, "10.10.0.1"_ip);
  const Ip4 third_vtep = "192.0.2.3"_ip4;

  void admit(Ip4 vtep, const Prefix& prefix) {
    dpu.configure(
        [&](config::Network& network) { network.vpcs[0].members.push_back({vtep, {prefix}}); });
  }

  Ip4 vtep_for(const Ip& destination, uint16_t port = 1000) {
    return dpu.from_host(udp("10.10.0.1"_ip, destination, port)).only().tunnel->ip.destination;
  }

  // For frames that come in one burst. `ports` is given the way out of each that passes.
  std::vector<Verdict> verdicts_on(PortId port, std::vector<Bytes> frames,
                                   std::vector<PortId>* ports = nullptr) {
    std::vector<Packet> packets;
    for (Bytes& frame : frames) {
      frame.insert(frame.begin(), headroom, 0);
      packets.push_back(
          {.data = frame.data() + headroom, .size = frame.size() - headroom, .in_port = port});
    }
    dpu.on_worker()(0, [&](const Context& context) {
      port == p0 ? from_fabric(Batch(packets), context) : from_host(Batch(packets), context, port);
    });
    std::vector<Verdict> verdicts;
    for (const Packet& packet : packets) {
      verdicts.push_back(packet.verdict);
      if (ports != nullptr && packet.verdict.passed()) ports->push_back(packet.out_port);
    }
    return verdicts;
  }

  std::vector<std::string_view> refusals() {
    dpu.router.refresh();
    std::vector<std::string_view> reasons;
    for (const auto& [key, route] : dpu.router.tables()->vpc(blue)->book->refused())
      reasons.push_back(route.reason);
    return reasons;
  }
};

TEST_F(Forwarding, WrapsAHostsPacketInVxlan) {
  const Sent sent = dpu.from_host(outbound).only();
  const TunnelHeaders& outer = sent.tunnel.value();
  EXPECT_EQ(outer.ip.source, own_vtep);
  EXPECT_EQ(outer.ip.destination, peer_vtep);
  EXPECT_TRUE(Checksum().add(bytes_of(outer.ip)).verifies());
  EXPECT_EQ(outer.ip.total_length.value(), 50 + outbound.size());
  EXPECT_EQ(outer.udp.length.value(), 30 + outbound.size());
  EXPECT_EQ(outer.vxlan.vni(), blue);
  EXPECT_EQ(sent.ethernet.destination, peer_mac);
  EXPECT_EQ(sent.payload, udp("10.10.0.1"_ip, "10.10.0.3"_ip, 1000, 63));
}

TEST_F(Forwarding, UnwrapsAMembersPacketForTheHost) {
  for (const auto& [far, near] :
       {std::pair("10.10.0.3"_ip, "10.10.0.1"_ip), std::pair("10.10.0.3"_ip, "10.20.0.15"_ip),
        std::pair("fd00:10::3"_ip, "fd00:10::1"_ip)}) {
    const Sent sent = dpu.from_fabric(udp(far, near)).only();
    EXPECT_EQ(sent.port, eth0);
    EXPECT_EQ(sent.ethernet.destination, host_mac);
    EXPECT_EQ(sent.payload, udp(far, near, 1000, 63));
  }
}

TEST_F(Forwarding, ThePortAloneDecidesTheVpc) {
  EXPECT_EQ(dpu.from_host(outbound, eth1).drop, Drop::no_route);
  dpu.learn(route_to("10.10.0.2/31"_net, peer_vtep, red));
  EXPECT_EQ(dpu.from_host(outbound, eth1).only().tunnel->vxlan.vni(), red);
  EXPECT_EQ(dpu.from_fabric(inbound, red).only().port, eth1);
  EXPECT_EQ(dpu.from_host(outbound, eth2).drop, Drop::port_unattached);
}

TEST_F(Forwarding, AHostSendsOnlyFromItsOwnAddresses) {
  for (const Ip& own : {"10.20.0.0"_ip, "10.20.0.15"_ip, "10.30.0.9"_ip})
    EXPECT_EQ(dpu.from_host(udp(own, "10.10.0.3"_ip)).drop, std::nullopt) << own;
  for (const Ip& forged :
       {"10.10.0.0"_ip, "10.10.0.5"_ip, "10.20.0.16"_ip, "10.30.0.1"_ip, "0.0.0.0"_ip})
    EXPECT_EQ(dpu.from_host(udp(forged, "10.10.0.3"_ip)).drop, Drop::wrong_source_address)
        << forged;
  EXPECT_EQ(dpu.from_host(udp("fd00:10::5"_ip, "fd00:10::3"_ip)).drop, Drop::wrong_source_address);
  EXPECT_THAT(dpu.from_host(udp("fe80::5"_ip, "fd00:10::3"_ip)).sent, IsEmpty());
}

TEST_F(Forwarding, APacketIsNotAdmittedForTheOneBeforeItInItsBurst) {
  const auto from = [](const Ip& source, Mac mac = host_mac) {
    const Ip destination = source.is_v4() ? "10.10.0.3"_ip : "fd00:10::3"_ip;
    return ip_frame(config::gateway_mac, mac, udp(source, destination));
  };
  const Bytes own = from("10.10.0.1"_ip);
  const Bytes forged = from("10.10.0.5"_ip);
  EXPECT_THAT(verdicts_on(eth0, {own, forged, forged, own, from("10.10.0.1"_ip, peer_mac),
                                 from("fd00:10::1"_ip), from("fd00:10::5"_ip)}),
              ElementsAre(pass, Drop::wrong_source_address, Drop::wrong_source_address, pass,
                          Drop::wrong_source_mac, pass, Drop::wrong_source_address));
}

TEST_F(Forwarding, EachPacketOfABurstGoesToTheVpcOfItsOwnVni) {
  const auto in = [&](Vni vni) { return tunnelled(inbound, vni, peer_vtep, own_vtep); };
  std::vector<PortId> ports;
  EXPECT_THAT(verdicts_on(p0, {in(blue), in(red), in(Vni{7}), in(Vni{7}), in(blue)}, &ports),
              ElementsAre(pass, pass, Drop::unknown_vni, Drop::unknown_vni, pass));
  EXPECT_THAT(ports, ElementsAre(eth0, eth1, eth0));
}

TEST_F(Forwarding, AHostsFramesMustHaveTheRightMacsAndNoTag) {
  EXPECT_EQ(dpu.receive(eth0, ip_frame(config::gateway_mac, peer_mac, outbound)).drop,
            Drop::wrong_source_mac);
  EXPECT_EQ(dpu.receive(eth0, ip_frame(peer_mac, host_mac, outbound)).drop,
            Drop::wrong_destination_mac);
  const Bytes tagged = Writer().u16(200).put(ether_type::ipv4).bytes(outbound).take();
  for (const Be16 type : {ether_type::vlan, ether_type::service_vlan})
    EXPECT_EQ(dpu.receive(eth0, ethernet_frame({config::gateway_mac, host_mac, type}, tagged)).drop,
              Drop::vlan_tagged);
}

TEST_F(Forwarding, AHostsOwnVxlanIsJustAPacketInItsVpc) {
  const auto forged = [&](const Ip& to) {
    return udp_packet(
        {"10.10.0.1"_ip, to}, Be16(1), udp_port::vxlan,
        Writer().put(VxlanHeader::of(red)).bytes(ip_frame(peer_mac, host_mac, outbound)));
  };
  EXPECT_EQ(dpu.from_host(forged(own_vtep)).drop, Drop::no_route);
  EXPECT_EQ(dpu.from_host(forged(peer_vtep)).drop, Drop::no_route);
  EXPECT_EQ(dpu.from_host(forged("10.10.0.3"_ip)).only().tunnel->vxlan.vni(), blue);
}

TEST_F(Forwarding, DamagedPacketsAreDroppedByName) {
  Bytes damaged = outbound;
  damaged[4] ^= 1;
  EXPECT_EQ(dpu.from_host(damaged).drop, Drop::bad_checksum);
  EXPECT_EQ(dpu.from_host(ByteView(outbound).first(outbound.size() - 1)).drop, Drop::malformed);
  EXPECT_EQ(dpu.receive(eth0, ethernet_frame({.type = Be16(0x88cc)}, outbound)).drop,
            Drop::unknown_ether_type);
}

TEST_F(Forwarding, PaddingIsNotCarried) {
  EXPECT_EQ(dpu.from_host(Writer().bytes(outbound).zeros(10)).only().payload.size(),
            outbound.size());
}

TEST_F(Forwarding, VxlanIsTakenOnlyFromTheMemberThatOwnsTheSource) {
  admit(third_vtep, "10.10.0.4/31"_net);
  EXPECT_EQ(dpu.from_fabric(udp("10.10.0.5"_ip, "10.10.0.1"_ip), blue, third_vtep).drop,
            std::nullopt);
  EXPECT_EQ(dpu.from_fabric(udp("10.10.0.5"_ip, "10.10.0.1"_ip), red, third_vtep).drop,
            Drop::not_a_member);
  EXPECT_EQ(dpu.from_fabric(inbound, blue, third_vtep).drop, Drop::not_a_member);
  EXPECT_EQ(dpu.from_fabric(inbound, Vni{7}).drop, Drop::unknown_vni);
}

TEST_F(Forwarding, NothingGoesFromOneTunnelIntoAnother) {
  EXPECT_EQ(dpu.from_fabric(udp("10.10.0.3"_ip, "10.10.0.2"_ip)).drop, Drop::not_local);
}

TEST_F(Forwarding, FlowsSpreadOverPortsAndUplinksButEachKeepsItsOwn) {
  for (const auto& [near, far] :
       {std::pair("10.10.0.1"_ip, "10.10.0.3"_ip), std::pair("fd00:10::1"_ip, "fd00:10::3"_ip)}) {
    std::set<uint16_t> source_ports;
    int on_p0 = 0;
    for (uint16_t port = 0; port < 1000; ++port) {
      const Sent first = dpu.from_host(udp(near, far, port)).only();
      const Sent again = dpu.from_host(udp(near, far, port, 9, 100)).only();
      ASSERT_EQ(first.port, again.port);
      ASSERT_EQ(first.tunnel->udp.source_port, again.tunnel->udp.source_port);
      source_ports.insert(first.tunnel->udp.source_port.value());
      on_p0 += first.port == p0 ? 1 : 0;
    }
    EXPECT_GT(source_ports.size(), 900);
    EXPECT_GE(*source_ports.begin(), 49152);
    EXPECT_NEAR(on_p0, 500, 60);
  }
}

TEST_F(Forwarding, APrefixWithTwoVtepsUsesThoseThatAreReachable) {
  admit(third_vtep, "10.10.0.2/31"_net);
  dpu.learn(route_to("10.10.0.2/31"_net, third_vtep));
  const auto in_use = [&] {
    std::set<Ip4> vteps;
    for (uint16_t port = 0; port < 50; ++port) vteps.insert(vtep_for("10.10.0.3"_ip, port));
    return vteps;
  };
  EXPECT_THAT(in_use(), ElementsAre(peer_vtep, third_vtep));
  dpu.router.set_underlay({{third_vtep, {{p1}}}});
  EXPECT_THAT(in_use(), ElementsAre(third_vtep));
  dpu.router.set_underlay({});
  EXPECT_EQ(dpu.from_host(outbound).drop, Drop::vtep_unreachable);
}

TEST_F(Forwarding, AWithdrawnOrMovedPrefixTakesEffect) {
  dpu.withdraw(route_to("10.10.0.2/31"_net));
  EXPECT_EQ(dpu.from_host(outbound).drop, Drop::no_route);
  dpu.learn(route_to("10.10.0.2/31"_net, third_vtep));
  EXPECT_EQ(dpu.from_host(outbound).drop, Drop::no_route) << "until the membership follows";
  admit(third_vtep, "10.10.0.2/31"_net);
  EXPECT_EQ(vtep_for("10.10.0.3"_ip), third_vtep);
}

TEST_F(Forwarding, AMemberWithTheDefaultRouteCannotTakeTheVpcsOwnSpace) {
  admit(third_vtep, "0.0.0.0/0"_net);
  for (const Prefix& prefix : {"0.0.0.0/0"_net, "10.10.0.3/32"_net, "10.10.0.64/26"_net,
                               "10.10.0.1/32"_net, "169.254.169.0/24"_net})
    dpu.learn(route_to(prefix, third_vtep));

  EXPECT_EQ(refusals().size(), 4);
  EXPECT_EQ(vtep_for("198.51.100.1"_ip), third_vtep);
  EXPECT_EQ(vtep_for("10.10.0.3"_ip), peer_vtep);
  EXPECT_EQ(dpu.from_host(udp("10.10.0.1"_ip, "10.10.0.65"_ip)).drop, Drop::no_route);
  EXPECT_EQ(dpu.from_host(udp("10.10.0.1"_ip, "169.254.169.1"_ip)).drop, Drop::martian_destination);
  EXPECT_EQ(dpu.from_fabric(udp("198.51.100.1"_ip, "10.10.0.1"_ip), blue, third_vtep).drop,
            std::nullopt);
  for (const Ip& forged : {"10.10.0.3"_ip, "10.10.0.65"_ip, "10.20.0.1"_ip, "127.0.0.1"_ip})
    EXPECT_EQ(dpu.from_fabric(udp(forged, "10.10.0.1"_ip), blue, third_vtep).drop,
              Drop::not_a_member);
}

TEST_F(Forwarding, UnusableRoutesAreRefusedByName) {
  evpn::Route route = route_to("10.10.0.3/32"_net);
  route.path.vni = red;
  dpu.learn(route);
  EXPECT_THAT(refusals(), ElementsAre("wrong_vni"));
  route.path = {peer_vtep, blue, std::nullopt, route.path.targets};
  dpu.learn(route);
  EXPECT_THAT(refusals(), ElementsAre("no_router_mac"));
  route.path.router_mac = peer_mac;
  dpu.learn(route);
  EXPECT_THAT(refusals(), IsEmpty());
}

TEST_F(Forwarding, CongestionMarksCrossTheTunnelAndPrioritiesDoNot) {
  const auto with_class = [](Bytes bytes, size_t ip_at, uint8_t traffic_class) {
    auto& header = *reinterpret_cast<Ip4Header*>(&bytes[ip_at]);
    header.traffic_class = traffic_class;
    set_checksum(header);
    return bytes;
  };
  EXPECT_EQ(dpu.from_host(with_class(outbound, 0, 0xc2)).only().tunnel->ip.traffic_class, 0x02);
  const auto marked = [&](const Bytes& inner) {
    return dpu.receive(p0, with_class(in_tunnel(inner), 14, 3));
  };
  EXPECT_EQ(marked(with_class(inbound, 0, 2)).only().payload,
            with_class(udp("10.10.0.3"_ip, "10.10.0.1"_ip, 1000, 63), 0, 3));
  EXPECT_EQ(marked(inbound).drop, Drop::congested);
}

TEST_F(Forwarding, AChangeInOneVpcLeavesTheOthersTableAlone) {
  const VpcTable* before = dpu.router.tables()->vpc(red);
  admit(third_vtep, "10.10.0.4/31"_net);
  dpu.learn(route_to("10.10.0.4/31"_net, third_vtep));
  EXPECT_TRUE(dpu.router.refresh());
  EXPECT_EQ(dpu.router.tables()->vpc(red), before);
}

TEST(FieldCase, V1EachRouteKeepsItsOwnRouterMac) {
  std::array routes{route_to("10.10.0.2/31"_net, peer_vtep, blue, "02:00:00:00:00:01"_mac),
                    route_to("10.10.0.2/31"_net, peer_vtep, red, "02:00:00:00:00:02"_mac)};
  for (int order = 0; order < 2; ++order, std::ranges::reverse(routes)) {
    SimulatedDpu dpu;
    for (const evpn::Route& route : routes) dpu.learn(route);
    const Bytes packet = udp("10.10.0.1"_ip, "10.10.0.3"_ip);
    EXPECT_EQ(dpu.from_host(packet, eth0).only().ethernet.destination, "02:00:00:00:00:01"_mac);
    EXPECT_EQ(dpu.from_host(packet, eth1).only().ethernet.destination, "02:00:00:00:00:02"_mac);
  }
}

TEST(FieldCase, V2SpeakersInAnyAsShareOneRouteTarget) {
  for (const uint32_t asn : {65001U, 65002U, 4200000001U}) {
    SimulatedDpu far;
    far.configure([&](config::Network& network) {
      network.vtep = peer_vtep;
      network.evpn->asn = asn;
      network.vpcs.resize(1);
      network.vpcs[0].interfaces[0].addresses = {
          {"10.10.0.3"_ip, "10.10.0.2/31"_net, "10.10.0.2"_ip}};
    });
    SimulatedDpu near;
    near.withdraw(route_to("10.10.0.2/31"_net));
    for (const evpn::Route& route : far.router.own_routes()) {
      EXPECT_THAT(route.path.targets, ElementsAre(evpn::RouteTarget{0x0002'fde8'00018704}));
      near.learn(route);
    }
    EXPECT_EQ(near.from_host(udp("10.10.0.1"_ip, "10.10.0.3"_ip)).only().tunnel->vxlan.vni(), blue);
  }
}

TEST(FieldCase, V3TheOuterFamilyFollowsTheNextHop) {
  for (const Ip& next_hop : {"192.0.2.2"_ip, "::ffff:192.0.2.2"_ip}) {
    SimulatedDpu dpu;
    dpu.configure([](config::Network& network) {
      network.vpcs[0].members[0].prefixes.push_back("2001:db8:1::/64"_net);
    });
    dpu.learn(route_to("2001:db8:1::/64"_net, next_hop));
    const Sent sent = dpu.from_host(udp("fd00:10::1"_ip, "2001:db8:1::9"_ip)).only();
    EXPECT_EQ(sent.tunnel->ethernet.type, ether_type::ipv4);
    EXPECT_EQ(sent.tunnel->ip.destination, peer_vtep);
    EXPECT_EQ(sent.ethernet.type, ether_type::ipv6);
  }
}

TEST(Underlay, AgreesWithItsRoutes) {
  std::mt19937 random(1);
  const auto any_vtep = [&] { return Ip4::from_number(random() & 0x0303030f); };
  for (size_t count = 0; count < 200; ++count) {
    UnderlayRoutes routes;
    while (routes.size() < count)
      routes[any_vtep()].assign(random() % 3, {static_cast<PortId>(random() % 8)});
    const Underlay underlay(routes);
    for (int tries = 0; tries < 500; ++tries) {
      const Ip4 vtep = any_vtep();
      const auto* found = underlay.find(vtep);
      ASSERT_EQ(found != nullptr, !routes[vtep].empty());
      ASSERT_TRUE(found == nullptr || *found == routes[vtep]);
    }
  }
}

}  // namespace
}  // namespace nimbus::dataplane
