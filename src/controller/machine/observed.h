// What is known of the fleet beyond the management cluster. None of it is stored: a controller that
// has just started knows nothing, and decides nothing until it has looked.
#pragma once

#include "controller/world.h"
#include "kube/workloads.h"
#include "redfish/survey.h"

namespace nimbus::controller {

struct ClusterView {
  std::string problem;  // Why it cannot be seen. Its Nodes are then unknown, not absent.
  Objects<kube::Node> nodes;
  std::set<std::string> busy_nodes;
  std::shared_ptr<const kube::Client> client;
  std::string authority_pem;
};

// By part.
using Reading = std::map<std::string, Result<redfish::Survey>>;

// Of one attempt at a step.
struct Outcome {
  enum class Kind : uint8_t { pending, done, failed };

  Kind kind{};
  std::string message;
  std::optional<std::string> memo;  // To be stored before the next attempt.
  std::optional<api::BootOffer> offer;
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

struct Observed {
  WallTime since;  // No deadline runs while there is no controller to meet it.
  std::map<Name, ClusterView> clusters;
  // By Machine. A reading is forgotten as soon as its hardware is acted on.
  std::map<std::string, Reading> readings;
  std::map<std::string, Attempt> attempts;

  // Nothing unless it can be seen.
  const ClusterView* cluster(const Name& id) const {
    const auto found = clusters.find(id);
    return found == clusters.end() || !found->second.problem.empty() ? nullptr : &found->second;
  }
};

}  // namespace nimbus::controller
