// What `nimbus status` shows of a Machine. A tenant may not read Machines, so the controller keeps
// the summaries of those that it holds in a ConfigMap in its namespace.
#pragma once

#include "api/machine.h"

namespace nimbus::api {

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
