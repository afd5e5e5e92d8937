// Reads a Node's faults and its tenant's requests, and says what they call for.
#pragma once

#include "controller/model/cluster_view.h"

namespace nimbus::controller {

// The faults that are neither a condition nor a check.
namespace fault {
inline constexpr const char* repeated_flaps = "RepeatedFlaps";
inline constexpr const char* triage_requested = "TriageRequested";
}  // namespace fault

struct Signals {
  using Response = api::HealthRule::Response;

  std::map<std::string, Response> faults;
  std::vector<std::string> marks;
  api::State safe_request{};
  api::State immediate_request{};
  bool needs_repair = false;  // Of a DPU, which stops its traffic.
  bool is_cancelled = false;  // The tenant has just called off what was pending.
};

// Failing checks are among the faults only in a pool, where they are subject to its limit.
Signals read_signals(const api::Machine& machine, const kube::Node* node, const api::Zone& zone,
                     const World& world, WallTime now);

// Brings the faults, the two states and their history up to date. Unless `acts_on_faults`, they are
// only listed as held.
void respond(api::Disruption& disruption, Signals signals, bool acts_on_faults,
             const api::Timers& timers, WallTime now);

// Those of its DPUs' uplinks that keep losing their carrier, as "dpu-1/p0".
std::vector<std::string> flapping_links(const api::Machine& machine, const World& world);

// Its True conditions that call for a reboot or more.
std::vector<std::string> severe_faults_of(const kube::Node& node, const api::Zone& zone);

// Whether Nimbus itself has seen a fault. Any other is only its tenant's word.
bool has_proven_fault(const api::Machine& machine, const World& world);

// The state that a tenant asks for by PhaseState or PendingPhaseState; unknown if none.
api::State request_in(const kube::Node& node, const char* condition);
bool has_cancelled(const kube::Node& node);

// The True conditions that a cancellation, or a reboot, puts an end to.
std::vector<std::string> cleared_by_cancelling(const kube::Node& node);
std::vector<std::string> cleared_by_rebooting(const kube::Node& node, const api::Zone& zone);

// A cordon with no reason is a user's own.
bool has_users_cordon(const kube::Node& node);
// By such a cordon, or by a condition such as AdminMaintenanceMode.
bool is_set_aside(const kube::Node& node);

}  // namespace nimbus::controller
