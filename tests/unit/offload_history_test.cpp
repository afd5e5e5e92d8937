// Two DPUs get the same random packets and changes. One offloads, to a switch that sometimes
// refuses; the other does not. They must send the same bytes, and count the same.
#include <random>

#include "base/json.h"
#include "net/checksum.h"
#include "offloading_dpu.h"

namespace nimbus::dataplane {
namespace {

// Its two ends keep to the protocol: to their MTUs, and in TCP to their windows.
struct Conversation {
  PortId port{};
  bool is_tcp = false;
  bool is_public = false;
  bool host_opens = true;
  IpAndPort local;
  IpAndPort remote;
  IpAndPort seen;  // The local end, as the remote one sees it.
  PortId uplink{};
  uint8_t relay_reason = 0;
  uint32_t flow_label = 0;
  int packets = 0;
  std::array<uint32_t, 2> next{100, 4'294'960'000};  // The host's sequence number first.
};

class History {
 public:
  explicit History(unsigned seed)
      : dice_(seed),
        card_({.is_multiport = seed % 2 == 0,
               .capacity = seed % 5 == 0 ? 8U : 1000U,
               .firmware_fails = [this] { return has_started_ && one_in(8); }}),
        plain_(offload_config(), fixed_secret) {
    has_started_ = true;
    for (int nth = 0; nth < 6; ++nth) conversations_.push_back(new_conversation());
  }

  void step() {
    if (one_in(60)) change();
    if (one_in(150)) pause(one_in(10) ? 50s * static_cast<int>(1 + below(5)) : 0s);
    if (one_in(20)) card_.installs_at_once = !one_in(4);
    if (one_in(900)) restart();
    Conversation& one = conversations_[below(conversations_.size())];
    if (one.packets > 2 && one_in(150)) {
      close(one);
      one = new_conversation();
    } else if (!speak(one) && one_in(3)) {
      one = new_conversation();
    }
  }

  void compare_counts() {
    pause(0s);
    EXPECT_EQ(counts_of(card_.dpu), counts_of(plain_));
    uint64_t offloaded = 0;
    for (const PortCounters& port : card_.counters) offloaded += port.offloaded.value();
    EXPECT_EQ(offloaded, card_.carried);
    pause(50s);
    EXPECT_EQ(card_.model.counter_count(), 0U);
  }

  size_t carried() const { return card_.carried; }

 private:
  size_t below(size_t count) { return dice_() % count; }
  bool one_in(size_t count) { return below(count) == 0; }

  static std::map<std::string, std::pair<size_t, size_t>> counts_of(SimulatedDpu& dpu) {
    std::map<std::string, std::pair<size_t, size_t>> counts;
    for (const Field& flow : flows_of(dpu))
      if (const std::string state = flow["state"].text();
          state == "established" || state == "answered")
        counts[serialise({flow["port"].json(), flow["local"].json(), flow["remote"].json()})] = {
            flow["packets"].as<size_t>(), flow["bytes"].as<size_t>()};
    return counts;
  }

  Conversation new_conversation() {
    Conversation one{one_in(2) ? eth0 : eth1, one_in(2), one_in(2), one_in(2)};
    const bool is_v6 = !one.is_public && one_in(3);
    const Ip peers = is_v6 ? "2001:db8:2::"_ip : "10.0.2.0"_ip;
    one.local = one.seen = {is_v6 ? a6 : a4, ++ports_used_};
    one.remote = {one.is_public ? far4 : peers + (1 + below(250)),
                  static_cast<uint16_t>(80 + below(4))};
    one.uplink = one_in(2) ? p0 : p1;
    if (one.is_public && one.port == eth1) one.seen.address = public_address;
    if (one.is_public && one.port == eth0 && !one.host_opens)
      one.local.address = one.seen.address = "203.0.113.9"_ip;
    // Another holder of the NAT address passes the replies on.
    if (one.is_public && one.port == eth0 && one.host_opens && one_in(2)) one.relay_reason = 2;
    return one;
  }

