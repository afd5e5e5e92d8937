// The loop that follows Traces from DPU to DPU. All tenants share an edge's probes, so it has one
// key.
#pragma once

#include "controller/runtime/loop.h"

namespace nimbus::controller {

class TracesLoop {
 public:
  TracesLoop(Writer& writer, const std::function<bool()>& is_trusted);

  void notice(const Snapshot& before, const Snapshot& after);

  Loop loop;
};

}  // namespace nimbus::controller
