// What Nimbus installs in a cluster, and puts back when it is edited.
#pragma once

#include "controller/runtime/applied_caches.h"

namespace nimbus::controller {

class Components {
 public:
  // Every cluster gets those of clusters/components.yaml, and only a tenant's what pools need.
  // `add_ons` is a JSON list of more, for a hosted cluster. One that is no longer listed is
  // deleted.
  Components(const kube::Client& client, const std::function<void()>& on_change, bool has_pools,
             const std::string& add_ons);

  // These two must not be called at the same time.
  bool need_repair() const;
  void repair();

 private:
  using Key = std::pair<std::string, kube::Name>;  // With the kind.

  struct Component {
    Field wanted;
    int64_t revision = 0;  // As we left it.
  };

  static std::map<Key, Component> wanted(bool has_pools, const std::string& add_ons);
  bool is_intact(const Key& key, const Component& component) const;
  std::vector<std::pair<std::string, kube::Meta>> unwanted() const;
  void install(const Key& key, Component& component);

  const kube::Client& client_;
  bool is_hosted_;
  std::map<Key, Component> components_;
  Instant not_before_;
  AppliedCaches caches_;
};

}  // namespace nimbus::controller
