// Keeps FRR, and the kernel state that it needs, as they should be. A reload takes a second or
// two, so this has its own thread and no VPC waits for it.
#pragma once

#include <mutex>
#include <thread>

#include "base/notifier.h"
#include "dpu_operator/plan.h"

namespace nimbus::dpu_operator {

class Fabric {
 public:
  // Wakes `notifier` when the state changes. It touches nothing until it is told what is wanted.
  Fabric(std::vector<std::string> uplinks, const Notifier& notifier);

  void want(const std::optional<FabricIdentity>& identity);
  FabricState state() const;

 private:
  struct Desired {
    std::optional<FabricIdentity> identity;

    bool operator==(const Desired&) const = default;
  };

  void run(const std::stop_token& stop);
  FabricState converge(const Desired& desired, Instant now);

  std::vector<std::string> uplinks_;
  const Notifier& changed_;
  Notifier wake_;

  mutable std::mutex mutex_;
  std::optional<Desired> desired_;
  FabricState state_;

  std::optional<Desired> applied_;
  std::string running_config_;  // As FRR printed it just after our last reload.
  Instant next_kernel_check_;
  std::jthread thread_;
};

}  // namespace nimbus::dpu_operator
