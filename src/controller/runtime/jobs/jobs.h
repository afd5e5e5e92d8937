// One attempt at a Machine's first step. A job looks before it acts, so repeating it does no
// harm. Where looking is not enough, it first has a memo stored, and acts at the next attempt.
#pragma once

#include "controller/machines/machine_context.h"
#include "controller/runtime/jobs/bundles.h"
#include "controller/runtime/jobs/passwords.h"
#include "redfish/bmc.h"

namespace nimbus::controller {

// What loops and jobs need from the process. It lives for as long as this controller leads.
struct Dependencies {
  const kube::Client& management;
  kube::Credentials for_operators;  // The server and its authority, as DPUs are to know them.
  Bundles& bundles;
  std::string cache_directory;
  std::string run;  // Tells this process from the one before.
  std::function<bool()> is_leader;
  http::Transport http;                                              // For BMCs and downloads.
  std::function<kube::Transport(const kube::Credentials&)> connect;  // To a cluster.

  Scheduler& scheduler() const { return management.scheduler(); }
};

// Pending, with a memo to be stored. A null one forgets the last.
Outcome remember(const Json& memo, std::string message);

// Blocks every request once we no longer lead, except our logout: a BMC has few sessions.
http::Transport guarded(http::Transport transport, std::function<bool()> is_leader);

// A Failure of the kind `refused` from a job on a BMC fails the step. After any other it is tried
// again.
Outcome run_bmc_job(const MachineContext& context, redfish::Bmc& bmc,
                    const Dependencies& dependencies, const std::stop_token& stop,
                    const BmcCredentials& credentials = {});
Outcome run_cluster_job(const MachineContext& context, const Dependencies& dependencies);

}  // namespace nimbus::controller
