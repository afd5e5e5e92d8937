// Makes a host boot from its DPU. The override `Pxe` names no NIC, so on a server that has others,
// the DPU's entries must also come first in the boot order.
#pragma once

#include "net/address.h"
#include "redfish/session.h"

namespace nimbus::redfish {

using Macs = std::vector<Mac>;

// Moves the entries that name one of `macs` to the front: in that order, and IPv4 before IPv6.
// Returns whether there are any. An entry with no text in `descriptions` describes itself.
bool move_to_front(std::vector<std::string>& entries, const Macs& macs,
                   const std::map<std::string, std::string>& descriptions = {});

// By the standard BootOptions and BootOrder. Returns false if none of those names one of `macs`.
bool set_boot_order(Session& session, const Field& system, const Macs& macs);

// For as many boots as the BMC allows. Returns false if it has no override to the network.
bool set_boot_override(Session& session, const Field& system, bool as_a_setting);

}  // namespace nimbus::redfish
