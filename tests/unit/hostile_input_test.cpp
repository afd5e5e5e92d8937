// Seeded mutations of valid input. Under ASan and UBSan these also show that nothing overruns.
#include <random>

#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "evpn/session.h"
#include "net/checksum.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

struct HostileInput : testing::Test {
  SimulatedDpu dpu;
  std::mt19937 random{1};

  Bytes mutated(Bytes bytes) {
    for (size_t changes = 1 + random() % 3; changes > 0; --changes) {
      // Lengths and types are near the end of a DHCP message and near the start of all else.
      const size_t offset = random() % std::min<size_t>(bytes.size(), 110);
      uint8_t& byte = random() % 2 == 0 ? bytes[offset] : bytes[bytes.size() - 1 - offset];
      byte = static_cast<uint8_t>(random() % 2 == 0 ? random() : byte + random() % 3 - 1);
    }
    if (random() % 4 == 0) bytes.resize(random() % bytes.size());
    return bytes;
  }

  // So that the damage gets past the first check.
  static Bytes with_good_header_checksum(Bytes frame) {
    if (frame.size() < 34 || frame[14] >> 4 != 4) return frame;
    auto& header = *reinterpret_cast<Ip4Header*>(&frame[14]);
    if (14 + header.length() <= frame.size()) set_checksum(header);
    return frame;
  }

  void expect_within_blue(const Fate& fate) const {
    for (const Sent& sent : fate.sent) {
      ASSERT_TRUE(sent.port == eth0 || (sent.tunnel && sent.tunnel->vxlan.vni() == blue));
      if (!sent.tunnel) continue;
      const Ip source = sent.ethernet.type == ether_type::ipv4
                            ? Ip(Reader(sent.payload).read<Ip4Header>().source)
                            : Ip(Reader(sent.payload).read<Ip6Header>().source);
      const auto own = [&](const Prefix& prefix) { return prefix.contains(source); };
      ASSERT_TRUE(std::ranges::any_of(dpu.router.network().vpcs[0].interfaces[0].prefixes(), own))
          << source;
    }
  }
};

TEST_F(HostileInput, NoFrameLeavesItsVpcOrItsAddresses) {
  const ArpMessage arp{.operation = ArpMessage::request,
                       .sender_mac = host_mac,
                       .sender_ip = "10.30.0.9"_ip4,
                       .target_ip = "10.30.0.1"_ip4};
  std::vector<std::pair<PortId, Bytes>> seeds{
      {eth0, ethernet_frame({broadcast_mac, host_mac, ether_type::arp}, bytes_of(arp))}};
  for (const auto& [near, far] :
       {std::pair("10.10.0.1"_ip, "10.10.0.3"_ip), std::pair("fd00:10::1"_ip, "fd00:10::3"_ip)}) {
    for (const Bytes& packet :
         {udp(near, far), udp(near, far, 1, 1), udp(near, far, 1, 64, 1600),
          echo_request(near, Prefix(near, bits_in(near.family()) - 1).first())})
      seeds.emplace_back(eth0, ip_frame(config::gateway_mac, host_mac, packet));
    seeds.emplace_back(p0, in_tunnel(udp(far, near)));
    seeds.emplace_back(p0, in_tunnel(udp(far, near, 1, 1)));
  }
  size_t forwarded = 0;
  for (int i = 0; i < 30'000 && !HasFatalFailure(); ++i) {
    const auto& [port, frame] = seeds[random() % seeds.size()];
    const Fate fate = dpu.receive(port, with_good_header_checksum(mutated(frame)));
    // A fabric packet whose VNI became red's is red's by right, as its sender is in both.
    if (port == eth0) expect_within_blue(fate);
    forwarded += fate.sent.size();
  }
  EXPECT_GT(forwarded, 3000) << "the mutations should not all die at the first check";
}

