// How many packet buffers a platform needs, so that the pool never runs dry.
#pragma once

#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/worker.h"

namespace nimbus::dataplane {

inline size_t buffers_for(const config::Platform& platform) {
  size_t per_worker = 768;  // Its cache, its rings and a burst.
  per_worker += (platform.ports.size() + 1) * Fragments::max_waiting;
  if (platform.workers > 1) per_worker += Inbox::slots;
  for (const config::Port& port : platform.ports)
    if (!port.device.empty()) per_worker += size_t{2} * ring_descriptors;
  return 256 + Tap::slots + platform.workers * per_worker;
}

}  // namespace nimbus::dataplane
