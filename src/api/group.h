// The names of the nimbus.dev API. schema/ describes each field.
#pragma once

#include <array>

#include "config/limits.h"
#include "kube/object.h"

namespace nimbus::api {

using kube::Kind;
using kube::Meta;
using kube::Name;
using kube::Objects;
using kube::Ready;

inline constexpr std::string_view version = "nimbus.dev/v1alpha1";
inline constexpr const char* system_namespace = "nimbus-system";
inline constexpr const char* heartbeat_namespace = "nimbus-dpu-leases";
inline constexpr const char* hosting_namespace = "nimbus-hosting";

// The name of a DPU's roles, and the user of an operator whose credentials an admin has made.
inline std::string operator_user(const std::string& dpu) { return "nimbus:dpu:" + dpu; }

// Kubernetes cannot revoke a certificate, so each installation of a DPU is another user.
inline std::string enrolled_user(const std::string& dpu, const std::string& enrolment) {
  return operator_user(dpu) + ":" + enrolment;
}

// The group of the tokens that DPUs first come with, and the label on their certificate requests.
inline constexpr const char* enrolling_group = "system:bootstrappers:nimbus-dpus";
inline constexpr const char* dpu_label = "nimbus.dev/dpu";

// Reasons for which an object is Ready, but someone should still know.
namespace shortage {
inline constexpr const char* uplink_down = "UplinkDown";
inline constexpr const char* nat_pool = "NatPoolExhausted";
inline constexpr const char* nat_ports = "NatPortsExhausted";
inline constexpr const char* flows = "FlowTableFull";
}  // namespace shortage
inline constexpr const char* selects_nothing = "SelectsNothing";
// Of a hosted Cluster that still serves.
namespace setback {
inline constexpr const char* degraded = "Degraded";
inline constexpr const char* upgrade = "UpgradeFailed";
inline constexpr const char* restore = "RestoreFailed";
inline constexpr const char* public_address = "NoPublicAddress";
}  // namespace setback

inline bool needs_attention(const Ready& ready) {
  constexpr std::array<std::string_view, 9> reasons{
      shortage::uplink_down, shortage::nat_pool, shortage::nat_ports,
      shortage::flows,       selects_nothing,    setback::degraded,
      setback::upgrade,      setback::restore,   setback::public_address};
  return !ready.ok || std::ranges::count(reasons, ready.reason) > 0;
}

// What a DPU asks for one host port. For `fewer`, the last block has no flows.
namespace nat_demand {
inline constexpr const char* more = "More";
inline constexpr const char* fewer = "Fewer";
}  // namespace nat_demand

// The reasons in a DPU's Ready condition. It is Ready for the first two.
namespace dpu_reason {
inline constexpr const char* in_force = "InForce";
inline constexpr const char* uplink_down = shortage::uplink_down;
inline constexpr const char* dataplane_down = "DataplaneDown";
inline constexpr const char* config_refused = "ConfigRefused";
inline constexpr const char* applying = "Applying";
inline constexpr const char* fabric_down = "FabricDown";
inline constexpr const char* ahead = "Ahead";
}  // namespace dpu_reason

// Of a rollout's Ready condition, which is true for the first.
namespace rollout_reason {
inline constexpr const char* rolling = "RollingOut";
inline constexpr const char* paused = "Paused";
inline constexpr const char* halted = "Halted";
}  // namespace rollout_reason

// Of a Machine's parts that have a BMC: a DPU's name, or this.
inline const std::string the_host;

// What refuses the eviction of a Pod.
namespace blocker {
inline constexpr const char* budget = "DisruptionBudget";
inline constexpr const char* api_server = "ApiServer";  // Such as for an admission policy.
}  // namespace blocker

// People write "LAB-01A"; an object's name must be lower case.
std::string zone_object_name(const std::string& zone);

}  // namespace nimbus::api
