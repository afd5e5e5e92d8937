// What Nimbus asks of a host's BMC or a BlueField's. Every path but the root is found by a link.
#pragma once

#include <set>

#include "redfish/inventory.h"
#include "redfish/vendor.h"

namespace nimbus::redfish {

struct Task {
  enum class State : uint8_t { running, awaits_restart, completed, failed, unknown };

  State state{};
  std::string message;
};

struct Drive {
  std::string path;
  std::string identity;
  std::string erase_target;  // Empty if it cannot be erased.
  bool failing = false;
};

// What tells a host or a DPU from the others in its rack.
struct Identity {
  bool is_dpu = false;
  std::string model;
  std::string serial;
  // A host's are those of its NICs. A DPU's are those that its host has on it, by port.
  Macs macs;
  std::set<std::string> card_serials;  // Of what is plugged into a host.
};

class Bmc {
 public:
  Bmc(Address address, Login login, http::Transport transport)
      : session_(std::move(address), std::move(login), std::move(transport)) {}

  void set_stop_token(std::stop_token stop) { session_.set_stop_token(std::move(stop)); }

  Identity identity();
  Inventory inventory();
  Facts firmware();
  std::vector<Drive> drives();

  // Returns whether it is so already. Otherwise it asks, unless the system is on its way.
  bool ensure_power(bool on);
  bool is_off();
  // Without a loss of power, so a host's DPU runs on.
  void restart_system();
  // Only good for telling a change, and empty if the BMC does not say.
  std::string last_system_restart();
  // From the first of `macs` that it has. Returns false if it can be told only to use the network.
  bool boot_from_network(const Macs& macs);
  // Stages those of `wanted` that are not staged yet.
  void configure(const Facts& wanted);
  // It happens as the DPU next starts.
  void stage_dpu_wipe();

  // Returns the one of its Login's passwords that it takes.
  std::string password() { return session_.log_in_afresh(); }
  void set_password(const std::string& password) { session_.change_password(password); }

  Lockdown lockdown();
  // Closes all that can be closed.
  void lock();
  // Opens only what blocks our own changes. Returns whether there was any.
  bool lift_lockdown();
  bool takes_uefi_password();
  void set_uefi_password(const std::string& password);

  // If it does not, it must pull its firmware.
  bool takes_uploads();
  // These return the path of a task; an erasure that needs none returns nothing.
  std::string push_firmware(const std::string& component, const std::string& file);
  std::string pull_firmware(const std::string& url);
  std::string pull_bundle(const std::string& url, const std::string& server_certificate);
  std::string erase(const Drive& drive);

  std::vector<std::string> task_paths();
  Task task(const std::string& path);

  // Of the BMC itself. The time is as it gives it, and only good for telling a change.
  std::string last_restart();
  void restart();

 private:
  Field root();
  const Vendor& vendor() { return Vendor::of(root()); }
  Field update_service() { return session_.follow(root()["UpdateService"]); }
  Field system();
  Field manager();
  Locks locks();
  Field bios_of(const Field& system);
  void read_chassis(const Field& chassis, Inventory& inventory);
  void read_settings(const Field& system, Inventory& inventory);
  // With the first of `types` that it allows.
  void reset(const Field& resource, const char* action, std::initializer_list<const char*> types);
  void enrol_default_keys(const Field& secure_boot);
  void trust(const std::string& certificate);
  void stage_attributes(const Field& system, const Facts& wanted);

  Session session_;
  std::optional<Field> root_;
  std::string system_path_;
};

// Before BMC 24.10, the names of attributes had spaces.
std::string attribute_name(std::string given);

// In the other modes it has no platform key, or enforces nothing.
bool has_secure_boot_keys(const Field& secure_boot);

// They keep the host from controlling its DPU.
inline Facts settings_of_every_dpu() {
  return {{setting::mode, "DpuMode"},
          {setting::host_rshim, "Disabled"},
          {"HostPrivilegeLevel", "Restricted"}};
}

// The component that holds a DPU's operating system.
inline constexpr const char* bundle_component = "DPU_OS";

}  // namespace nimbus::redfish
