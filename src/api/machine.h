// A server, as the platform team declares it.
#pragma once

#include "api/lifecycle.h"

namespace nimbus::api {

struct BmcAccess {
  std::string address;
  std::string secret;  // In the system's namespace.

  bool operator==(const BmcAccess&) const = default;
};

struct HostInterface {
  std::string name;
  Mac mac;
};

struct MachineDpu {
  std::string name;
  std::vector<HostInterface> interfaces;
  BmcAccess bmc;
};

struct Machine {
  static constexpr Kind kind{version, "Machine", "machines"};
  using Status = MachineStatus;

  // A state, or "retry"; a word that makes it new; and optionally a note, such as "by ann: RMA 7".
  static constexpr const char* request_annotation = "nimbus.dev/request";
  // The status's `since`, once a technician has certified it in that stay in Onboard.
  static constexpr const char* certified_annotation = "nimbus.dev/certified";

  struct Spec {
    std::string zone;
    std::string instance_type;
    std::string tenant;
    std::string cluster;
    std::optional<BmcAccess> bmc;
    std::vector<MachineDpu> dpus;
    kube::Labels topology;
    std::optional<PoolClaim> pool;
  };

  Meta meta;
  Spec spec;
  Status status;
  std::string request;
  std::string certified;

  static Machine read(const Field& object);

  // A merge patch of who has it.
  static Json assignment_patch(const Name& cluster, const std::optional<PoolClaim>& claim);

  // Without a BMC, someone else boots it and Nimbus only connects it.
  bool is_managed() const { return spec.bmc.has_value(); }
  // The Cluster that it has been given to.
  Name cluster_id() const { return {spec.tenant, spec.cluster}; }
  bool has_vacated() const { return spec.pool && spec.pool->since == status.vacated; }
  // Nothing once it has left the pool, or has been given to someone else by hand.
  const PoolClaim* pool_claim() const {
    return spec.pool && spec.pool->cluster == cluster_id() && !has_vacated() ? &*spec.pool
                                                                             : nullptr;
  }
  // Whether it was ordered in place of `other`, during or after that one's latest stay in a pool.
  bool replaces(const Machine& other) const;
  // By part.
  std::map<std::string, BmcAccess> bmcs() const;
};

}  // namespace nimbus::api
