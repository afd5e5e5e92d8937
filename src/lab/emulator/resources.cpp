#include "lab/emulator/resources.h"

#include "base/x509.h"
#include "lab/blueprint.h"
#include "lab/catalogue.h"
#include "lab/emulator/boot_order.h"
#include "lab/emulator/locks.h"

namespace nimbus::lab {
namespace {

Json links(const std::string& path) { return Json::array({link_to(path)}); }
Json target(const std::string& path) { return {{"target", path}}; }
Json health(bool is_well) {
  return {{"State", "Enabled"}, {"Health", is_well ? "OK" : "Critical"}};
}

class Tree : Resources {
 public:
  explicit Tree(const Hardware& hardware) : hardware_(hardware) {}

  Json build(const Json& tasks, const std::map<std::string, std::string>& trusted) {
    add_services();
    add_update_service();
    for (const auto& [path, task] : tasks.items()) add_member(path, "Task", task);
    add_system();
    add_secure_boot();
    add_chassis();
    if (hardware_.is_dpu()) {
      add_bluefield();
    } else {
      add_drive();
      show_boot_settings(hardware_, *this);
      show_locks(hardware_, *this);
    }
    for (const auto& [path, pem] : trusted)
      add_member(path, "Certificate",
                 {{"CertificateString", pem},
                  {"CertificateType", "PEM"},
                  {"Subject", {{"CommonName", x509::common_name_of(pem)}}}});
    return std::move(all);
  }

 private:
  std::string serial(const char* prefix, const char* fault = nullptr) const {
    const bool is_swapped = fault != nullptr && !hardware_.is_dpu() && hardware_.has_fault(fault);
    return fmt::format("{}{:04}{}", prefix, hardware_.machine(), is_swapped ? "B" : "A");
  }

  void add_services() {
    const std::string root = Paths::root;
    Json& top = add(root, "ServiceRoot",
                    {{"RedfishVersion", "1.17.0"},
                     {"Tasks", link_to(root + "/TaskService")},
                     {"Links", {{"Sessions", link_to(Paths::sessions)}}}});
    if (vendor_.is_named_by_oem)
      top["Oem"][vendor_.in_root] = Json::object();
    else
      top["Vendor"] = vendor_.in_root;
    for (const char* name :
         {"AccountService", "Systems", "Chassis", "Managers", "SessionService", "UpdateService"})
      top[name] = link_to(root + "/" + name);
    add(root + "/SessionService", "SessionService", {{"Sessions", link_to(Paths::sessions)}});
    add(root + "/AccountService", "AccountService",
        {{"Accounts", link_to(root + "/AccountService/Accounts")}});
    add_member(root + "/AccountService/Accounts/1", "ManagerAccount", {{"UserName", ""}});
    add_member(Paths::account, "ManagerAccount",
               {{"UserName", "admin"}, {"RoleId", "Administrator"}});
    add(root + "/TaskService", "TaskService", {{"Tasks", link_to(Paths::tasks)}});
    add_collection(Paths::tasks, "Task");
    Json& manager = add_member(
        at_.manager, "Manager",
        {{"Actions", {{"#Manager.Reset", target(at_.manager + "/Actions/Manager.Reset")}}}});
    if (vendor_.has_reset_time) manager["LastResetTime"] = hardware_.bmc_started();
  }

  void add_update_service() {
    const std::string path = std::string(Paths::root) + "/UpdateService";
    const std::string inventory = path + "/FirmwareInventory";
    Json& service =
        add(path, "UpdateService",
            {{"FirmwareInventory", link_to(inventory)},
             {"Actions", {{"#UpdateService.SimpleUpdate", target(Paths::simple_update)}}}});
    if (*vendor_.upload != 0) service["MultipartHttpPushUri"] = vendor_.upload;
    const auto add_firmware = [&](const std::string& id, const std::string& version) -> Json& {
      return add_member(inventory + "/" + id, "SoftwareInventory",
                        {{"Version", version}, {"Status", health(true)}});
    };
    for (const auto& [component, version] : hardware_.firmware()) {
      if (vendor_.is("dell")) {
        add_firmware(fmt::format("Installed-0-{}__{}", version, component), version);
        add_firmware("Previous-0-0.1__" + component, "0.1");
      } else {
        add_firmware(component, version)["RelatedItem"] =
            links(component == vendor_.bmc_firmware ? at_.manager : at_.system + "/Bios");
      }
    }
  }

  std::string model() const {
    return hardware_.is_dpu() ? "Emulated BlueField-3" : fmt::format("Emulated {}", vendor_.name);
  }

