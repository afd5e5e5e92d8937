// What a DPU is told: its own DPU object, and the Membership of each of its VPCs.
#pragma once

#include "api/cluster.h"
#include "api/profile.h"
#include "schema/dpu.h"

namespace nimbus::api {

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

// What a DPU confirms about its peers' keys. Only while encryption is being turned on or off does
// it cover them all; otherwise just those in rotation, so that a new member unsettles no one.
std::string keys_digest(config::EncryptionMode mode, const std::vector<config::Member>& members);

// What a DPU confirms about the holders of one NAT address.
std::string nat_digest(const std::vector<config::NatHolder>& holders);

}  // namespace nimbus::api
