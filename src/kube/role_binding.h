// A RoleBinding, as far as it says who has its role.
#pragma once

#include <set>

#include "kube/object.h"

namespace nimbus::kube {

struct RoleBinding {
  static constexpr Kind kind{"rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"};
  using Subjects = std::set<std::pair<std::string, std::string>>;  // Kinds and names.

  Meta meta;
  std::string role;
  Subjects subjects;

  static RoleBinding read(const Field& object) {
    RoleBinding binding{Meta::read(object), object["roleRef"]["name"].text()};
    for (const Field& subject : object["subjects"].items())
      binding.subjects.emplace(subject["kind"].text(), subject["name"].text());
    return binding;
  }
};

}  // namespace nimbus::kube
