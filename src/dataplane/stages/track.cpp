#include "dataplane/stages/track.h"

#include "dataplane/stages/balance.h"

namespace nimbus::dataplane {
namespace {

// Otherwise the Internet could pass for a host of the VPC, and use the rules meant for that.
bool is_from_beyond_the_vpc(const Packet& packet) {
  const NextHop* back = packet.find_source(packet.guard->vpc->routes);
  return back != nullptr && back->kind == NextHop::Kind::internet;
}

// A host would refuse a packet from its own address, so that comes from its public one instead.
bool is_for_own_public_address(const Packet& packet) {
  return packet.hop->kind == NextHop::Kind::one_to_one && packet.hop->port == packet.guard->port &&
         packet.guard->interface->is_own_address(packet.source());
}

}  // namespace

void Track::record(const Packet& packet, const FirewallDecision& decision) const {
  if (context.is_trace())
    context.tracer->judged(packet, decision);
  else if (decision.rule != nullptr && packet.transport.piece != Transport::Piece::later)
    decision.rule->hits->fetch_add(1, std::memory_order_relaxed);
}

Verdict Track::refuse(const Packet& packet, const Flow& flow) const {
  const FirewallDecision decision = packet.guard->firewall->judge(opening_of(flow));
  record(packet, decision);
  return deny(packet, flow, decision.verdict);
}

Verdict Track::deny(const Packet& packet, const Flow& flow, Verdict verdict) const {
  if (context.tables.log_interval != 0 && !context.is_trace())
    context.flows.log().add_denial(flow, packet.guard->identity, packet.ip_size(), context.now);
  return verdict;
}

// Its ports may be in use again, for a connection to another host of a shared address.
Verdict Track::look_elsewhere(Packet& packet, const Flow& flow, Verdict refusal) const {
  const bool may_be_stale = flow.tcp.is_over() || flow.tcp.phase() == TcpState::Phase::half_open;
  if (packet.direction == Direction::egress || !may_be_stale) return refusal;
  return pass_on(packet, context.tables).value_or(refusal);
}

tl::expected<Flow*, Drop> Track::choose_outer(const Packet& packet, Flow& flow) const {
  if (packet.direction == Direction::ingress) {
    flow.translation = packet.translation;
    if (flow.translation != Translation::none)
      flow.outer = {packet.ip4().destination, packet.transport.destination_port};
    return nullptr;
  }

  std::optional<Translation> face = Translation::none;
  if (packet.via_internet) face = public_face(*packet.guard, packet.source());
  if (is_for_own_public_address(packet)) face = Translation::one_to_one;
  if (!face) return tl::unexpected(Drop::no_public_address);
  flow.translation = *face;
  if (face == Translation::one_to_one)
    flow.outer = {*packet.guard->interface->public_address, flow.key.local_port};
  if (face != Translation::shared) return nullptr;

  const NatPorts* ports = context.flows.nat_ports(flow.key.port, flow.key.protocol);
  if (ports == nullptr || packet.transport.shape == Transport::Shape::bare)
    return tl::unexpected(Drop::untranslatable);
  if (const auto choice = ports->choose(flow.key, context.now)) {
    flow.outer = choice->outer;
    return choice->displaced;
  }
  if (!context.is_trace()) context.flows.note_nat_refusal(flow.key.port, context.now);
  return tl::unexpected(Drop::nat_ports_exhausted);
}

Verdict Track::open(Packet& packet, Flow* stored) const {
  const Transport& transport = packet.transport;
  if (packet.direction == Direction::ingress && packet.via_internet && !transport.is_error &&
      !is_from_beyond_the_vpc(packet))
    return Drop::forged_source;
  if (packet.direction == Direction::ingress)
    if (const auto verdict = pass_on(packet, context.tables)) return *verdict;
  if (transport.is_error || transport.shape == Transport::Shape::answer) return Drop::out_of_state;

  const Firewall& firewall = *packet.guard->firewall;
  Flow flow{.key = packet.key,
            .revision = firewall.revision(),
            .opened = packet.direction,
            .via_internet = packet.via_internet,
            .log = LogMark(context.now)};
  const FirewallDecision decision = firewall.judge_new(opening_of(flow));
  const bool can_open = transport.protocol == Protocol::tcp
                            ? packet.is_syn()
                            : transport.piece != Transport::Piece::later;
  if (decision.verdict.passed() && !can_open) return Drop::out_of_state;
  record(packet, decision);
  if (decision.verdict.dropped()) return deny(packet, flow, decision.verdict);
  if (decision.basis == FirewallDecision::Basis::rule)
    flow.log.set_rule(
        static_cast<uint16_t>(decision.rule - firewall.rules(flow.opened).data() + 1));

  const auto displaced = choose_outer(packet, flow);
  if (!displaced) return displaced.error();
  if (stored == nullptr && !context.flows.table().has_room(flow.key.port))
    return Drop::flow_table_full;
  const Verdict verdict = account(packet, flow);
  if (verdict.passed() && !context.is_trace()) {
    if (*displaced != nullptr && *displaced != stored)
      context.flows.close(**displaced, context.now);
    if (stored != nullptr) context.flows.close(*stored, context.now);
    packet.flow = &context.flows.open(flow);
  }
  return verdict;
}

}  // namespace nimbus::dataplane
