// The controller's calls to one Fabric's subnet manager. They run in the background, one at a time,
// so no pass waits for a manager.
#pragma once

#include "controller/fabrics/fabrics.h"
#include "infiniband/manager.h"

namespace nimbus::controller {

class ManagerLink {
 public:
  // Calls `on_reading` when a call has ended, one way or the other.
  ManagerLink(std::unique_ptr<infiniband::Manager> manager, Scheduler& scheduler,
              std::function<void()> on_reading)
      : manager_(std::move(manager)), scheduler_(scheduler), on_reading_(std::move(on_reading)) {}

  // Takes in the last call's result.
  void collect(const api::Fabric& fabric);

  // Why the manager cannot be relied on; empty if it can, or has yet to answer.
  std::string problem() const;
  // Why its last change failed, if that is still wanted.
  const std::string& refusal() const { return refusal_; }
  // Null while the manager is away, or has yet to answer.
  const Readings* readings() const { return has_reading_ ? &readings_ : nullptr; }

  // Sends the plan's change, if it has one, and reads the subnet again: soon while `is_waiting`,
  // and otherwise after the Fabric's interval. Returns when to call this again.
  Instant follow(const FabricPlan& plan, bool is_waiting, const api::Fabric& fabric);

 private:
  void start(std::optional<api::SubnetChange> change);

  std::unique_ptr<infiniband::Manager> manager_;
  Scheduler& scheduler_;
  std::function<void()> on_reading_;
  Readings readings_;
  bool has_reading_ = false;
  std::string failure_;
  std::optional<Instant> unsettled_since_;
  Instant last_read_;
  Instant last_change_;
  Duration pause_{};  // Before the next reading, while something is awaited. It grows.
  std::string refusal_;
  std::optional<Result<api::Subnet>> result_;
  Task task_;
};

}  // namespace nimbus::controller
