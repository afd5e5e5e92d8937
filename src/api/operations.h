// What people who run or use the cloud ask and are told: traces, restores and problems.
#pragma once

#include "schema/operations.h"

namespace nimbus::api {

// Objects that the controller cannot read or write. Their own status cannot say so, so a ConfigMap
// does.
struct ProblemList {
  static constexpr Kind kind{"v1", "ConfigMap", "configmaps"};
  static constexpr size_t max_items = 500;
  static Name id() { return {system_namespace, "nimbus-problems"}; }

  std::vector<Problem> items;

  static ProblemList read(const Field& object);
  Json to_json() const;
};

}  // namespace nimbus::api
