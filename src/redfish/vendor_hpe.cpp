// HPE's iLO.
#include "redfish/vendor.h"

namespace nimbus::redfish {
namespace {

// An iLO 5 may have no switch for KCS. The BIOS's setting is in force from the host's next start.
Locks hpe_locks(Session& session, const Field& system, const Field& manager) {
  const Field bios = session.follow(system["Bios"]);
  return {{"the virtual NIC", manager, "/Oem/Hpe/VirtualNICEnabled", "false"},
          {"KCS", session.follow(manager["NetworkProtocol"]), "/Oem/Hpe/KcsEnabled", "false"},
          {"booting from USB", bios ? session.find(settings_path(bios)) : bios,
           "/Attributes/UsbBoot", R"("Disabled")"}};
}

}  // namespace

constinit const Vendor hpe{.name = "HPE", .locks = hpe_locks};

}  // namespace nimbus::redfish
