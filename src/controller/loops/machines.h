// The loop that takes each Machine through its life, and starts the jobs that its steps need. Its
// key is a Machine. It never waits for a BMC.
#pragma once

#include "controller/runtime/batch.h"
#include "controller/runtime/jobs/worker_pool.h"

namespace nimbus::controller {

class MachinesLoop {
 public:
  // It keeps what jobs find in `observed`. It leaves the status of a Machine that awaits orders to
  // the pools loop, and calls `ask_for_orders` instead.
  MachinesLoop(Writer& writer, const std::function<bool()>& is_trusted,
               const Dependencies& dependencies, Observed& observed,
               std::function<void()> ask_for_orders);

  void notice(const Snapshot& before, const Snapshot& after);

  Loop loop;

 private:
  void reconcile(Pass& pass);

  Observed& observed_;
  std::function<void()> ask_for_orders_;
  WorkerPool workers_;
};

// Moves it on, and records the events that follow from that.
void store_machine_status(Batch& batch, const api::Machine& machine, const World& world,
                          const Observed& observed, const Orders& orders, WallTime now);

}  // namespace nimbus::controller