TEST_F(HostileInput, NoDamageGetsAPacketPastAFirewallOrOutUntranslated) {
  SimulatedZone zone(65'536, 2);
  zone.set_policies(
      Host::a, {"{ingress: [], egress: [{action: Deny, to: [10.0.1.3/32]}, {action: Allow}]}"});
  SimulatedDpu& near = zone[Box::a];
  const Bytes out = udp_between({a4, 9}, {far4, 53}, 64);
  const Arrival seen = zone.send(Host::a, out).only();
  const Bytes back = udp_between({far4, 53}, seen.source(), 64);
  const Bytes back6 = udp_between({far6, 53}, {a6, 9}, 64);
  std::vector<std::pair<PortId, Bytes>> seeds;
  for (const Bytes& packet :
       {out, tcp_between({a4, 9}, {far4, 80}, {syn, 1, 0, 0, 9, 7}), in_fragments(out, 24)[0],
        in_fragments(out, 24)[1], error_about(udp_between({far4, 53}, {a4, 9}), a4, {3, 3}),
        error_about(back6, a6, {1, 4}), in_fragments(udp_between({a6, 9}, {far6, 53}, 64), 24)[0]})
    seeds.emplace_back(eth0, ip_frame(config::gateway_mac, host_mac, packet));
  for (const Bytes& packet :
       {back, in_fragments(back, 24)[0], in_fragments(back, 24)[2], in_fragments(back6, 24)[1],
        error_about(seen.packet, far4, {3, 3}, 28)})
    seeds.emplace_back(p0, in_tunnel(packet, Vni{9}, "192.0.2.4"_ip4));

  size_t forwarded = 0;
  for (int i = 0; i < 30'000; ++i) {
    const auto& [port, frame] = seeds[random() % seeds.size()];
    Bytes damaged = with_good_header_checksum(mutated(frame));
    if (port == p0 && damaged.size() > sizeof(TunnelHeaders))
      std::ranges::copy(
          with_good_header_checksum(copy_of(ByteView(damaged).subspan(sizeof(TunnelHeaders)))),
          &damaged[sizeof(TunnelHeaders)]);
    for (const Sent& sent : near.receive(port, damaged).sent) {
      ++forwarded;
      if (!sent.tunnel || sent.ethernet.type != ether_type::ipv4) continue;
      const auto header = Reader(sent.payload).read<Ip4Header>();
      ASSERT_NE(Ip(header.destination), b4);
      const bool is_handed_on = sent.tunnel->vxlan.errand != 0;
      ASSERT_TRUE(sent.tunnel->vxlan.vni() != Vni{9} || is_handed_on ||
                  Ip(header.source) == nat_address);
    }
  }
  EXPECT_GT(forwarded, 3000);
  zone.advance(1h);
  EXPECT_EQ(near.buffers_in_use(), 0);
}

TEST_F(HostileInput, TheGatewaysParsersSurviveDamageUnderAGoodChecksum) {
  const Bytes discover =
      dhcp4::Message{.header = {.client_mac = host_mac},
                     .type = dhcp4::Type::discover,
                     .options = {{dhcp4::client_id, Bytes(60, 1)}, {dhcp4::overload, {3}}}}
          .encode();
  const Bytes association = Writer().zeros(12).u16(dhcp6::ia_address).u16(24).zeros(24).take();
  const Bytes rebind =
      dhcp6::Message{dhcp6::Type::rebind, 1, {{dhcp6::client_id, {1}}, {dhcp6::ia_na, association}}}
          .encode();
  const Bytes solicitation = Writer().bytes("fe80::1"_ip.bytes()).u8(1).u8(1).put(host_mac).take();
  size_t answered = 0;
  for (int i = 0; i < 3000 && !HasFatalFailure(); ++i) {
    for (const Bytes& packet :
         {udp_packet({Ip4{}, broadcast_ip4}, udp_port::dhcp_client, udp_port::dhcp_server,
                     mutated(discover)),
          udp_packet({"fe80::9"_ip, "ff02::1:2"_ip}, udp_port::dhcp6_client, udp_port::dhcp6_server,
                     mutated(rebind)),
          icmp_packet({"fe80::9"_ip, "fe80::1"_ip, 255}, {.type = 135}, mutated(solicitation))}) {
      for (const Sent& reply : dpu.from_host(packet).sent) {
        ASSERT_EQ(reply.port, eth0);
        ASSERT_TRUE(reply.datagram().is_intact());
        ++answered;
      }
    }
  }
  EXPECT_GT(answered, 1000);
}

TEST_F(HostileInput, NoUpdateBringsInARouteThatMembershipForbids) {
  evpn::Counters counters;
  const std::array seeds{evpn::encode_announcement(route_to("10.10.0.2/31"_net)),
                         evpn::encode_announcement(route_to("fd00:10::2/127"_net)),
                         evpn::encode(evpn::Open{65001, 9, own_vtep})};
  for (int i = 0; i < 10'000; ++i) {
    evpn::Session session(65001, peer_vtep, dpu.router.rib(), counters, dpu.now);
    if (i % 3 != 2) {
      session.receive(seeds[2], dpu.now);
      session.receive(evpn::encode(evpn::MessageType::keepalive), dpu.now);
    }
    session.receive(mutated(seeds.at(static_cast<size_t>(i % 3))), dpu.now);
  }
  EXPECT_GT(counters.malformed_messages, 1000);
  dpu.router.refresh();
  const VpcTable& vpc = *dpu.router.tables()->vpc(blue);
  EXPECT_GT(vpc.book->refused().size(), 10);
  for (const auto& [prefix, hop] : vpc.book->listing()) {
    for (const Tunnel& tunnel : hop.tunnels) {
      EXPECT_EQ(tunnel.vtep, peer_vtep);
      EXPECT_TRUE("10.10.0.2/31"_net.contains(prefix) || "fd00:10::2/127"_net.contains(prefix))
          << prefix;
    }
  }
}

}  // namespace
}  // namespace nimbus::dataplane
