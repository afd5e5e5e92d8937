#include "evpn/rib.h"

namespace nimbus::evpn {

void Rib::restore(const std::vector<Route>& saved) {
  for (const Route& route : saved) put(route, true);
}

void Rib::put(const Route& route, bool stale) {
  if (entries_.size() >= capacity && !entries_.contains(route.key)) {
    ++routes_over_capacity_;
    return;
  }
  Entry& entry = entries_[route.key];
  if (entry.path != route.path) {
    note_change(route.key, entry.path);
    note_change(route.key, route.path);
  }
  entry = {route.path, stale};
}

void Rib::apply(const Update& update, Instant now) {
  for (const RouteKey& key : update.withdrawn)
    if (const auto gone = entries_.extract(key)) note_change(key, gone.mapped().path);
  for (const Route& route : update.announced) put(route, false);
  if (update.end_of_rib) sweep_at_ = now + grace_after_end_of_rib;
}

void Rib::session_down() {
  for (auto& [key, entry] : entries_) entry.stale = true;
  sweep_at_.reset();
}

void Rib::tick(Instant now) {
  if (!sweep_at_ || now < *sweep_at_) return;
  sweep_at_.reset();
  std::erase_if(entries_, [&](const auto& item) {
    if (item.second.stale) note_change(item.first, item.second.path);
    return item.second.stale;
  });
}

const Path* Rib::path_for(const RouteKey& key, RouteTarget target) const {
  const auto found = entries_.find(key);
  const bool has_it =
      found != entries_.end() && std::ranges::count(found->second.path.targets, target) > 0;
  return has_it ? &found->second.path : nullptr;
}

std::vector<Route> Rib::routes_for(RouteTarget target) const {
  std::vector<Route> routes;
  for (const auto& [key, entry] : entries_)
    if (std::ranges::count(entry.path.targets, target) > 0) routes.push_back({key, entry.path});
  return routes;
}

}  // namespace nimbus::evpn
