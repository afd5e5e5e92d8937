// What Nimbus installs in a cluster, from clusters/components.yaml, and puts back when it is
// edited.
#pragma once

#include "kube/cache.h"

namespace nimbus::controller {

class Components {
 public:
  // Only a tenant's cluster gets what pools need.
  Components(const kube::Client& client, const std::function<void()>& on_change, bool has_pools);

  // These two must not be called at the same time.
  bool need_repair() const;
  void repair();

 private:
  template <const kube::Kind& OfKind>
  struct Installed {
    static constexpr kube::Kind kind = OfKind;

    kube::Meta meta;

    static Installed read(const Field& object) { return {kube::Meta::read(object)}; }
  };

  struct Component {
    const kube::Kind* kind;
    kube::Name id;
    Field wanted;
    uint64_t version = 0;  // As we left it.
  };

  static constexpr kube::Kind definition{"apiextensions.k8s.io/v1", "CustomResourceDefinition",
                                         "customresourcedefinitions"};
  static constexpr kube::Kind role{"rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles"};
  static constexpr kube::Kind binding{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding",
                                      "clusterrolebindings"};

  bool is_intact(const Component& component) const;
  void install(Component& component);

  const kube::Client& client_;
  std::vector<Component> components_;
  Instant not_before_;
  kube::Cache<Installed<definition>> definitions_;
  kube::Cache<Installed<role>> roles_;
  kube::Cache<Installed<binding>> bindings_;
};

}  // namespace nimbus::controller
