// DPDK's ring, for values of one type. Any thread may push; one pops.
#pragma once

#include <rte_errno.h>
#include <rte_ring.h>

#include <optional>
#include <span>

#include "base/error.h"

namespace nimbus::dataplane::ring {

// DPDK 24.11 declares this with C++ linkage, by mistake.
// NOLINTNEXTLINE(readability-redundant-declaration)
extern "C" rte_ring* rte_ring_create_elem(const char* name, unsigned esize, unsigned count,
                                          int socket_id, unsigned flags);

template <class T>
rte_ring* make(const std::string& name, unsigned slots) {
  static_assert(sizeof(T) % 4 == 0 && std::is_trivially_copyable_v<T>);
  rte_ring* made =
      rte_ring_create_elem(name.c_str(), sizeof(T), slots, SOCKET_ID_ANY, RING_F_SC_DEQ);
  if (made == nullptr) fail("cannot make the ring {}: {}", name, rte_strerror(rte_errno));
  return made;
}

template <class T>
bool push(rte_ring* ring, T value) {
  return rte_ring_mp_enqueue_elem(ring, &value, sizeof value) == 0;
}

// Both return how many they have moved.
template <class T>
size_t push_many(rte_ring* ring, std::span<const T> values) {
  return rte_ring_mp_enqueue_burst_elem(ring, values.data(), sizeof(T),
                                        static_cast<unsigned>(values.size()), nullptr);
}

template <class T>
size_t pop_many(rte_ring* ring, std::span<T> room) {
  return rte_ring_sc_dequeue_burst_elem(ring, room.data(), sizeof(T),
                                        static_cast<unsigned>(room.size()), nullptr);
}

template <class T>
std::optional<T> pop(rte_ring* ring) {
  if (rte_ring_empty(ring) != 0) return std::nullopt;
  T value;
  if (rte_ring_sc_dequeue_elem(ring, &value, sizeof value) != 0) return std::nullopt;
  return value;
}

}  // namespace nimbus::dataplane::ring
