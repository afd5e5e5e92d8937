// The operator's decisions, as pure functions: what the data plane should enforce, and what to
// report about it.
#pragma once

#include "api/dpu.h"
#include "base/x509.h"
#include "dpu_operator/frr_config.h"

namespace nimbus::dpu_operator {

using Groups = std::map<std::string, api::Membership::Spec>;  // Each with all its shards in one.

// Its version names the DPU object and generation that it came from.
config::Network network_for(const api::Dpu& dpu, const Groups& groups,
                            std::vector<config::Policy> policies = {});

std::map<std::string, std::string> keys_digests(const config::Network& network);

std::map<std::string, std::string> nat_digests(const config::Network& network);
std::optional<FabricIdentity> identity_for(const api::Dpu& dpu);

struct FabricState {
  bool checked = false;  // Whether FRR is known to be configured for `identity`.
  std::optional<FabricIdentity> identity;
  std::map<std::string, bool> uplinks;
  std::string problem;

  bool operator==(const FabricState&) const = default;
};

struct DataplaneState {
  std::string version;  // Of the config in force.
  bool evpn_established = false;
  std::string unreachable;  // Why it did not answer.
  std::string refusal;      // Why the newest config is not in force.
  std::map<std::string, std::string> shortages;
  std::vector<config::PublicKey> public_keys;
  std::string run;
  std::map<std::string, std::string> port_vpcs;
  std::map<std::string, uint64_t> dhcp_replies;  // By port.
  config::Tuning tuning;
  std::optional<config::Upgrade> upgrade;
  bool is_ahead = false;
  bool lacks_groups = false;  // Its members may then be out of date.
  int config_level = config::level;
  std::string lost_state;
  std::map<std::string, std::string> nat_demand;
  std::vector<std::string> host_ports;
  std::map<std::string, api::RouterSession> sessions;  // By link.
  std::vector<api::PublicAddress> public_addresses;    // Only if it is ahead.
  // Only if the newest config is in force.
  std::optional<std::map<std::string, std::string>> keys_in_force;
  std::optional<std::map<std::string, std::string>> nat_holders;

  // It takes no new config meanwhile.
  bool is_upgrading() const { return upgrade && upgrade->state == config::Upgrade::State::running; }
};

// Whether the config in force may be newer than the object, which is then from a backup. To go back
// could put a tenant's host in the VPC of the one before, so that waits for the controller's word.
bool is_ahead(const api::Dpu& dpu, const std::string& version, bool has_seen_rollback);

// From the data plane's replies to `status` and `routes`.
std::vector<api::PublicAddress> public_addresses_in(const Field& status, const Field& routes);

bool is_upgrade_due(const api::Dpu& dpu, const DataplaneState& dataplane);

// A kubelet's rule: once 70% of the certificate's life has gone.
inline bool is_due_for_renewal(const x509::Validity& validity, WallTime now) {
  return now >= validity.first + (validity.last - validity.first) / 10 * 7;
}

api::Dpu::Status status_for(const api::Dpu& dpu, const DataplaneState& dataplane,
                            const FabricState& fabric);

}  // namespace nimbus::dpu_operator
