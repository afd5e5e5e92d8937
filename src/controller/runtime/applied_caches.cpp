#include "controller/runtime/applied_caches.h"

namespace nimbus::controller {

AppliedCaches::AppliedCaches(const kube::Client& client, const std::function<void()>& on_change,
                             const std::set<std::string>& kinds, const kube::Selection& selection) {
  for (const std::string& kind : kinds) {
    kube::Selection of_kind = selection;
    of_kind.kind = kube::kind_named(kind);
    caches_[kind] = std::make_unique<Cache>(client, on_change, of_kind);
  }
}

bool AppliedCaches::are_current() const {
  return std::ranges::all_of(caches_, [](const auto& item) { return item.second->is_current(); });
}

void AppliedCaches::for_each(
    const std::function<void(const std::string&, const kube::Applied&)>& visit) const {
  for (const auto& [kind, cache] : caches_)
    for (const kube::Applied& object : cache->snapshot()) visit(kind, object);
}

}  // namespace nimbus::controller
