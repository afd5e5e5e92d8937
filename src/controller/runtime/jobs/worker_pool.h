// Runs jobs and reads inventories in the background. Each Machine has its own worker, so a slow BMC
// delays no other Machine. No inventory is read halfway through a job on a BMC. A job in a cluster
// runs beside the reading, so that Pods are still evicted while a BMC hangs.
#pragma once

#include "controller/runtime/jobs/jobs.h"
#include "kube/secret.h"

namespace nimbus::controller {

class WorkerPool {
 public:
  // `on_result` is given a Machine's name when there is something to collect for it.
  WorkerPool(const Dependencies& dependencies, std::function<void(const std::string&)> on_result);
  WorkerPool(WorkerPool&&) = delete;
  ~WorkerPool();

  // Takes in what its jobs have found, or forgets all of it if the Machine has gone.
  void collect(const std::string& machine, const World& world, Observed& observed);

  // Starts what its stored status calls for.
  void dispatch(const api::Machine& machine, const World& world,
                const Objects<kube::Secret>& secrets, Observed& observed);

 private:
  class Worker;

  const Dependencies& dependencies_;
  std::function<void(const std::string&)> on_result_;
  std::map<std::string, std::unique_ptr<Worker>> workers_;  // By Machine.
};

}  // namespace nimbus::controller
