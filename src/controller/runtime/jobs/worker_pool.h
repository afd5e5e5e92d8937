// Runs jobs and reads inventories in the background. Each Machine has its own worker, so a slow BMC
// delays no other Machine. No inventory is read halfway through a job on a BMC. A job in a cluster
// runs beside the reading, so that Pods are still evicted while a BMC hangs.
#pragma once

#include "controller/runtime/jobs/background_task.h"
#include "controller/runtime/jobs/jobs.h"
#include "kube/secret.h"

namespace nimbus::controller {

class WorkerPool {
 public:
  WorkerPool(const Dependencies& dependencies, const Notifier& notifier);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  // Takes in what the jobs that have ended found.
  void collect(Observed& observed);

  // Starts what the stored statuses call for.
  void dispatch(const std::shared_ptr<const World>& world, const Objects<kube::Secret>& secrets,
                Observed& observed);

 private:
  class Worker;

  const Dependencies& dependencies_;
  const Notifier& notifier_;
  std::map<std::string, std::unique_ptr<Worker>> workers_;  // By Machine.
};

}  // namespace nimbus::controller
