// The part of Bmc that reads parts, health and settings.
#include <set>

#include "base/json.h"
#include "base/text.h"
#include "redfish/bmc.h"

namespace nimbus::redfish {
namespace {

bool is_absent(const Field& part) { return part["Status"]["State"].text_or_empty() == "Absent"; }

bool is_critical(const Field& part) {
  return !is_absent(part) && part["Status"]["Health"].text_or_empty() == "Critical";
}

std::string name_of(const Field& part) {
  return excerpt(part["Name"].value_or(part["Id"].text_or_empty()), 100);
}

// Empty for a part that does not say what it is.
std::string identity_of(const Field& part) {
  std::vector<std::string> words;
  for (const char* key : {"Model", "PartNumber", "SerialNumber"})
    if (std::string word = one_line(part[key].text_or_empty()); !word.empty())
      words.push_back(excerpt(word, 80));
  return is_absent(part) || !part["SerialNumber"] ? "" : join(words, " ");
}

void add_part(Inventory& inventory, const std::string& place, const std::string& identity) {
  if (!identity.empty()) inventory.parts[place] = identity;
}

void add_faults(Inventory& inventory, const Field& part) {
  if (!is_critical(part)) return;
  std::string fault = name_of(part) + " is critical";
  for (const Field& condition : part["Status"]["Conditions"].items())
    fault += ": " + excerpt(condition["Message"].text_or_empty(), 200);
  inventory.faults.push_back(std::move(fault));
}

bool is_up(const Field& system) {
  const std::string progress = system["BootProgress"]["LastState"].text_or_empty();
  return system["PowerState"].text_or_empty() == "On" &&
         !progress.ends_with("InitializationStarted") && progress != "PCIResourceConfigStarted";
}

void add_attributes(Facts& facts, const Field& bios) {
  for (const auto& [name, value] : bios["Attributes"].members())
    if (value && !value.json().is_structured() && name != "DateTime")
      facts[attribute_name(name)] = value.json().is_string() ? value.text() : value.json().dump();
}

// Parts of it go into a Machine's status, which must fit in the API server.
void check_size(const Inventory& inventory) {
  constexpr size_t max_inventory_bytes = size_t{256} << 10;
  size_t size = 0;
  for (const std::string& fault : inventory.faults) size += fault.size();
  for (const Facts* facts : {&inventory.parts, &inventory.firmware, &inventory.settings,
                             &inventory.staged, &inventory.drives})
    for (const auto& [name, value] : *facts) size += name.size() + value.size();
  if (size > max_inventory_bytes)
    fail("the BMC's parts, faults and settings take more than the limit of {} KiB",
         max_inventory_bytes >> 10);
}

}  // namespace

std::string attribute_name(std::string given) {
  std::erase(given, ' ');
  return given;
}

bool has_secure_boot_keys(const Field& secure_boot) {
  const std::string mode = secure_boot["SecureBootMode"].text_or_empty();
  return mode != "SetupMode" && mode != "AuditMode";
}

Field Bmc::root() {
  if (!root_) root_ = session_.get(root_path);
  return *root_;
}

// A server may list its GPU board as a system too. The host is the one that has a BIOS.
Field Bmc::system() {
  if (!system_path_.empty()) return session_.get(system_path_);
  for (const std::string& path : session_.member_paths(root()["Systems"])) {
    Field found = session_.get(path);
    if (!found["Bios"]) continue;
    system_path_ = path;
    return found;
  }
  fail("the BMC lists no system with a BIOS");
}

Field Bmc::manager() {
  auto managers = system()["Links"]["ManagedBy"].each(path_of);
  if (managers.empty()) managers = session_.member_paths(root()["Managers"]);
  if (managers.empty()) fail("the BMC does not say which manager it is");
  return session_.get(managers.front());
}

// In NIC mode, older BMCs fail here. The mode is then what needs mending.
Field Bmc::bios_of(const Field& system) {
  try {
    return session_.follow(system["Bios"]);
  } catch (const Failure&) {
    if (session_.last_status() != 500) throw;
    return Field::owning({});
  }
}

std::vector<Drive> Bmc::drives() {
  const Session::Reading reading(session_);
  std::set<std::string> paths;
  for (const Field& storage : session_.members(system()["Storage"]))
    for (const Field& link : storage["Drives"].items()) paths.insert(path_of(link));
  for (const Field& chassis : session_.members(root()["Chassis"]))
    for (const std::string& path : session_.member_paths(chassis["Drives"])) paths.insert(path);
  std::vector<Drive> found;
  // One that is listed but cannot be read is an error: it must not escape an erasure.
  for (const std::string& path : paths)
    if (const Field drive = session_.get(path); !is_absent(drive))
      found.push_back({path, identity_of(drive),
                       drive["Actions"]["#Drive.SecureErase"]["target"].text_or_empty(),
                       is_critical(drive)});
  return found;
}

void Bmc::read_chassis(const Field& chassis, Inventory& inventory) {
  add_part(inventory, "chassis " + chassis["Id"].text(), identity_of(chassis));
  const Field thermal = session_.follow(chassis["Thermal"]);
  const Field power = session_.follow(chassis["Power"]);
  // A BlueField calls its ports critical when their cables have no thermometer.
  for (const Field& sensor : thermal["Temperatures"].items())
    if (sensor["ReadingCelsius"]) add_faults(inventory, sensor);
  for (const Field& list : {thermal["Fans"], power["Voltages"], power["PowerSupplies"]})
    for (const Field& sensor : list.items()) add_faults(inventory, sensor);
  add_faults(inventory, chassis);
}

void Bmc::read_settings(const Field& system, Inventory& inventory) {
  const Field secure_boot = session_.follow(system["SecureBoot"]);
  const Field nvidia = session_.follow(system["Oem"]["Nvidia"]);
  if (nvidia["Mode"]) {
    const Field bios = bios_of(system);
    add_attributes(inventory.settings, bios);
    inventory.settings[setting::mode] = nvidia["Mode"].text();
    inventory.settings[setting::host_rshim] = nvidia["HostRshim"].text_or_empty();
    inventory.staged = inventory.settings;
    add_attributes(inventory.staged, session_.follow(bios["@Redfish.Settings"]["SettingsObject"]));
  }
  inventory.settings[setting::secure_boot] =
      has_secure_boot_keys(secure_boot)
          ? secure_boot["SecureBootCurrentBoot"].value_or<std::string>("Disabled")
          : "Disabled";
  inventory.staged[setting::secure_boot] =
      secure_boot["SecureBootEnable"].value_or(false) ? "Enabled" : "Disabled";
}

Inventory Bmc::inventory() {
  const Session::Reading reading(session_);
  const Field found = system();
  Inventory inventory{.is_up = is_up(found),
                      .is_off = found["PowerState"].text_or_empty() == "Off"};
  inventory.firmware = firmware();
  add_part(inventory, "system", identity_of(found));
  add_faults(inventory, found);
  for (const Field& chassis : session_.members(root()["Chassis"])) read_chassis(chassis, inventory);
  for (const Drive& drive : drives()) {
    const std::string place = "drive " + drive.path.substr(drive.path.rfind('/') + 1);
    add_part(inventory, place, drive.identity);
    inventory.drives[drive.path] = drive.identity;
    if (drive.failing) inventory.faults.push_back(place + " is critical");
  }
  read_settings(found, inventory);
  if (!inventory.settings.contains(setting::mode)) inventory.lockdown = lockdown();
  check_size(inventory);
  return inventory;
}

std::string Bmc::last_system_restart() { return system()["LastResetTime"].text_or_empty(); }

std::string Bmc::last_restart() { return manager()["LastResetTime"].text_or_empty(); }

}  // namespace nimbus::redfish
