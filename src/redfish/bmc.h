// What Nimbus asks of a host's BMC or a BlueField's. Every path but the root is found by a link.
#pragma once

#include "redfish/inventory.h"
#include "redfish/session.h"

namespace nimbus::redfish {

struct Task {
  enum class State : uint8_t { running, completed, failed, unknown };

  State state{};
  std::string message;
};

struct Drive {
  std::string path;
  std::string identity;
  std::string erase_target;  // Empty if it cannot be erased.
  bool failing = false;
};

class Bmc {
 public:
  Bmc(Address address, Login login, http::Transport transport)
      : session_(std::move(address), std::move(login), std::move(transport)) {}

  void set_stop_token(std::stop_token stop) { session_.set_stop_token(std::move(stop)); }

  Inventory inventory();
  Facts firmware();
  std::vector<Drive> drives();

  // Returns whether it is so already. Otherwise it asks, unless the system is on its way.
  bool ensure_power(bool on);
  void boot_from_network();
  // Stages those of `wanted` that are not staged yet.
  void configure(const Facts& wanted);
  // It happens as the DPU next starts.
  void stage_dpu_wipe();

  // These return the path of a task; an erasure that needs none returns nothing.
  std::string push_firmware(const std::string& file);
  std::string pull_bundle(const std::string& url, const std::string& server_certificate);
  std::string erase(const Drive& drive);

  std::vector<std::string> task_paths();
  Task task(const std::string& path);

  // Of the BMC itself. The time is as it gives it, and only good for telling a change.
  std::string last_restart();
  void restart();

 private:
  Field root();
  Field system();
  Field manager();
  Field bios_of(const Field& system);
  void read_chassis(const Field& chassis, Inventory& inventory);
  void read_settings(const Field& system, Inventory& inventory);
  void trust(const std::string& certificate);
  void stage_attributes(const Field& system, const Facts& wanted);

  Session session_;
  std::optional<Field> root_;
  std::string system_path_;
};

// Before BMC 24.10, the names of attributes had spaces.
std::string attribute_name(std::string given);

// The component that holds a DPU's operating system.
inline constexpr const char* bundle_component = "DPU_OS";

}  // namespace nimbus::redfish
