// Ranks the hosts of a shared address for one connection, by rendezvous hashing (Thaler and
// Ravishankar, 1998). A host that comes or goes leaves the others in the order that they had.
//
// Every DPU, of any release, must come to the same order, so the hashes cannot be changed.
#pragma once

#include "dataplane/tables/vpc_table.h"

namespace nimbus::dataplane::rendezvous {

inline uint64_t mix(uint64_t word) {
  for (int round = 0; round < 2; ++round) word = (word ^ word >> 32) * 0x9e3779b97f4a7c15;
  return word ^ word >> 32;
}

// `ports` is the source's and then the destination's, or zero for all of a client's connections.
inline uint64_t hash(const Ip6& client, const Ip6& address, uint32_t ports) {
  uint64_t state = ports;
  for (const Be64 word : std::bit_cast<std::array<Be64, 4>>(std::array{client, address}))
    state = mix(state ^ word.value());
  return state;
}

// No two VTEPs have the same, as mixing loses nothing.
inline uint64_t weight(uint64_t hash, Ip4 vtep) { return mix(hash ^ vtep.number()); }

template <class IsEligible>
const Tunnel* heaviest(std::span<const Tunnel> hosts, uint64_t hash, IsEligible is_eligible) {
  const Tunnel* best = nullptr;
  uint64_t best_weight = 0;
  for (const Tunnel& host : hosts) {
    const uint64_t its_weight = weight(hash, host.vtep);
    if (its_weight < best_weight || host.role == Tunnel::Role::unconfirmed || !is_eligible(host))
      continue;
    best = &host;
    best_weight = its_weight;
  }
  return best;
}

// The host that a new connection is for.
template <class IsReachable>
const Tunnel* first_choice(std::span<const Tunnel> hosts, uint64_t hash, IsReachable is_reachable) {
  const Tunnel* active = heaviest(hosts, hash, [&](const Tunnel& host) {
    return host.role == Tunnel::Role::active && is_reachable(host);
  });
  return active != nullptr ? active : heaviest(hosts, hash, is_reachable);
}

}  // namespace nimbus::dataplane::rendezvous
