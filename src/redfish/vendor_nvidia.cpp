// The OpenBMC of NVIDIA's GH200 and GB200.
#include "redfish/vendor.h"

namespace nimbus::redfish {
namespace {

// It has no lockdown mode. Each root of trust decides whether the host may update its firmware.
Locks nvidia_locks(Session& session, const Field& system, const Field& manager) {
  Locks locks = standard_locks(session, system, manager);
  for (const std::string& path : session.member_paths(session.get(root_path)["Chassis"])) {
    if (path.find("RoT_") == std::string::npos) continue;
    if (const Field chassis = session.find(path);
        chassis["Oem"]["Nvidia"]["InbandUpdatePolicyEnabled"])
      locks.push_back({"in-band updates of " + chassis["Id"].text(), chassis,
                       "/Oem/Nvidia/InbandUpdatePolicyEnabled", "false"});
  }
  return locks;
}

}  // namespace

constinit const Vendor nvidia{
    .name = "NVIDIA", .locks = nvidia_locks, .uefi_password = "AdminPassword"};

}  // namespace nimbus::redfish
