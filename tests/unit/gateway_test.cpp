#include "dataplane/gateway/budget.h"
#include "net/checksum.h"
#include "simulated_dpu.h"

namespace nimbus::dataplane {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct GatewayTest : testing::Test {
  SimulatedDpu dpu;
  const Mac guest_mac = "02:00:00:00:99:99"_mac;

  Fate arp(Be16 operation, Mac mac, Ip4 sender, Ip4 target) {
    const ArpMessage message{
        .operation = operation, .sender_mac = mac, .sender_ip = sender, .target_ip = target};
    return dpu.receive(eth0,
                       ethernet_frame({broadcast_mac, mac, ether_type::arp}, bytes_of(message)));
  }

  Fate solicit(const Ip& source, const Ip& target, uint8_t ttl = 255) {
    return dpu.from_host(
        icmp_packet({source, "ff02::1:ff00:1"_ip, ttl}, {.type = 135}, target.bytes()));
  }

  std::vector<Sent> advertisements(PortId port) {
    return dpu.from_host(icmp_packet({"::"_ip, "ff02::2"_ip, 255}, {.type = 133}, {}), port).sent;
  }

  static std::multimap<uint8_t, Bytes> options_of(const Sent& advertisement) {
    std::multimap<uint8_t, Bytes> options;
    for (Reader in(advertisement.transport_body().subspan(8)); !in.done();) {
      const uint8_t type = in.u8();
      options.emplace(type, copy_of(in.take(size_t{in.u8()} * 8 - 2)));
    }
    return options;
  }

