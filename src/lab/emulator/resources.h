// What a GET shows of the hardware. A host's ids and links differ from a BlueField's, as real
// ones do.
#pragma once

#include "base/field.h"
#include "lab/emulator/hardware.h"

namespace nimbus::lab {

struct Paths {
  explicit Paths(bool is_dpu);

  std::string system;
  std::string manager;
  std::string chassis;
  std::string drive = chassis + "/Drives/Disk.Bay.0";
  std::string truststore = manager + "/Truststore/Certificates";
  std::string nvidia = system + "/Oem/Nvidia";

  static constexpr const char* root = "/redfish/v1";
  static constexpr const char* sessions = "/redfish/v1/SessionService/Sessions";
  static constexpr const char* tasks = "/redfish/v1/TaskService/Tasks";
  static constexpr const char* upload = "/redfish/v1/UpdateService/update-multipart";
  static constexpr const char* simple_update =
      "/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate";
};

// An object with a member for each path. `tasks` has those of the tasks, and `trusted` those of the
// truststore's certificates.
Json resources_of(const Hardware& hardware, const Json& tasks,
                  const std::map<std::string, std::string>& trusted = {});

}  // namespace nimbus::lab
