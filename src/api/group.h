// The names of the nimbus.dev API. schema/ describes each field.
#pragma once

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

inline bool needs_attention(const Ready& ready) {
  return !ready.ok || ready.reason == shortage::uplink_down || ready.reason == shortage::nat_pool ||
         ready.reason == shortage::nat_ports || ready.reason == shortage::flows ||
         ready.reason == selects_nothing;
}

}  // namespace nimbus::api