  static std::pair<int, int> type_and_code(const Sent& sent) {
    EXPECT_TRUE(sent.datagram().is_intact());
    return {sent.icmp().type, sent.icmp().code};
  }
};

TEST_F(GatewayTest, AnswersArpForItselfAndForNoOneElse) {
  const Sent sent = arp(ArpMessage::request, host_mac, "10.10.0.1"_ip4, "10.10.0.0"_ip4).only();
  const auto reply = Reader(sent.payload).read<ArpMessage>();
  EXPECT_EQ(reply.operation, ArpMessage::reply);
  EXPECT_EQ(reply.sender_mac, config::gateway_mac);
  EXPECT_EQ(reply.sender_ip, "10.10.0.0"_ip4);
  EXPECT_EQ(sent.ethernet.destination, host_mac);

  EXPECT_EQ(arp(ArpMessage::request, host_mac, {}, "10.10.0.1"_ip4).drop, Drop::not_for_gateway);
  EXPECT_EQ(arp(ArpMessage::request, host_mac, "10.10.0.1"_ip4, own_vtep).drop,
            Drop::not_for_gateway);
  EXPECT_EQ(arp(ArpMessage::request, guest_mac, "10.10.0.1"_ip4, "10.10.0.0"_ip4).drop,
            Drop::wrong_source_mac);
  EXPECT_EQ(arp(ArpMessage::request, host_mac, "10.10.0.3"_ip4, "10.10.0.0"_ip4).drop,
            Drop::wrong_source_address);
}

TEST_F(GatewayTest, AnswersNeighbourSolicitationsForItselfAndForNoOneElse) {
  const Sent sent = solicit("fe80::9"_ip, "fe80::1"_ip).only();
  EXPECT_EQ(type_and_code(sent), std::pair(136, 0));
  EXPECT_EQ(sent.icmp().detail.value(), 0xe0000000);
  EXPECT_EQ(sent.datagram().addressing.ttl, 255);

  EXPECT_EQ(solicit("::"_ip, "fd00:10::1"_ip).drop, Drop::not_for_gateway);
  EXPECT_EQ(solicit("::"_ip, "fe80::1"_ip).only().datagram().addressing.destination, "ff02::1"_ip);
  EXPECT_EQ(solicit("fe80::9"_ip, "fe80::1"_ip, 254).drop, Drop::malformed);
  EXPECT_EQ(solicit("fd00:10::3"_ip, "fe80::1"_ip).drop, Drop::wrong_source_address);
}

TEST_F(GatewayTest, OnlyThePrimaryInterfaceGetsADefaultRouterAndDns) {
  const Sent primary = advertisements(eth0).at(0);
  EXPECT_EQ(primary.icmp().detail.value(), 0x40c00000 + 1800);
  EXPECT_EQ(options_of(primary).find(5)->second, Writer().u16(0).u32(1500).take());
  EXPECT_EQ(options_of(primary).find(25)->second,
            Writer().u16(0).u32(1800).bytes("fd00:10::53"_ip.bytes()).take());
  EXPECT_EQ(options_of(primary).count(3), 1) << "the attached segment is on the link";

  const Sent second = advertisements(eth1).at(0);
  EXPECT_EQ(second.icmp().detail.value(), 0x40c00000);
  EXPECT_EQ(options_of(second).count(24), 2) << "a route for each of the VPC's prefixes";
  EXPECT_EQ(options_of(second).count(25), 0);
}

TEST_F(GatewayTest, ManyRoutesAreSpreadOverSeveralAdvertisements) {
  dpu.configure([](config::Network& network) {
    network.vpcs[1].prefixes.clear();
    for (Uint128 n = 0; n < 128; ++n)
      network.vpcs[1].prefixes.emplace_back("fd77::"_ip + (n << 64), 64);
  });
  size_t routes = 0;
  for (const Sent& sent : advertisements(eth1)) {
    EXPECT_LE(sent.payload.size(), 1280);
    routes += options_of(sent).count(24);
  }
  EXPECT_EQ(routes, 128);
}

TEST_F(GatewayTest, AdvertisesUnaskedAndAtOnceAfterAChange) {
  for (int i = 0; i < 20; ++i) EXPECT_EQ(dpu.advance(200s).sent.size(), 2);
  EXPECT_THAT(dpu.advance(1s).sent, IsEmpty());
  dpu.configure([](config::Network& network) { network.vpcs[1].mtu = 1400; });
  EXPECT_EQ(dpu.advance(0s).only().port, eth1);
}

TEST_F(GatewayTest, AnswersEchoFromItsHostAndFromTheVpc) {
  const Sent near = dpu.from_host(echo_request("10.10.0.1"_ip, "10.10.0.0"_ip)).only();
  EXPECT_EQ(type_and_code(near), std::pair(0, 0));
  EXPECT_EQ(near.icmp().detail.value(), 0x12340001);
  EXPECT_THAT(near.transport_body(), ElementsAre(1, 2, 3));
  EXPECT_EQ(type_and_code(dpu.from_host(echo_request("fe80::9"_ip, "fe80::1"_ip)).only()),
            std::pair(129, 0));

  const Sent far = dpu.from_fabric(echo_request("fd00:10::3"_ip, "fd00:10::"_ip)).only();
  EXPECT_EQ(type_and_code(far), std::pair(129, 0));
  EXPECT_EQ(far.tunnel->ip.destination, peer_vtep);

  EXPECT_EQ(dpu.from_host(echo_request("10.10.0.1"_ip, broadcast_ip4)).drop, Drop::not_for_gateway);
  EXPECT_EQ(dpu.from_host(udp("10.10.0.1"_ip, "10.10.0.0"_ip)).drop, Drop::not_for_gateway);
}

TEST_F(GatewayTest, ReportsAnExpiredTtlAtBothEnds) {
  const Bytes probe = udp("10.10.0.1"_ip, "10.10.0.3"_ip, 1000, 1);
  const Fate near = dpu.from_host(probe);
  EXPECT_EQ(near.drop, Drop::ttl_expired);
  EXPECT_EQ(type_and_code(near.only()), std::pair(11, 0));
  EXPECT_EQ(near.only().datagram().addressing.source, "10.10.0.0"_ip);
  EXPECT_EQ(copy_of(near.sent[0].transport_body()), probe);

  const Sent far = dpu.from_fabric(udp("fd00:10::3"_ip, "fd00:10::1"_ip, 1000, 1)).only();
  EXPECT_EQ(type_and_code(far), std::pair(3, 0));
  EXPECT_EQ(far.tunnel->ip.destination, peer_vtep);
  EXPECT_EQ(dpu.from_host(udp("10.10.0.1"_ip, "10.10.0.3"_ip, 1000, 2)).drop, std::nullopt);
}

TEST_F(GatewayTest, ReportsWhatIsTooBig) {
  EXPECT_EQ(dpu.from_host(udp("10.10.0.1"_ip, "10.10.0.3"_ip, 1, 64, 1472)).drop, std::nullopt);
  const Sent v4 = dpu.from_host(udp("10.10.0.1"_ip, "10.10.0.3"_ip, 1, 64, 1473)).only();
  EXPECT_EQ(type_and_code(v4), std::pair(3, 4));
  EXPECT_EQ(v4.icmp().detail.value(), 1500);
  EXPECT_EQ(v4.payload.size(), 576);

  const Sent v6 = dpu.from_host(udp("fd00:10::1"_ip, "fd00:10::3"_ip, 1, 64, 1453)).only();
  EXPECT_EQ(type_and_code(v6), std::pair(2, 0));
  EXPECT_EQ(v6.icmp().detail.value(), 1500);
  EXPECT_EQ(v6.payload.size(), 1280);
}

TEST_F(GatewayTest, FragmentsWhatMayBeFragmented) {
  Bytes packet = udp("10.10.0.1"_ip, "10.10.0.3"_ip, 1, 64, 4000);
  auto& header = *reinterpret_cast<Ip4Header*>(packet.data());
  header.fragment = Be16();
  set_checksum(header);
  const Fate fate = dpu.from_host(packet);
  ASSERT_EQ(fate.sent.size(), 3);
  for (const Sent& piece : fate.sent) {
    EXPECT_LE(piece.payload.size(), 1500);
    EXPECT_EQ(piece.tunnel->udp.source_port, fate.sent[0].tunnel->udp.source_port);
  }
}

TEST_F(GatewayTest, ReportsNoRouteButNeverAnErrorAboutAnError) {
  EXPECT_EQ(type_and_code(dpu.from_host(udp("10.10.0.1"_ip, "10.10.0.99"_ip)).only()),
            std::pair(3, 0));
  EXPECT_THAT(dpu.from_host(icmp_packet({"10.10.0.1"_ip, "10.10.0.99"_ip}, {.type = 3}, {})).sent,
              IsEmpty());
  EXPECT_THAT(dpu.from_host(icmp_packet({"fd00:10::1"_ip, "fd00:10::99"_ip}, {.type = 1}, {})).sent,
              IsEmpty());
}

TEST_F(GatewayTest, HoldsAPacketForASegmentUntilItsOwnerAnswers) {
  const Bytes packet = udp("10.10.0.3"_ip, "10.30.0.9"_ip);
  EXPECT_THAT(dpu.from_fabric(packet).sent, IsEmpty());
  EXPECT_EQ(Reader(dpu.advance(0s).only().payload).read<ArpMessage>().target_ip, "10.30.0.9"_ip4);

  const Sent released = arp(ArpMessage::reply, guest_mac, "10.30.0.9"_ip4, "10.30.0.1"_ip4).only();
  EXPECT_EQ(released.ethernet.destination, guest_mac);
  EXPECT_EQ(released.payload, udp("10.10.0.3"_ip, "10.30.0.9"_ip, 1000, 63));
  EXPECT_EQ(dpu.from_fabric(packet).only().ethernet.destination, guest_mac);
}

TEST_F(GatewayTest, GivesUpOnANeighbourThatNeverAnswers) {
  dpu.from_fabric(udp("fd00:10::3"_ip, "fd00:30::9"_ip));
  for (int probe = 0; probe < Neighbours::max_probes; ++probe)
    EXPECT_EQ(dpu.advance(1s).drop, std::nullopt);
  EXPECT_EQ(dpu.advance(1s).drop, Drop::neighbour_unknown);
}

TEST(Neighbours, OnePortsFloodFillsOnlyItsOwnShare) {
  Neighbours neighbours;
  size_t held = 0;
  for (unsigned n = 0; n < 2 * Neighbours::max_per_port; ++n) {
    neighbours.learn({eth0, "10.30.0.0"_ip + n}, host_mac, {});
    held += neighbours.hold({eth1, "10.30.0.0"_ip + n}, {}) ? 1U : 0U;
  }
  EXPECT_EQ(held, Neighbours::max_sought_per_port);
  neighbours.learn({eth2, "10.30.0.9"_ip}, host_mac, {});
  EXPECT_EQ(neighbours.take_table().value().size(), Neighbours::max_per_port + 1);
}

TEST_F(GatewayTest, ForgetsNeighboursWhenThePortChangesVpc) {
  arp(ArpMessage::request, guest_mac, "10.30.0.9"_ip4, "10.30.0.1"_ip4);
  dpu.configure([](config::Network& network) { network.vpcs[0].vni = Vni{7}; });
  dpu.advance(0s);
  EXPECT_THAT(dpu.from_fabric(udp("10.10.0.3"_ip, "10.30.0.9"_ip), Vni{7}).sent, IsEmpty());
}

TEST_F(GatewayTest, EachPortAndKindOfRequestHasItsOwnBudget) {
  const Tables& tables = *dpu.router.tables();
  ReplyBudgets budgets(tables.attachments.size(), 1000);
  const auto admitted = [&](PortId port, Verdict why, Vni vni, Duration later = {}) {
    const Packet packet{.in_port = port, .verdict = why, .vpc = tables.vpc(vni)};
    int count = 0;
    for (int i = 0; i < 500; ++i) count += budgets.admit(packet, tables, dpu.now + later) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(admitted(eth0, for_gateway, blue), 100);
  EXPECT_EQ(admitted(eth0, Drop::ttl_expired, blue), 0);
  EXPECT_EQ(admitted(eth0, for_link, blue), 100);
  EXPECT_EQ(admitted(eth1, for_gateway, red), 100);
  EXPECT_EQ(admitted(p0, for_gateway, blue), 100);
  EXPECT_EQ(admitted(p1, for_gateway, blue), 0);
  EXPECT_EQ(admitted(p0, for_gateway, red), 100);
  EXPECT_EQ(admitted(eth0, for_gateway, blue, 20ms), 20);
}

TEST(GatewayRequest, OneForAGatewayThatHasGoneIsNotForwardedPastTheFirewall) {
  SimulatedDpu dpu;
  Gateway gateway;
  const Bytes frame = ip_frame(config::gateway_mac, host_mac, udp("10.10.0.1"_ip, "10.10.0.3"_ip));
  EXPECT_EQ(gateway.handle({frame, eth0, blue, for_gateway}, *dpu.router.tables(), dpu.now),
            Drop::not_for_gateway);
  EXPECT_TRUE(gateway.take_output().frames.empty());
}

}  // namespace
}  // namespace nimbus::dataplane
