// The tenants that a pass plans. Planners still look up any object, and read the shared pools whole
// when they allocate, but they decide nothing for other tenants. So a pass costs what its tenant
// has, however large the cloud is.
#pragma once

#include <set>

#include "api/dpu.h"
#include "api/machine.h"

namespace nimbus::controller {

using Tenants = std::set<std::string>;

// Stands in for a tenant where there is none: for edges, for Machines that nobody holds, and for
// giving new DPUs their identities.
inline constexpr const char* the_platform = "";

struct Scope {
  std::optional<Tenants> tenants;  // Nothing: every tenant.
  // The Machines that they hold or wait for, and the DPUs that serve them or still have a Binding
  // of theirs. A TenantIndex fills these in.
  api::Objects<api::Machine> machines;
  api::Objects<api::Dpu> dpus;

  bool includes(const std::string& tenant) const { return !tenants || tenants->contains(tenant); }
};

}  // namespace nimbus::controller
