// Each operator's rights: to read its own DPU and the Memberships and RuleSets that this names,
// to read its host's cloud-init data, to write its own status and Lease, and to ask for a
// certificate. One DPU's credentials reveal no other's.
#pragma once

#include "api/dpu.h"
#include "kube/client.h"

namespace nimbus::controller {

// As much of an operator's ClusterRole as is needed to tell whether it is up to date.
struct OperatorRole {
  static constexpr kube::Kind kind{"rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles"};

  kube::Meta meta;
  std::string dpu;
  std::string user;  // Whom the DPU's roles are bound to.
  // The Membership groups that it opens. Nothing unless its rules are just as we write them.
  std::optional<std::vector<std::string>> groups;

  static OperatorRole read(const Field& object);
  bool opens_groups_of(const api::Dpu::Spec& spec) const {
    return groups == api::Membership::groups_of(spec, true);
  }
};

// Returns the stored ClusterRole. It is written last and removed last, so it vouches for the rest.
Field grant_access(const kube::Client& client, const std::string& dpu, const std::string& user,
                   const std::vector<std::string>& groups, bool only_rules);
void revoke_access(const kube::Client& client, const std::string& dpu);

}  // namespace nimbus::controller
