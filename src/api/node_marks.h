// The labels, taints and conditions on a Node that Nimbus and a tenant both know.
#pragma once

#include "api/states.h"
#include "kube/condition.h"

namespace nimbus::api::node {

inline constexpr const char* state_label = "node.coreweave.cloud/state";
inline constexpr const char* pending_label = "node.coreweave.cloud/pending-state";
inline constexpr const char* cordon_annotation = "node.coreweave.cloud/cordonReason";
inline constexpr const char* unverified_taint = "node.coreweave.cloud/unverified";
// The upstream autoscaler takes a Node with a taint of this prefix for one that is still starting.
inline constexpr const char* starting_taint =
    "startup-taint.cluster-autoscaler.kubernetes.io/nimbus";
inline constexpr const char* triage_taint = "node.coreweave.cloud/needs-triage";

// Each has a state as its reason, and is a request unless Nimbus wrote it.
inline constexpr const char* phase = "PhaseState";
inline constexpr const char* pending_phase = "PendingPhaseState";

inline constexpr const char* active = "CWActive";
inline constexpr const char* pending_exit = "NLCCPendingExitProduction";
inline constexpr const char* network_fault = "NetworkAlertFault";
inline constexpr const char* verification_failed = "HPCVerificationFailed";
inline constexpr const char* needs_triage = "NeedsTriage";

// A message that repeats its reason, so that no edit of the reason alone can pass for ours.
inline std::string signature(std::string_view reason) {
  return fmt::format("Nimbus set {}.", reason);
}

inline bool is_ours(const kube::Condition& condition) {
  return condition.message.starts_with(signature(condition.reason));
}

}  // namespace nimbus::api::node
