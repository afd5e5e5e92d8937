// What a GET shows of the hardware. A host's ids and links differ from a BlueField's, as real
// ones do.
#pragma once

#include "base/json.h"
#include "lab/emulator/hardware.h"

namespace nimbus::lab {

struct Paths {
  explicit Paths(const Vendor& vendor);

  std::string system;
  std::string manager;
  std::string chassis;
  std::string drive = chassis + "/Drives/Disk.Bay.0";
  std::string drive_in_storage = system + "/Storage/1/Drives/Disk.Bay.0";
  std::string secure_boot = system + "/SecureBoot";
  std::string truststore = manager + "/Truststore/Certificates";
  std::string nvidia = system + "/Oem/Nvidia";

  static constexpr const char* root = "/redfish/v1";
  static constexpr const char* sessions = "/redfish/v1/SessionService/Sessions";
  static constexpr const char* account = "/redfish/v1/AccountService/Accounts/2";
  static constexpr const char* tasks = "/redfish/v1/TaskService/Tasks";
  static constexpr const char* simple_update =
      "/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate";
};

inline Json link_to(const std::string& path) { return {{"@odata.id", path}}; }

// Resources by their paths.
struct Resources {
  Json all;

  Json& add(const std::string& path, const std::string& type, Json body);
  void add_collection(const std::string& path, const std::string& type);
  // Also lists it in the collection above it, which is made if need be.
  Json& add_member(const std::string& path, const std::string& type, Json body);
};

// An object with a member for each path. `tasks` has those of the tasks, and `trusted` those of the
// truststore's certificates.
Json resources_of(const Hardware& hardware, const Json& tasks,
                  const std::map<std::string, std::string>& trusted = {});

}  // namespace nimbus::lab
