#include "dataplane/stages/offload.h"

#include "dataplane/stages/admit.h"
#include "dataplane/stages/pipeline.h"
#include "dataplane/stages/vxlan.h"

namespace nimbus::dataplane {
namespace {

size_t ip_header_size(Family family) {
  return family == Family::v4 ? sizeof(Ip4Header) : sizeof(Ip6Header);
}

// The smallest packet that a Match matches.
class Probe {
 public:
  Probe(const Match& match, uint8_t relay_reason)
      : packet{.data = &buffer_[headroom], .in_port = match.in_port} {
    const bool is_tcp = match.protocol == Protocol::tcp;
    const bool is_v4 = match.family() == Family::v4;
    const size_t segment = is_tcp ? sizeof(TcpHeader) : sizeof(UdpHeader);
    const size_t ip_size = ip_header_size(match.family()) + segment;
    uint8_t ecn = match.ecn;
    if (match.direction == Direction::ingress) {
      const size_t length =
          sizeof(UdpHeader) + sizeof(VxlanHeader) + sizeof(EthernetHeader) + ip_size;
      VxlanHeader vxlan = VxlanHeader::of(match.vni);
      vxlan.relay_reason = relay_reason;
      put(EthernetHeader{.type = ether_type::ipv4});
      put_ip4({.traffic_class = std::exchange(ecn, 0),
               .protocol = Protocol::udp,
               .source = match.source_vtep,
               .destination = match.destination_vtep},
              length);
      put(UdpHeader{{}, udp_port::vxlan, be16(length)});
      put(vxlan);
    }
    put(EthernetHeader{match.destination_mac, match.source_mac,
                       is_v4 ? ether_type::ipv4 : ether_type::ipv6});
    if (is_v4)
      put_ip4({.traffic_class = ecn,
               .ttl = match.ttl,
               .protocol = match.protocol,
               .source = low_bytes(match.source),
               .destination = low_bytes(match.destination)},
              segment);
    else
      put(Ip6Header{Be32(6U << 28 | uint32_t{ecn} << 20 | match.flow_label), be16(segment),
                    match.protocol, match.ttl, match.source, match.destination});
    if (is_tcp)
      put(TcpHeader{.source_port = match.source_port,
                    .destination_port = match.destination_port,
                    .flags = TcpHeader::ack});
    else
      put(UdpHeader{match.source_port, match.destination_port, be16(segment)});
  }

 private:
  template <Wire Header>
  void put(const Header& header) {
    packet.at<Header>(std::exchange(packet.size, packet.size + sizeof header)) = header;
  }

  void put_ip4(Ip4Header header, size_t payload) {
    header.total_length = be16(sizeof header + payload);
    header.fragment = Be16(Ip4Header::dont_fragment);
    set_checksum(header);
    put(header);
  }

  std::array<uint8_t, 256> buffer_;

 public:
  Packet packet;
};

struct SilentTracer final : Tracer {
  void routed(const Packet&, const std::map<Prefix, NextHop>&) override {}
  void judged(const Packet&, const FirewallDecision&) override {}
  void matched(const Packet&, const Flow&) override {}
  void translating(const Packet&) override {}
  void crossing(const Packet&) override {}
  void limited(const Packet&, std::string_view, unsigned) override { is_limited = true; }