  Bytes packet_of(Conversation& one, bool from_host, uint8_t flags, size_t size) {
    const IpAndPort from = from_host ? one.local : one.remote;
    const IpAndPort to = from_host ? one.remote : one.seen;
    if (!one.is_tcp) return udp_between(from, to, size);
    uint32_t& next = one.next[from_host ? 0 : 1];
    const TcpHeader header{Be16(from.port),
                           Be16(to.port),
                           Be32(next),
                           Be32((flags & ack) != 0 ? one.next[from_host ? 1 : 0] : 0),
                           static_cast<uint8_t>((flags & syn) != 0 ? 0x60 : 0x50),
                           flags,
                           Be16(60'000)};
    next += static_cast<uint32_t>(size) + ((flags & (syn | fin)) != 0 ? 1 : 0);
    const Bytes rest = (flags & syn) != 0 ? Writer().u8(2).u8(4).u16(1460).take() : Bytes(size, 7);
    return tcp_packet({from.address, to.address}, header, rest);
  }

  // Now and then a field that a rule compares, or must not be fooled by, has another value.
  void vary(Bytes& packet, Conversation& one) {
    const auto ttl = static_cast<uint8_t>(one_in(25) ? below(4) : 64);
    const auto traffic_class = static_cast<uint8_t>(one_in(10) ? dice_() : 2);
    if (one.local.address.is_v4()) {
      auto& ip = *reinterpret_cast<Ip4Header*>(packet.data());
      std::tie(ip.ttl, ip.traffic_class, ip.id) = std::tuple(ttl, traffic_class, be16(dice_()));
      ip.fragment = be16(one.is_tcp || one_in(2) ? Ip4Header::dont_fragment : 0);
      set_checksum(ip);
      if (one_in(60)) ip.checksum = be16(ip.checksum.value() ^ 0x10U);
    } else {
      if (one_in(40)) one.flow_label = static_cast<uint32_t>(below(1 << 20));
      auto& ip = *reinterpret_cast<Ip6Header*>(packet.data());
      ip.hop_limit = ttl;
      ip.version_class_and_flow = Be32(6U << 28 | uint32_t{traffic_class} << 20 | one.flow_label);
    }
    if (packet.size() > 70 && one_in(60)) packet.back() ^= 1;
  }

  std::pair<PortId, Bytes> frame_of(const Conversation& one, bool from_host, ByteView packet) {
    if (from_host)
      return {one.port, ip_frame(config::gateway_mac, one_in(60) ? peer_mac : host_mac, packet)};
    Ip4 vtep = one.is_public ? border_vtep : vtep_of_peers_;
    if (one.relay_reason != 0) vtep = peer_vtep;
    if (one_in(60)) vtep = {{192, 0, 2, static_cast<uint8_t>(3 + below(2))}};
    const Vni own_vni = one.port == eth0 ? blue : red;
    return {one_in(30) ? PortId{static_cast<uint16_t>(1 - index(one.uplink))} : one.uplink,
            from_vtep(packet, one.is_public ? internet_vni : own_vni, vtep,
                      static_cast<uint8_t>(one_in(15) ? below(4) : 2), one.relay_reason)};
  }

  // Returns whether it went on its way. One that did not is sent again later.
  bool send(Conversation& one, bool from_host, uint8_t flags, size_t size) {
    const auto unsent = one.next;
    Bytes packet = packet_of(one, from_host, flags, size);
    if (flags == ack) vary(packet, one);
    const auto [port, frame] = frame_of(one, from_host, packet);
    const Fate expected = plain_.receive(port, frame);
    const Fate fate = card_.receive(port, frame);
    const auto frames_of = [](const Fate& of) {
      std::vector<std::pair<size_t, Bytes>> frames;
      for (const Sent& sent : of.sent) frames.emplace_back(index(sent.port), sent.frame);
      return frames;
    };
    EXPECT_EQ(fate.drop, expected.drop);
    EXPECT_EQ(frames_of(fate), frames_of(expected));
    if (expected.drop) {
      one.next = unsent;
      return false;
    }
    if (from_host && one.packets == 0) one.seen = Arrival{{}, expected.sent.at(0).payload}.source();
    ++one.packets;
    return true;
  }

  bool speak(Conversation& one) {
    if (one.packets < 2 && one.is_tcp)
      return send(one, one.host_opens == (one.packets == 0), one.packets == 0 ? syn : syn | ack, 0);
    const bool from_host = one.packets < 3 ? one.host_opens == (one.packets != 1) : one_in(2);
    const bool is_jumbo =
        from_host && one.port == eth1 && !one.is_tcp && one.packets > 0 && one_in(10);
    return send(one, from_host, ack, is_jumbo ? 3000 : below(40));
  }

  void close(Conversation& one) {
    const bool host_first = one_in(2);
    if (!one.is_tcp) return;
    if (one_in(3)) return void(send(one, host_first, rst | ack, 0));
    if (send(one, host_first, fin | ack, 0) && send(one, !host_first, fin | ack, 0))
      send(one, host_first, ack, 0);
  }

  std::function<void(config::Network&)> some_edit() {
    const size_t vpc = below(2);
    const bool is_on = one_in(3);
    const auto port = static_cast<uint16_t>(80 + below(4));
    switch (below(7)) {
      case 0:
        return [=](config::Network& network) {
          const std::vector<config::Rule> rules{
              {.allows = false, .protocol = Protocol::udp, .ports = {{port, port}}},
              {.allows = !is_on, .peers = {"10.0.2.0/25"_net}},
              {}};
          network.policies = {{"some", "some", {rules, rules}}};
          network.vpcs[vpc].interfaces[0].policies = {"some"};
        };
      case 1:
        vtep_of_peers_ = is_on ? Ip4{{192, 0, 2, 3}} : peer_vtep;
        return [vtep = vtep_of_peers_](config::Network& network) {
          for (config::Vpc& one : network.vpcs)
            for (config::StaticRoute& route : one.routes) route.vtep = vtep;
        };
      case 2:
        return
            [=](config::Network& network) { network.vpcs[vpc].routes[0].router_mac.bytes[5] ^= 1; };
      case 3:
        return [=](config::Network& network) {
          network.vpcs[vpc].interfaces[0].mac = is_on ? peer_mac : host_mac;
        };
      case 4:
        return [=](config::Network& network) { network.vpcs[vpc].public_services = !is_on; };
      case 5:
        return [=](config::Network& network) {
          network.vpcs[0].interfaces[0].nat->ports = {
              1024, static_cast<uint16_t>(is_on ? 16'000 : 32'767)};
        };
      default:
        return [=](config::Network& network) {
          network.vpcs[vpc].interfaces[0].id = is_on ? "next" : "";
        };
    }
  }

  void change() {
    if (one_in(10)) return card_.bar_ports(one_in(3) ? 1U << below(4) : 0);
    const auto edit = some_edit();
    const auto lost_uplink = one_in(4) ? std::optional(below(2)) : std::nullopt;
    for (SimulatedDpu* dpu : {&plain_, &card_.dpu}) {
      dpu->configure(edit);
      UnderlayRoutes underlay = dpu->router.underlay_routes();
      for (auto& [vtep, paths] : underlay)
        if (lost_uplink) paths = {paths[*lost_uplink]};
      dpu->router.set_underlay(underlay);
    }
    // Flows are judged again at different moments, and one that is cut must end at the same.
    pause(0s);
  }

  // Counters are read a few seconds late, so a flow expires that much later with offload. No pause
  // ends within that time of an expiry.
  void pause(std::chrono::seconds time) {
    card_.settle();
    for (time = std::max(time, 5s); time > 0s; time -= 1s) {
      card_.advance(1s);
      plain_.now += 1s;
      for (unsigned worker = 0; worker < 2; ++worker)
        plain_.on_worker()(worker, [](const Context&) {});
    }
  }

  void restart() {
    pause(0s);
    has_started_ = false;
    card_.restart();
    plain_.restart_workers();
    has_started_ = true;
  }

  std::mt19937 dice_;
  bool has_started_ = false;
  OffloadingDpu card_;
  SimulatedDpu plain_;
  std::vector<Conversation> conversations_;
  uint16_t ports_used_ = 10'000;
  Ip4 vtep_of_peers_ = peer_vtep;
};

struct OffloadHistory : testing::TestWithParam<unsigned> {};

TEST_P(OffloadHistory, GivesTheSameBytesWithOffloadAsWithout) {
  History history(GetParam());
  for (int step = 0; step < 3000 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    history.step();
  }
  history.compare_counts();
  EXPECT_GT(history.carried(), 20U);
}

INSTANTIATE_TEST_SUITE_P(Seeds, OffloadHistory, testing::Range(1U, 13U));

}  // namespace
}  // namespace nimbus::dataplane
