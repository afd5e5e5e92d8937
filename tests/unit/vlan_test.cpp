#include "config/check.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

const Ip tagged_host = "10.10.0.1"_ip;
const Ip remote = "10.10.0.3"_ip;

Vni vni_of(uint16_t vlan) { return Vni{1000U + vlan}; }

// Each is a copy of blue, so only the tag can tell them apart.
void add_vlan(config::Network& network, uint16_t vlan, const std::string& port = "eth0") {
  config::Vpc vpc = network.vpcs.front();
  vpc.name = fmt::format("vlan-{}", vlan);
  vpc.vni = vni_of(vlan);
  vpc.routes = {{"10.10.0.2/31"_net, peer_vtep, peer_mac}};
  vpc.interfaces.front().port = port;
  vpc.interfaces.front().vlan = vlan;
  network.vpcs.push_back(vpc);
}

struct Vlans : testing::Test {
  SimulatedDpu dpu;

  Vlans() {
    dpu.configure([](config::Network& network) {
      for (uint16_t vlan = 101; vlan <= 116; ++vlan) add_vlan(network, vlan);
      add_vlan(network, 200, "eth1");
    });
  }

  static Bytes frame_of(ByteView packet) { return ip_frame(config::gateway_mac, host_mac, packet); }
  Fate send(uint16_t vlan, ByteView packet, PortId port = eth0) {
    return dpu.receive(port, tagged(frame_of(packet), vlan));
  }
  void remove(uint16_t vlan) {
    dpu.configure([&](config::Network& network) {
      std::erase_if(network.vpcs, [&](const config::Vpc& vpc) { return vpc.vni == vni_of(vlan); });
    });
  }
};

TEST_F(Vlans, ATagChoosesTheVpcBothWays) {
  for (uint16_t vlan = 101; vlan <= 116; ++vlan) {
    const Sent out = send(vlan, udp(tagged_host, remote)).only();
    EXPECT_EQ(out.tunnel->vxlan.vni(), vni_of(vlan));
    EXPECT_EQ(out.vlan, 0);
    const Sent in = dpu.from_fabric(udp(remote, tagged_host), vni_of(vlan)).only();
    EXPECT_EQ(in.port, eth0);
    EXPECT_EQ(in.vlan, vlan);
  }
  EXPECT_EQ(dpu.from_host(udp(tagged_host, remote)).only().tunnel->vxlan.vni(), blue);
  EXPECT_EQ(dpu.from_fabric(udp(remote, tagged_host)).only().vlan, 0);
}

TEST_F(Vlans, ATagChoosesOnlyAmongThoseOfItsPort) {
  const Bytes packet = udp(tagged_host, remote);
  for (const Fate& fate :
       {send(200, packet), send(101, packet, eth1), send(101, packet, eth2), send(117, packet),
        send(4095, packet), dpu.receive(eth0, tagged(tagged(frame_of(packet), 101), 102)),
        dpu.receive(eth0, tagged(tagged(frame_of(packet), 101), 0)),
        dpu.receive(p0, tagged(in_tunnel(udp(remote, tagged_host)), 101))}) {
    EXPECT_TRUE(fate.drop);
    EXPECT_THAT(fate.sent, IsEmpty());
  }
}

TEST_F(Vlans, ThePriorityInATagIsIgnored) {
  EXPECT_EQ(send(5 << 13 | 101, udp(tagged_host, remote)).only().tunnel->vxlan.vni(), vni_of(101));
}

TEST_F(Vlans, TheGatewayAnswersOnTheSameVlan) {
  const Sent reply = send(107, echo_request(tagged_host, "10.10.0.0"_ip)).only();
  EXPECT_EQ(reply.port, eth0);
  EXPECT_EQ(reply.vlan, 107);
}

TEST_F(Vlans, AFlowOfOneIsNoneOfAnothersNorOfItsNextVpc) {
  const auto close_ingress = [](config::Network& network) {
    network.policies = {{"closed", "closed"}};
    network.policies[0].rules[index(Direction::ingress)].emplace();
    for (config::Vpc& vpc : network.vpcs) vpc.interfaces.front().policies = {"closed"};
  };
  dpu.configure(close_ingress);
  const Bytes reply = udp_between({remote, 2000}, {tagged_host, 1000});
  send(101, udp(tagged_host, remote)).only();
  EXPECT_EQ(dpu.from_fabric(reply, vni_of(101)).drop, std::nullopt);
  EXPECT_EQ(dpu.from_fabric(reply, vni_of(102)).drop, Drop::firewall_denied);
  EXPECT_EQ(dpu.from_fabric(reply, blue).drop, Drop::firewall_denied);

  remove(101);
  dpu.configure([](config::Network& network) { add_vlan(network, 300); });
  EXPECT_EQ(dpu.from_fabric(reply, vni_of(300)).drop, Drop::firewall_denied);
}

TEST_F(Vlans, EachKeepsItsIdAsOthersGoAndInTheNextProcess) {
  const config::Interface last = dpu.router.network().vpcs.back().interfaces.front();
  const PortId before = dpu.router.ports().of(last);
  remove(101);
  EXPECT_EQ(dpu.router.ports().of(last), before);
  PortIds next(dpu.router.platform(), dpu.router.ports().vlans());
  next.follow(dpu.router.network());
  EXPECT_EQ(next, dpu.router.ports());
}

TEST_F(Vlans, AConfigWithATagTwiceOrWithTooManyIsRefused) {
  const auto refusal_of = [&](int first, int last) {
    config::Network network = dpu.router.network();
    for (int vlan = first; vlan <= last; ++vlan) {
      add_vlan(network, static_cast<uint16_t>(vlan));
      network.vpcs.back().name += "-more";
      network.vpcs.back().vni = Vni{static_cast<uint32_t>(vlan)};
    }
    return failure_of([&] {
      config::read_checked_network(Field::owning(config::write_network(network)),
                                   dpu.router.platform());
    });
  };
  EXPECT_THAT(refusal_of(116, 116), HasSubstr("eth0.116 is used twice"));
  EXPECT_EQ(refusal_of(117, 126), "");
  EXPECT_THAT(refusal_of(117, 127), HasSubstr("the limit is 32 ports and VLANs together"));
}

}  // namespace
}  // namespace nimbus::dataplane