  bool is_limited = false;  // Only workers keep count of that.
};

// A rule cannot compare a packet's length, so it must not get one that is owed "packet too big".
// The sender is bound by the MTU of its own link, and in TCP by what the receiver has announced.
bool always_fits(const Packet& packet, const Context& context) {
  const VpcTable* senders =
      packet.direction == Direction::egress ? packet.guard->vpc : context.tables.vpc(packet.vni);
  if (senders->config.mtu <= packet.mtu) return true;
  if (packet.transport.protocol != Protocol::tcp || !packet.via_internet) return false;
  const size_t limit = context.rules.segment_limit(*packet.flow, packet.direction);
  return limit != 0 && ip_header_size(packet.family) + sizeof(TcpHeader) + limit <= packet.mtu;
}

// Between a host and a tunnel, in clear. The switch cannot both unwrap a packet and wrap it again.
bool is_one_step(const Packet& packet, const Match& match) {
  return packet.direction == match.direction && packet.outbound == nullptr &&
         (packet.tunnel != nullptr) == (match.direction == Direction::egress);
}

std::optional<Actions> decide(const Match& match, uint8_t relay_reason, const Flow* flow,
                              Context context) {
  SilentTracer tracer;
  context.tracer = &tracer;
  Probe probe(match, relay_reason);
  Packet& packet = probe.packet;
  const bool is_egress = match.direction == Direction::egress;
  if (is_egress)
    from_host(Batch({&packet, 1}), context, match.in_port);
  else
    from_fabric(Batch({&packet, 1}), context);
  if (!packet.verdict.passed() || flow == nullptr || packet.flow != flow || tracer.is_limited ||
      !is_one_step(packet, match) || !always_fits(packet, context) ||
      !context.tables.switch_ports.joins(match.in_port, packet.out_port, packet.family))
    return std::nullopt;

  const auto& frame = packet.at<EthernetHeader>(is_egress ? sizeof(TunnelHeaders) : 0);
  Actions actions{frame.source, frame.destination};
  actions.out_port = packet.out_port;
  if (packet.translation != Translation::none) actions.translated = packet.translated;
  if (is_egress) {
    TunnelHeaders& tunnel = actions.tunnel = packet.at<TunnelHeaders>(0);
    tunnel.ip.total_length = tunnel.ip.checksum = tunnel.udp.length = {};  // The card's to fill.
  }
  return actions;
}

// Whole TCP or UDP straight after the IP header, which changes nothing in its flow but the counts.
bool is_routine(const Packet& packet) {
  const Transport& transport = packet.transport;
  if (transport.is_error || transport.piece != Transport::Piece::whole ||
      transport.offset != ip_header_size(packet.family))
    return false;
  // A later query may be for a name that the gateway answers.
  if (is_dns_over_udp(transport) && packet.direction == Direction::egress) return false;
  constexpr uint8_t of_state = TcpHeader::syn | TcpHeader::fin | TcpHeader::rst;
  return transport.protocol == Protocol::udp ||
         (transport.protocol == Protocol::tcp && !packet.tcp().has(of_state) &&
          packet.flow->tcp.phase() != TcpState::Phase::half_open);
}

// The switch can neither rewrite an IPv4 id nor see whether a packet may be fragmented. TCP that
// forbids that once goes on doing so.
bool needs_new_id(const Packet& packet) {
  return packet.direction == Direction::egress && packet.translation == Translation::shared &&
         (packet.transport.protocol != Protocol::tcp || packet.ip4().may_fragment());
}

Match match_of(const Packet& packet, const Tables& tables) {
  Match match{.source = packet.mapped_source(),
              .destination = packet.mapped_destination(),
              .destination_mac = packet.ethernet().destination,
              .source_port = packet.transport.source_port,
              .destination_port = packet.transport.destination_port,
              .in_port = packet.in_port,
              .direction = packet.direction,
              .protocol = packet.transport.protocol,
              .ttl = packet.is_v4() ? packet.ip4().ttl : packet.ip6().hop_limit};
  if (packet.direction == Direction::egress) {
    match.source_mac = packet.ethernet().source;
    match.flow_label = packet.is_v4() ? 0 : packet.ip6().flow_label();
    match.ecn = ecn_of(packet);
  } else {
    match.vni = packet.vni;
    match.source_vtep = packet.outer_source;
    match.destination_vtep = tables.vtep;
    match.ecn = packet.outer_ecn;
  }
  return match;
}

}  // namespace

void OfferFlow::offer(const Packet& packet) const {
  Flow& flow = *packet.flow;
  RuleTable& rules = context.rules;
  const bool is_tcp = flow.key.protocol == Protocol::tcp;
  if (is_tcp && flow.tcp.is_over()) return rules.withdraw_all(flow);

  const bool is_from_another_host =
      packet.direction == Direction::ingress && context.tables.attachment(packet.in_port);
  const bool is_encrypted = packet.direction == Direction::ingress
                                ? packet.sealed_for != Vni{}
                                : !packet.via_internet && packet.is_to_be_sealed();
  if (!flow.answered || rules.is_full() || is_encrypted || is_from_another_host ||
      packet.outer_ecn == congestion_experienced || !is_routine(packet) || needs_new_id(packet))
    return;
  const Match match = match_of(packet, context.tables);
  if (!rules.should_add(flow, match)) return;

  // The probe has no sequence numbers, and the switch will not report any.
  const TcpState before = flow.tcp;
  if (is_tcp) flow.tcp.stop_checking_windows();
  const auto relay_reason = static_cast<uint8_t>(packet.came_on);
  const auto actions = decide(match, relay_reason, &flow, context);
  if (!actions) flow.tcp = before;
  rules.add(flow, match, relay_reason, actions, context.now);
}

void OfferFlow::note_segment_limit(const Packet& packet) const {
  const Transport& transport = packet.transport;
  if (transport.is_error || transport.piece == Transport::Piece::later ||
      !packet.tcp().has(TcpHeader::syn))
    return;
  const Direction back =
      packet.direction == Direction::egress ? Direction::ingress : Direction::egress;
  context.rules.segment_limit(*packet.flow, back) = announced_segment_size(packet.segment());
}

void review_rules(const Context& context) {
  RuleTable& rules = context.rules;
  rules.review(context.tables.serial, [&](const RuleTable::Entry& entry) {
    return decide(entry.rule.match, entry.relay_reason, rules.flow_of(entry), context) ==
           entry.rule.actions;
  });
}

}  // namespace nimbus::dataplane
