// The whole controller, as a library. Its clock and its transports are passed in, so tests run the
// very code that ships, on simulated time and against API servers and BMCs in memory.
#pragma once

#include "base/fibers.h"
#include "controller/runtime/jobs/bundles.h"
#include "kube/https.h"
#include "metrics/observation.h"

namespace nimbus::controller {

struct Environment {
  Fibers& fibers;
  std::function<kube::Transport(const kube::Credentials&)> connect;  // To an API server.
  http::Transport http;                                              // For BMCs and downloads.
  kube::Credentials management;
  kube::Credentials for_operators;  // The server and its authority, as DPUs are to know them.
  Bundles& bundles;
  std::string cache_directory;
  Duration lease = 10s;
  std::function<void(metrics::Observation)> report;  // Called once a second.
};

// Stands for leader, and runs the loops while it leads. Call it from one of the fibers' tasks. It
// returns soon after `should_stop` does so with true.
void run_controller(const Environment& environment, const std::function<bool()>& should_stop);

}  // namespace nimbus::controller
