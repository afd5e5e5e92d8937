// The ResourceQuota that Nimbus keeps in a tenant's Namespace.
#pragma once

#include "kube/object.h"

namespace nimbus::kube {

struct ResourceQuota {
  static constexpr Kind kind{"v1", "ResourceQuota", "resourcequotas"};
  // The values that Nimbus last gave it, in JSON. One that differs from these is an admin's.
  static constexpr const char* defaults_annotation = "nimbus.dev/defaults";
  using Amounts = std::map<std::string, int64_t>;

  Meta meta;
  Amounts hard;
  Amounts defaults;
  Amounts used;  // Only of the kinds that Kubernetes has begun to count.

  static ResourceQuota read(const Field& object);
  // A new object's body, or a merge patch.
  Json to_json() const;
};

}  // namespace nimbus::kube
