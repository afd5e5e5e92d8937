// The routes learnt from the peer.
//
// Forwarding outlives control: when the session ends, or the process restarts, routes stay in use
// as stale ones. They go once the peer has had its chance to repeat them (RFC 4724 §4.2).
#pragma once

#include <map>
#include <set>

#include "base/time.h"
#include "evpn/update.h"

namespace nimbus::evpn {

class Rib {
 public:
  static constexpr size_t capacity = 1'000'000;

  // A peer that has itself restarted sends End-of-RIB before the fabric has refilled its table.
  static constexpr Duration grace_after_end_of_rib = 10s;
  static constexpr Duration longest_wait_for_end_of_rib = 120s;

  struct Entry {
    Path path;
    bool stale = false;
  };

  void restore(const std::vector<Route>& saved);
  void apply(const Update& update, Instant now);
  void session_up(Instant now) { sweep_at_ = now + longest_wait_for_end_of_rib; }
  void session_down();
  void tick(Instant now);

  const std::map<RouteKey, Entry>& entries() const { return entries_; }
  std::vector<Route> routes_for(RouteTarget target) const;
  uint64_t routes_over_capacity() const { return routes_over_capacity_; }

  // Nothing unless that route is there, and has that target.
  const Path* path_for(const RouteKey& key, RouteTarget target) const;

  bool has_changes() const { return !changes_.empty(); }
  // The routes that have changed since the last call, by each target that they have or had.
  std::map<RouteTarget, std::set<RouteKey>> take_changes() { return std::exchange(changes_, {}); }

 private:
  void put(const Route& route, bool stale);
  void note_change(const RouteKey& key, const Path& path) {
    for (const RouteTarget target : path.targets) changes_[target].insert(key);
  }

  std::map<RouteKey, Entry> entries_;
  std::map<RouteTarget, std::set<RouteKey>> changes_;
  std::optional<Instant> sweep_at_;
  uint64_t routes_over_capacity_ = 0;
};

}  // namespace nimbus::evpn
