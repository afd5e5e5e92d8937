// How much of what is shared a tenant may have. Each tenant's Namespace has a ResourceQuota, whose
// values follow the defaults until an admin edits them. Those that its Tenant gives go before both.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

namespace quota {
inline constexpr const char* object_name = "nimbus";
// The API server enforces these.
inline constexpr const char* vpcs = "count/vpcs.nimbus.dev";
inline constexpr const char* attachments = "count/vpcattachments.nimbus.dev";
inline constexpr const char* policies = "count/firewallpolicies.nimbus.dev";
inline constexpr const char* peerings = "count/vpcpeerings.nimbus.dev";
inline constexpr const char* traces = "count/traces.nimbus.dev";
inline constexpr const char* orders = "count/machineorders.nimbus.dev";
inline constexpr const char* power_requests = "count/powerrequests.nimbus.dev";
inline constexpr const char* console_sessions = "count/consolesessions.nimbus.dev";
// Only a Namespace that has a Tenant has this one.
inline constexpr const char* clusters = "count/clusters.nimbus.dev";
// The controller counts the public addresses of load balancers against this one too.
inline constexpr const char* public_ips = "count/publicips.nimbus.dev";
// The controller enforces these.
inline constexpr const char* nat_blocks = "nimbus.dev/nat-blocks";
inline constexpr const char* ipv6_prefixes = "nimbus.dev/public-ipv6-prefixes";
inline constexpr const char* machines_under_test = "nimbus.dev/machines-under-test";
// Of all types together. Only a Tenant has it, and by default only if its Clusters have no quotas.
inline constexpr const char* machines = "nimbus.dev/machines";
// It has no default. Where an admin sets it, it replaces the Zone's defaultBandwidth.
inline constexpr const char* internet_mbps = "nimbus.dev/internet-mbps";
}  // namespace quota

// What a prefix counts as against quota::ipv6_prefixes: the /56s that it touches.
int64_t weight_of(const Prefix& prefix);

class Quotas {
 public:
  explicit Quotas(const World& world);

  int64_t of(const std::string& tenant, const char* name) const;
  // Nothing if only its Clusters' quotas limit its Machines.
  std::optional<int64_t> machines_of(const std::string& tenant) const;
  bool has_quotas_by_type(const std::string& tenant) const;
  // Those that are missing or out of date.
  std::vector<kube::ResourceQuota> changes() const;

 private:
  struct Holdings {
    int64_t interfaces = 0;
    int64_t machines = 0;
    std::optional<int64_t> machine_quota;
    int64_t brought_clusters = 0;
  };

  Holdings holdings_of(const std::string& tenant) const;
  kube::ResourceQuota wanted_for(const std::string& tenant) const;

  const World& world_;
  kube::ResourceQuota::Amounts common_;
  std::map<std::string, Holdings> holdings_;
};

}  // namespace nimbus::controller
