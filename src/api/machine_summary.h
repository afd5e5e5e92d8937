// What `nimbus status` shows of a Machine. A tenant may not read Machines, so the controller keeps
// the summaries of those that it holds in a ConfigMap in its namespace.
#pragma once

#include "api/machine.h"

namespace nimbus::api {

struct MachineSummary {
  std::string name;
  std::string zone;
  std::string instance_type;
  std::string rack;
  std::string tenant;
  std::string cluster;
  std::string pool;
  State state{};
  WallTime since;
  Ready ready;
  bool is_in_progress = false;  // It is not Ready only because ordinary work on it is under way.
  std::string waits_for;
  Checks checks;

  static MachineSummary of(const Machine& machine);
  static MachineSummary read(const Field& field);
  Json to_json() const;
};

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
