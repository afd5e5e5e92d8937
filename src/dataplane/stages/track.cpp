#include "dataplane/stages/track.h"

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

void Track::record(const Packet& packet, const Ruling& ruling) const {
  if (context.is_trace())
    context.witness->judged(packet, ruling);
  else if (ruling.rule != nullptr && packet.transport.piece != Transport::Piece::later)
    ruling.rule->hits->fetch_add(1, std::memory_order_relaxed);
}

Verdict Track::refuse(const Packet& packet, const Flow& flow) const {
  const Ruling ruling = packet.guard->firewall->judge(opening_of(flow));
  record(packet, ruling);
  return ruling.verdict;
}

Verdict Track::choose_outer(const Packet& packet, Flow& flow) const {
  const config::Interface& interface = *packet.guard->interface;
  if (packet.leg == Direction::ingress) {
    flow.translation = packet.translation;
    if (flow.translation != Translation::none)
      flow.outer = {packet.ip4().destination, packet.transport.destination_port};
    return pass;
  }

  std::optional<Translation> face = Translation::none;
  if (packet.via_internet) face = public_face(*packet.guard, packet.source());
  if (is_for_own_public_address(packet)) face = Translation::one_to_one;
  if (!face) return Drop::no_public_address;
  flow.translation = *face;
  if (face == Translation::one_to_one)
    flow.outer = {*interface.public_address, flow.key.local_port};
  if (face != Translation::shared) return pass;

  const NatPorts* ports = context.flows.nat_ports(flow.key.port, flow.key.protocol);
  if (ports == nullptr || packet.transport.shape == Transport::Shape::bare)
    return Drop::untranslatable;
  const auto port = ports->port_for({packet.ip4().source, flow.key.local_port});
  if (!port) return Drop::nat_ports_exhausted;
  flow.outer = {interface.nat->address, *port};
  return pass;
}

Verdict Track::open(Packet& packet, Flow* stored) const {
  const Transport& transport = packet.transport;
  if (packet.leg == Direction::ingress && packet.via_internet && !transport.is_error &&
      !is_from_beyond_the_vpc(packet))
    return Drop::forged_source;
  if (transport.is_error || transport.shape == Transport::Shape::answer) return Drop::out_of_state;

  const Firewall& firewall = *packet.guard->firewall;
  Flow flow{.key = packet.key,
            .revision = firewall.revision(),
            .opened = packet.leg,
            .via_internet = packet.via_internet};
  const Ruling ruling = firewall.judge_new(opening_of(flow));
  const bool can_open = transport.protocol == Protocol::tcp
                            ? is_syn(packet)
                            : transport.piece != Transport::Piece::later;
  if (ruling.verdict.passed() && !can_open) return Drop::out_of_state;
  record(packet, ruling);
  if (ruling.verdict.dropped()) return ruling.verdict;

  if (const Verdict chosen = choose_outer(packet, flow); chosen.dropped()) return chosen;
  if (stored == nullptr && !context.flows.table().has_room(flow.key.port))
    return Drop::flow_table_full;
  const Verdict verdict = account(packet, flow);
  if (verdict.passed() && !context.is_trace()) {
    if (stored != nullptr) context.flows.close(*stored);
    context.flows.open(flow);
  }
  return verdict;
}

}  // namespace nimbus::dataplane
