// Seeded mutations of valid input, input beyond the limits, and damaged state. Under ASan and UBSan
// these also show that nothing overruns.
#include <sys/socket.h>

#include <random>
#include <thread>

#include "base/json.h"
#include "base/unix_socket.h"
#include "base/yaml.h"
#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "evpn/session.h"
#include "http/client.h"
#include "http/lines.h"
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
      const bool is_handed_on = sent.tunnel->vxlan.relay_reason != 0;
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

using testing::HasSubstr;

std::string times(size_t count, std::string_view text) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

std::string yaml_refusal(const std::string& text) {
  return failure_of([&] { read_yaml("f", text, [](const Field&) {}); });
}

TEST(Limits, YamlNestsThirtyTwoDeepHoweverItIsWritten) {
  EXPECT_EQ(yaml_refusal(times(32, "[") + times(32, "]")), "");
  const std::string sixteen = "a: &a " + times(16, "[") + times(16, "]") + "\nb: ";
  EXPECT_EQ(yaml_refusal(sixteen + times(15, "[") + "*a" + times(15, "]")), "");
  for (const std::string& text :
       {times(33, "[") + times(33, "]"), times(100'000, "{"), times(100'000, "- "),
        times(100'000, "? "), sixteen + times(16, "[") + "*a" + times(16, "]")})
    EXPECT_THAT(yaml_refusal(text), HasSubstr("nested 32 deep"));
  EXPECT_THAT(yaml_refusal("[" + times(4'000'000, ",") + "]"), HasSubstr("4000000 values"));
}

TEST(Limits, YamlAliasesRepeatOnlySoMuch) {
  const std::string large = "a: &a " + std::string(1 << 20, 'x') + "\nb: [";
  EXPECT_EQ(yaml_refusal(large + times(14, "*a, ") + "]"), "");
  EXPECT_EQ(yaml_refusal(large + times(16, "*a, ") + "]"),
            "f:2: aliases repeat more than the limit of 16 MiB");
  std::string merges = "a0: &a0 {k: " + std::string(1000, 'x') + "}\n";
  for (int n = 0; n < 30; ++n)
    merges += fmt::format("a{1}: &a{1} {{<<: [*a{0}, *a{0}, *a{0}]}}\n", n, n + 1);
  EXPECT_THAT(yaml_refusal(merges), HasSubstr("limit of 16 MiB"));
}

TEST(Limits, YamlThatTheParserCannotGetPastIsRefused) {
  for (const char* text : {",", "---\n,", "[a]\n,"})
    EXPECT_THAT(yaml_refusal(text), HasSubstr("no value can start")) << text;
  EXPECT_THAT(yaml_refusal("[a]: b"), HasSubstr("a key must be text"));
}

TEST(Limits, AWatchLineIsRefusedBeforeItEnds) {
  std::vector<size_t> sizes;
  http::LineSplitter lines([&](std::string_view line) {
    sizes.push_back(line.size());
    return true;
  });
  const std::string mebibyte(1 << 20, ' ');
  lines("a\nb");
  lines("c\n");
  for (int n = 0; n < 32; ++n) lines(n == 16 ? "\n" + mebibyte : mebibyte);
  EXPECT_THAT(sizes, testing::ElementsAre(1, 2, 16 << 20));
  EXPECT_THAT(failure_of([&] { lines(" "); }), HasSubstr("limit of 16 MiB"));
}

// Until the other end hangs up.
void send_without_end(const Fd& socket, const std::string& start) {
  const std::string more(1 << 16, ' ');
  for (const std::string* next = &start;
       send(socket.get(), next->data(), next->size(), MSG_NOSIGNAL) > 0;)
    next = &more;
}

TEST(Limits, AnHttpResponseWithNoEndIsCutOff) {
  const Fd listener(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(bind(listener.get(), SocketAddress(loopback, 0).get(), SocketAddress::size), 0);
  ASSERT_EQ(listen(listener.get(), 1), 0);
  sockaddr_in bound{};
  socklen_t size = sizeof bound;
  getsockname(listener.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  const std::jthread server([&] {
    send_without_end(Fd(accept(listener.get(), nullptr, nullptr)), "HTTP/1.1 200 OK\r\n\r\n");
  });
  const http::Request request{.url = fmt::format("http://127.0.0.1:{}/", ntohs(bound.sin_port)),
                              .use_proxy = false,
                              .timeout = 90s,
                              .largest_response = 2 << 20};
  EXPECT_THAT(failure_of([&] { http::Client()(request); }), HasSubstr("limit of 2 MiB"));
}

TEST(Limits, AnAnswerWithNoEndIsCutOff) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const std::jthread peer([&] { send_without_end(Fd(ends[0]), "{"); });
  EXPECT_THAT(failure_of([&] { receive_until(Fd(ends[1]), "\n", "it"); }),
              HasSubstr("limit of 64 MiB"));
}

TEST(Limits, ADateThatAClockCannotHoldIsNoDate) {
  EXPECT_EQ(timestamp(parse_timestamp("2199-12-31T23:59:59Z").value()), "2199-12-31T23:59:59Z");
  for (const char* text :
       {"9999-12-31T23:59:59Z", "2262-04-11T23:47:16.9Z", "0001-01-01T00:00:00Z"})
    EXPECT_FALSE(parse_timestamp(text)) << text;
}

// A DPU with one flow through NAT, and a second view of the file that it is in.
struct DamagedFlows : testing::Test {
  TemporaryDirectory directory;
  config::File file = config::parse_file("f", fmt::format(R"(
platform: {{flows: 1024, workers: 2, flowFile: {}, uplinks: [{{name: p0}}, {{name: p1}}], hostPorts: [{{name: eth0}}]}}
network:
  vtep: 192.0.2.1
  internet: {{vni: 9, routes: [{{prefix: 0.0.0.0/0, vtep: 192.0.2.2}}]}}
  vpcs:
    - name: blue
      vni: 1
      interfaces:
        - port: eth0
          mac: 02:00:00:00:01:00
          nat: {{address: 203.0.113.128, ports: 1024}}
          addresses: [{{address: 10.0.1.1, subnet: 10.0.1.0/31, gateway: 10.0.1.0}}]
          routed: [10.0.8.0/28, "2001:db8:1::/64"])",
                                                          directory / "flows"));
  SimulatedDpu dpu{file};
  FlowStore store{file.platform};
  const Flow sound = open_flow();

  Flow open_flow() {
    dpu.from_host(tcp_between({a4, 9}, {far4, 80}, {syn, 100})).only();
    return store.shard(0).records[0];
  }

  size_t flows_after_restart(unsigned worker, const std::vector<Flow>& records) {
    for (const unsigned each : {0U, 1U}) store.shard(each).header.used = 0;
    store.shard(worker).header.used = static_cast<uint32_t>(records.size());
    std::memcpy(store.shard(worker).records.data(), records.data(), records.size() * sizeof(Flow));
    dpu.restart_workers();
    dpu.advance(1s);
    size_t count = 0;
    dpu.on_worker()(worker, [&](const Context& round) { count = round.flows.table().count(eth0); });
    return count;
  }
};

TEST_F(DamagedFlows, ARecordThatNoWorkerCouldHaveMadeIsLeftOut) {
  EXPECT_EQ(flows_after_restart(0, {sound}), 1);
  EXPECT_EQ(flows_after_restart(1, {sound}), 0) << "its NAT block is another worker's";
  for (const auto& damage : std::initializer_list<void (*)(Flow&)>{
           [](Flow& flow) { flow.live = false; },
           [](Flow& flow) { flow.key.protocol = Protocol::sctp; },
           [](Flow& flow) { flow.key.local = a6.v6(); },
           [](Flow& flow) { flow.key.remote = far6.v6(); },
           [](Flow& flow) { flow.via_internet = false; },
           [](Flow& flow) { flow.opened = Direction{2}; },
           [](Flow& flow) { flow.translation = Translation{3}; },
           [](Flow& flow) { flow.expires = UINT32_MAX; },
           [](Flow& flow) { std::memset(&flow.answered, 2, 1); },
           [](Flow& flow) { std::memset(static_cast<void*>(&flow.tcp), 15, 20); }}) {
    std::vector<Flow> records{sound};
    damage(records[0]);
    EXPECT_EQ(flows_after_restart(0, records), 0);
  }
  Flow rival = sound;
  rival.key.local = mapped("10.0.8.1"_ip4);
  EXPECT_EQ(flows_after_restart(0, {sound, rival}), 1) << "a NAT port has one owner";
}

TEST_F(DamagedFlows, NoByteOfARecordSendsAPacketOutUnderAnotherAddress) {
  size_t sent = 0;
  for (size_t at = 0; at < sizeof(Flow); ++at) {
    for (const uint8_t value : Bytes{0, 1, 2, 0xff}) {
      std::vector<Flow> records{sound};
      reinterpret_cast<uint8_t*>(records.data())[at] = value;
      flows_after_restart(0, records);
      for (const Sent& out : dpu.from_host(tcp_between({a4, 9}, {far4, 80}, {syn, 100})).sent) {
        ASSERT_EQ(out.datagram().addressing.source, nat_address) << at;
        ++sent;
      }
      dpu.now = {};
    }
  }
  EXPECT_GT(sent, 400);
}

TEST(DamagedKeys, AreNotUsed) {
  const TemporaryDirectory directory;
  const KeyFile sound{.pairs = {{{1}, 1000, 7}}, .next_epoch = 8, .reservations = {{"a", 9}}};
  sound.save(directory.path());
  ASSERT_EQ(KeyFile::load(directory.path()), sound);
  const Json saved = Json::parse(read_file(directory / "keys.json"));
  remove_tree(directory / "keys.stamp");  // Damage on the disk changes no time.
  const auto load_with = [&](const char* place, int64_t value, bool has_digest) {
    Json damaged = saved;
    damaged[Json::json_pointer(place)] = value;
    if (!has_digest) damaged.erase("digest");
    write_file(directory / "keys.json", serialise(damaged));
    return KeyFile::load(directory.path());
  };
  EXPECT_EQ(load_with("/reservations/a/lastSequence", 9, false), sound);
  EXPECT_EQ(load_with("/reservations/a/lastSequence", 8, true), KeyFile());
  for (const char* place : {"/pairs/0/made", "/nextEpoch", "/reservations/a/lastSequence"})
    EXPECT_EQ(load_with(place, INT64_MAX, false), KeyFile()) << place;
}

}  // namespace
}  // namespace nimbus::dataplane
