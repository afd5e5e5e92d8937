// The ConfigMaps from which `nimbus status` reads what no object's own status can say.
#pragma once

#include "api/machine.h"
#include "api/operations.h"

namespace nimbus::api {

// Objects that the controller cannot read or write.
struct ProblemList {
  static constexpr Kind kind{"v1", "ConfigMap", "configmaps"};
  static constexpr size_t max_items = 500;
  static Name id() { return {system_namespace, "nimbus-problems"}; }

  std::vector<Problem> items;

  static ProblemList read(const Field& object);
  Json to_json() const;
};

// The summaries of a tenant's Machines, in its namespace, as it may not read Machines.
struct HeldMachines {
  static constexpr Kind kind{"v1", "ConfigMap", "configmaps"};
  static constexpr const char* name = "nimbus-machines";
  static constexpr size_t max_bytes = 900 << 10;  // A ConfigMap holds 1 MiB.

  Meta meta;
  std::string text;  // A list in JSON.
  int omitted = 0;   // Those that there was no room for.

  // Where not all fit, those that are not Ready are kept.
  static HeldMachines of(std::vector<MachineSummary> machines);
  std::vector<MachineSummary> machines() const;

  static HeldMachines read(const Field& object);
  Json to_json() const;
};

}  // namespace nimbus::api
