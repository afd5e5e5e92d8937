// All that a controller does while it leads: its caches, the guard against a restored backup, and
// the loops, which run only while that guard has no doubts.
#pragma once

#include "controller/loops/restore_guard.h"
#include "controller/runtime/jobs/jobs.h"

namespace nimbus::controller {

class Leader {
 public:
  // `leases` is of the system's namespace, and has been watched since this process started.
  Leader(Fibers& fibers, const Dependencies& dependencies, const kube::Cache<kube::Lease>& leases);
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;
  ~Leader();

  metrics::Observation observation();

 private:
  struct Loops;

  void notice(const Snapshot& before, const Snapshot& after);
  void guard(Pass& pass);
  bool is_trusted() const;
  std::vector<api::Problem> problems() const;

  const Dependencies& dependencies_;
  bool is_ending_ = false;
  Caches caches_;
  Writer writer_;
  RestoreGuard guard_;
  std::unique_ptr<Loops> loops_;
  Loop guard_loop_;
};

}  // namespace nimbus::controller
