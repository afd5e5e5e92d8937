// Root on a host can reach its BMC, by KCS or by a USB network, until those ways are closed.
#pragma once

#include "redfish/session.h"

namespace nimbus::redfish {

// A setting that closes one way in.
struct Lock {
  std::string name;
  Field resource;       // Absent if this BMC lacks it.
  std::string pointer;  // To the setting in that, as a JSON pointer.
  std::string closed;   // Its value, in JSON.
  // Only for one that blocks our own changes too, and so must be opened for them.
  std::string opened;
};
// In the order in which they are closed.
using Locks = std::vector<Lock>;

// Those of standard Redfish.
Locks host_interface_locks(Session& session, const Field& manager);

// The standard has no switch for KCS, so these leave that way open.
Locks standard_locks(Session& session, const Field& system, const Field& manager);

}  // namespace nimbus::redfish