  void add_system() {
    Json reset = target(at_.system + "/Actions/ComputerSystem.Reset");
    reset["ResetType@Redfish.AllowableValues"] = {
        "On", "ForceOn", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart"};
    if (hardware_.is_dpu())
      reset["ResetType@Redfish.AllowableValues"] = Json::array({"GracefulRestart", "ForceRestart"});
    Json& system =
        add_member(at_.system, "ComputerSystem",
                   {{"PowerState", hardware_.is_on() ? "On" : "Off"},
                    {"Status", health(true)},
                    {"Boot", Json::object()},
                    {"Bios", link_to(at_.system + "/Bios")},
                    {"SecureBoot", link_to(at_.secure_boot)},
                    {"Links", {{"ManagedBy", links(at_.manager)}, {"Chassis", links(at_.chassis)}}},
                    {"Actions", {{"#ComputerSystem.Reset", reset}}}});
    // NVIDIA's hosts have these only on their chassis.
    if (!vendor_.boots_by_settings)
      system.update(
          {{"Model", model()},
           {"SerialNumber", serial(hardware_.is_dpu() ? "DPU" : "HOST", fault::serial_changed)}});
    if (vendor_.has_restart_time && !hardware_.last_start().empty())
      system["LastResetTime"] = hardware_.last_start();
    add(at_.system + "/Bios", "Bios",
        {{"Attributes", Json::object()},
         {"Actions",
          {{"#Bios.ChangePassword", target(at_.system + "/Bios/Actions/Bios.ChangePassword")}}}});
  }

  void add_secure_boot() {
    const bool is_off = !hardware_.has_keys() ||
                        (!hardware_.is_dpu() && hardware_.has_fault(fault::secure_boot_off));
    Json& secure_boot =
        add(at_.secure_boot, "SecureBoot",
            {{"SecureBootEnable", hardware_.staged().at("SecureBoot") == "Enabled"},
             {"SecureBootCurrentBoot", is_off ? "Disabled" : hardware_.settings().at("SecureBoot")},
             {"SecureBootMode", hardware_.has_keys() ? "UserMode" : "SetupMode"}});
    if (vendor_.keys == Vendor::Keys::reset_together)
      secure_boot["Actions"]["#SecureBoot.ResetKeys"] =
          target(at_.secure_boot + "/Actions/SecureBoot.ResetKeys");
    if (vendor_.keys != Vendor::Keys::reset_by_database) return;
    const std::string databases = at_.secure_boot + "/SecureBootDatabases";
    secure_boot["SecureBootDatabases"] = link_to(databases);
    for (const std::string id : {"KEK", "PK", "db", "dbx"})
      add_member(databases + "/" + id, "SecureBootDatabase",
                 {{"DatabaseId", id},
                  {"Actions",
                   {{"#SecureBootDatabase.ResetKeys",
                     target(databases + "/" + id + "/Actions/SecureBootDatabase.ResetKeys")}}}});
  }

  void add_chassis() {
    Json& chassis = add_member(at_.chassis, "Chassis",
                               {{"SerialNumber", serial(hardware_.is_dpu() ? "CARD" : "CASE")},
                                {"ChassisType", hardware_.is_dpu() ? "Card" : "RackMount"},
                                {"Status", health(true)},
                                {"Thermal", link_to(at_.chassis + "/Thermal")}});
    if (vendor_.boots_by_settings)
      chassis.update({{"Model", model()}, {"SerialNumber", serial("HOST", fault::serial_changed)}});
    Json sensors =
        Json::array({{{"Name", "Inlet"}, {"ReadingCelsius", 24}, {"Status", health(true)}}});
    if (!hardware_.is_dpu() && hardware_.has_fault(fault::sensor_failure))
      sensors.push_back(
          {{"Name", fault::sensor_failure}, {"ReadingCelsius", 110}, {"Status", health(false)}});
    add(at_.chassis + "/Thermal", "Thermal", {{"Temperatures", sensors}});
    if (hardware_.is_dpu() || !vendor_.lists_cards) return;
    chassis["NetworkAdapters"] = link_to(at_.chassis + "/NetworkAdapters");
    add_member(at_.chassis + "/NetworkAdapters/Slot5", "NetworkAdapter",
               {{"Model", "Emulated BlueField-3"}, {"SerialNumber", serial("DPU") + "    "}});
  }

  void add_drive() {
    const auto drive_at = [&](const std::string& path) -> Json {
      return {{"SerialNumber", serial("NVME", fault::part_changed)},
              {"Status", health(true)},
              {"Actions", {{"#Drive.SecureErase", target(path + "/Actions/Drive.SecureErase")}}}};
    };
    const bool is_listed_twice = vendor_.drive == Vendor::Drive::listed_twice;
    if (is_listed_twice || vendor_.drive == Vendor::Drive::in_chassis) {
      all[at_.chassis]["Drives"] = link_to(at_.chassis + "/Drives");
      add_member(at_.drive, "Drive", drive_at(at_.drive));
    }
    const bool is_only_listed = vendor_.drive == Vendor::Drive::only_listed;
    if (is_listed_twice || is_only_listed || vendor_.drive == Vendor::Drive::erased_at_start) {
      all[at_.system]["Storage"] = link_to(at_.system + "/Storage");
      add_member(at_.system + "/Storage/1", "Storage", {{"Drives", links(at_.drive_in_storage)}});
      add(at_.drive_in_storage, "Drive", drive_at(at_.drive_in_storage));
      if (is_only_listed) all[at_.drive_in_storage].erase("Actions");
    }
  }

  static Json attributes_in(const Hardware::Facts& settings) {
    Json attributes{{"HostPrivilegeLevel", settings.at("HostPrivilegeLevel")}};
    for (const char* name : {"EmmcWipe", "NvmeWipe", "EnableSMMU"})
      attributes[name] = settings.at(name) == "true";
    return attributes;
  }

  void add_bluefield() {
    const Hardware::Facts& settings = hardware_.settings();
    const std::string pending = at_.system + "/Bios/Settings";
    all[at_.system + "/Bios"].update(
        {{"Attributes", attributes_in(settings)},
         {"@Redfish.Settings", {{"SettingsObject", link_to(pending)}}}});
    add(pending, "Bios", {{"Attributes", attributes_in(hardware_.staged())}});
    all[at_.system]["Oem"]["Nvidia"] = link_to(at_.nvidia);
    std::string base_mac = host_mac(hardware_.machine(), 0);
    std::erase(base_mac, ':');
    add(at_.nvidia, "NvidiaComputerSystem",
        {{"BaseMAC", base_mac},
         {"Mode", settings.at("Mode")},
         {"HostRshim", settings.at("HostRshim")},
         {"Actions",
          {{"#Mode.Set", target(at_.nvidia + "/Actions/Mode.Set")},
           {"#HostRshim.Set", target(at_.nvidia + "/Actions/HostRshim.Set")}}}});
    // These are the Arm side's own, with other addresses than the host's.
    const std::string interfaces = at_.system + "/EthernetInterfaces";
    all[at_.system]["EthernetInterfaces"] = link_to(interfaces);
    for (int port = 0; port <= ports_per_host; ++port)
      add_member(interfaces + (port < ports_per_host ? fmt::format("/eth{}", port) : "/oob0"),
                 "EthernetInterface", {{"MACAddress", host_mac(hardware_.machine(), 16 + port)}});
    all[at_.manager]["Oem"]["Nvidia"] = link_to(at_.manager + "/Oem/Nvidia");
    all[at_.manager]["Oem"]["OpenBmc"]["Certificates"] = link_to(at_.truststore);
    add_collection(at_.truststore, "Certificate");
    add(at_.manager + "/Oem/Nvidia", "NvidiaManager",
        {{"BmcRShim", {{"BmcRShimEnabled", settings.at("BmcRShim") == "true"}}}});
  }

  const Hardware& hardware_;
  const Vendor& vendor_ = hardware_.vendor();
  Paths at_{vendor_};
};

}  // namespace

Paths::Paths(const Vendor& vendor)
    : system(fmt::format("{}/Systems/{}", root, vendor.system)),
      manager(fmt::format("{}/Managers/{}", root, vendor.manager)),
      chassis(fmt::format("{}/Chassis/{}", root, vendor.chassis)) {}

Json& Resources::add(const std::string& path, const std::string& type, Json body) {
  const std::string id = path.substr(path.rfind('/') + 1);
  body.update(
      {{"@odata.id", path}, {"@odata.type", fmt::format("#{0}.v1_0_0.{0}", type)}, {"Id", id}});
  body.emplace("Name", id);
  return all[path] = std::move(body);
}

void Resources::add_collection(const std::string& path, const std::string& type) {
  all[path] = {{"@odata.id", path},
               {"@odata.type", fmt::format("#{0}Collection.{0}Collection", type)},
               {"Name", type + " Collection"},
               {"Members", Json::array()},
               {"Members@odata.count", 0}};
}

Json& Resources::add_member(const std::string& path, const std::string& type, Json body) {
  const std::string parent = path.substr(0, path.rfind('/'));
  if (!all.contains(parent)) add_collection(parent, type);
  all[parent]["Members"].push_back(link_to(path));
  all[parent]["Members@odata.count"] = all[parent]["Members"].size();
  return add(path, type, std::move(body));
}

Json resources_of(const Hardware& hardware, const Json& tasks,
                  const std::map<std::string, std::string>& trusted) {
  return Tree(hardware).build(tasks, trusted);
}

}  // namespace nimbus::lab
