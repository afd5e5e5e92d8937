// Objects that the controller cannot read or write. Their own status cannot say so, so a ConfigMap
// does.
#pragma once

#include "api/group.h"

namespace nimbus::api {

struct Problem {
  static constexpr const char* unreadable = "Unreadable";
  static constexpr const char* write_failed = "WriteFailed";

  std::string kind;
  std::string name;
  std::string reason;
  std::string message;

  bool operator==(const Problem&) const = default;
};

struct ProblemList {
  static constexpr Kind kind{"v1", "ConfigMap", "configmaps"};
  static constexpr size_t max_items = 500;
  static Name id() { return {system_namespace, "nimbus-problems"}; }

  std::vector<Problem> items;

  static ProblemList read(const Field& object);
  Json to_json() const;
};

}  // namespace nimbus::api
