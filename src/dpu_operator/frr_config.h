// FRR's configuration on a DPU. It names no tenant, so VPCs come and go without touching it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "net/address.h"

namespace nimbus::dpu_operator {

// Who the DPU is on the fabric.
struct FabricIdentity {
  Ip4 vtep;
  uint32_t asn = 0;

  bool operator==(const FabricIdentity&) const = default;
};

// With no identity, the DPU leaves the fabric.
std::string frr_config(const std::optional<FabricIdentity>& identity,
                       const std::vector<std::string>& uplinks);

}  // namespace nimbus::dpu_operator
