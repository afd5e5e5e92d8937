// The conditions of a status, by their type.
#pragma once

#include "base/time.h"
#include "kube/object.h"

namespace nimbus::kube {

struct Condition {
  bool holds = false;
  std::string reason;
  std::string message;
  WallTime since;

  Json to_json(const std::string& type) const;
  bool says_the_same_as(const Condition& other) const {
    return holds == other.holds && reason == other.reason && message == other.message;
  }
  bool operator==(const Condition&) const = default;
};
using Conditions = std::map<std::string, Condition>;

// Anyone may have written them, so their texts are cut short.
Conditions read_conditions(const Field& status);

// Keeps its time unless it has flipped. Returns whether it says something new.
bool set_condition(Conditions& conditions, const std::string& type, Condition wanted, WallTime now);

}  // namespace nimbus::kube
