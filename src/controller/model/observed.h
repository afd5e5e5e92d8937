// What is known of the fleet beyond the management cluster. None of it is stored: a controller that
// has just started knows nothing, and decides nothing until it has looked.
#pragma once

#include "api/attestation.h"
#include "controller/model/cluster_view.h"
#include "controller/model/fabric_view.h"
#include "redfish/inventory.h"

namespace nimbus::controller {

// By part.
using Reading = std::map<std::string, Result<redfish::Inventory>>;

// Of one attempt at a step.
struct Outcome {
  enum class Kind : uint8_t { pending, done, failed };

  Kind kind{};
  std::string message;
  std::optional<std::string> memo;  // To be stored before the next attempt.
  std::optional<api::BootOffer> offer;
  std::string blocker;  // One of api::blocker, or empty.

  // What a job has learned of the host.
  std::string tpm;                        // The digest of the key that it has enrolled.
  std::optional<api::HostReport> report;  // Its agent's; or the erasures by its BMC.
  bool is_a_mismatch = false;             // It failed because the host's evidence was refused.
  // It is done, but for what the step's test must add: a flash of firmware, or a boot.
  bool needs_more = false;
};

inline Outcome step_done() { return {Outcome::Kind::done}; }

template <class... Args>
Outcome step_pending(fmt::format_string<Args...> message, Args&&... args) {
  return {Outcome::Kind::pending, fmt::format(message, std::forward<Args>(args)...)};
}

template <class... Args>
Outcome step_failed(fmt::format_string<Args...> message, Args&&... args) {
  return {Outcome::Kind::failed, fmt::format(message, std::forward<Args>(args)...)};
}

struct Attempt {
  api::Progress made_at;
  Outcome outcome;

  bool is_about(const api::Progress& progress) const {
    return progress.serial == made_at.serial && progress.memo == made_at.memo;
  }
};

// What the planners of pools and rollouts, which look at many Machines, have decided for one.
struct Orders {
  std::optional<api::Update> update;          // One that its rollout has room for.
  std::optional<api::Disruption> disruption;  // Nothing unless its tenant's cluster can be seen.
  bool may_retest = true;  // Whether its tenant may have another Machine under test.
};

struct Observed {
  WallTime since;  // No deadline runs while there is no controller to meet it.
  std::map<Name, ClusterView> clusters;
  // By Machine. A reading is forgotten as soon as its hardware is acted on.
  std::map<std::string, Reading> readings;
  std::map<std::string, Attempt> attempts;
  std::map<std::string, FabricView> fabrics;  // By name, once its manager has been called.

  // Nothing unless it can be seen.
  const ClusterView* cluster(const Name& id) const {
    const auto found = clusters.find(id);
    return found == clusters.end() || !found->second.problem.empty() ? nullptr : &found->second;
  }
};

}  // namespace nimbus::controller
