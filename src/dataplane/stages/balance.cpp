#include "dataplane/stages/balance.h"

#include "dataplane/stages/path_hash.h"
#include "dataplane/tables/rendezvous.h"

namespace nimbus::dataplane {
namespace {

// How many hosts are asked. These also bound what a flood of stray packets costs the fabric. The
// first datagram of every flow asks them all, as nothing marks it as new.
constexpr int max_asked_for_tcp = 16;
constexpr int max_asked_for_datagram = 4;

auto reachable_in(const Tables& tables) {
  return [&tables](const Tunnel& host) {
    return host.vtep == tables.vtep || tables.underlay->find(host.vtep) != nullptr;
  };
}

// Nothing unless its destination is a shared address, all of whose hosts pass packets on.
const NextHop* hosts_for(const Packet& packet) {
  const NextHop* hop = packet.guard->shared_hop(packet.destination());
  return hop != nullptr && hop->tunnels.front().role != Tunnel::Role::plain ? hop : nullptr;
}

Verdict send_to(const Tunnel& host, RelayReason relay_reason, Packet& packet) {
  static const NextHop another_host{NextHop::Kind::tunnel};
  packet.hop = &another_host;
  packet.tunnel = &host;
  packet.relay_reason = relay_reason;
  packet.guard = nullptr;
  packet.sealed_for = {};
  return pass;
}

// The first DPU starts from the top, and each later one goes on below itself.
std::optional<Verdict> ask_next_host(Packet& packet, const NextHop& hosts, uint64_t hash,
                                     const Tables& tables) {
  constexpr int first = static_cast<int>(RelayReason::to_seek);
  const int asked = std::max(static_cast<int>(packet.came_on) - first + 1, 0);
  if (asked >= (packet.key.protocol == Protocol::tcp ? max_asked_for_tcp : max_asked_for_datagram))
    return std::nullopt;
  const uint64_t own_weight = rendezvous::weight(hash, tables.vtep);
  const Tunnel* next = rendezvous::heaviest(hosts.tunnels, hash, [&](const Tunnel& host) {
    return host.vtep != tables.vtep && reachable_in(tables)(host) &&
           (asked == 0 || rendezvous::weight(hash, host.vtep) < own_weight);
  });
  if (next == nullptr) return std::nullopt;
  return send_to(*next, static_cast<RelayReason>(first + asked), packet);
}

// A host that is silent may only be restarting, and may still have the connection.
Verdict refuse_segment(const Packet& packet, const NextHop& hosts) {
  const bool deserves_reset = packet.transport.piece == Transport::Piece::whole &&
                              packet.tcp().has(TcpHeader::ack) && !packet.tcp().has(TcpHeader::rst);
  return deserves_reset && hosts.knows_all_hosts ? Drop::connection_lost : Drop::out_of_state;
}

}  // namespace

std::optional<Verdict> pass_on(Packet& packet, const Tables& tables) {
  const NextHop* hosts = hosts_for(packet);
  const FlowKey& key = packet.key;
  if (hosts == nullptr || packet.came_on == RelayReason::to_open || !has_ports(key.protocol))
    return std::nullopt;
  const config::SharedAddress& shared = packet.guard->interface->shared[*hosts->shared];
  if (!shared.serves(key.protocol, key.local_port.value()) || !shared.admits(unmapped(key.remote)))
    return std::nullopt;  // The firewall refuses it.

  const uint32_t ports = uint32_t{key.remote_port.value()} << 16 | key.local_port.value();
  const uint64_t hash =
      rendezvous::hash(key.remote, key.local, shared.has_client_affinity ? 0 : ports);
  if (!packet.is_syn()) {
    if (const auto verdict = ask_next_host(packet, *hosts, hash, tables)) return verdict;
    if (packet.transport.is_error) return Drop::out_of_state;
    if (key.protocol == Protocol::tcp) return refuse_segment(packet, *hosts);
  }
  const Tunnel& chosen = *rendezvous::first_choice(hosts->tunnels, hash, reachable_in(tables));
  if (chosen.vtep == tables.vtep) return std::nullopt;
  return send_to(chosen, RelayReason::to_open, packet);
}

const Tunnel* choose_host(const Packet& packet, const Tables& tables) {
  const uint64_t hash =
      rendezvous::hash(packet.mapped_source(), packet.mapped_destination(), ports_of(packet));
  return rendezvous::first_choice(packet.hop->tunnels, hash, reachable_in(tables));
}

Verdict GatherFragments::gather(Packet& packet) const {
  const NextHop* hosts = hosts_for(packet);
  if (hosts == nullptr || packet.came_on != RelayReason::none || packet.fragment_followed)
    return pass;
  const uint64_t hash = rendezvous::hash(packet.mapped_source(), packet.mapped_destination(), 0);
  const Tunnel& meeting = *rendezvous::first_choice(hosts->tunnels, hash, reachable_in(tables));
  return meeting.vtep == tables.vtep ? pass : send_to(meeting, RelayReason::to_meeting, packet);
}

}  // namespace nimbus::dataplane
