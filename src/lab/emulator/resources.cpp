#include "lab/emulator/resources.h"

#include "base/x509.h"

#include "base/json.h"
#include "lab/catalogue.h"

namespace nimbus::lab {
namespace {

Json link(const std::string& path) { return {{"@odata.id", path}}; }
Json links(const std::string& path) { return Json::array({link(path)}); }
Json target(const std::string& path) { return {{"target", path}}; }
Json health(bool is_well) {
  return {{"State", "Enabled"}, {"Health", is_well ? "OK" : "Critical"}};
}

class Tree {
 public:
  explicit Tree(const Hardware& hardware) : hardware_(hardware), at_(hardware.is_dpu()) {}

  Json build(const Json& tasks, const std::map<std::string, std::string>& trusted) {
    add_services();
    for (const auto& [path, task] : tasks.items()) add_member(path, "Task", task);
    add_system();
    add_chassis();
    if (hardware_.is_dpu())
      add_bluefield();
    else
      add_drive();
    for (const auto& [path, pem] : trusted)
      add_member(path, "Certificate",
                 {{"CertificateString", pem},
                  {"CertificateType", "PEM"},
                  {"Subject", {{"CommonName", x509::common_name_of(pem)}}}});
    return std::move(all_);
  }

 private:
  Json& add(const std::string& path, const std::string& type, Json body) {
    const std::string id = path.substr(path.rfind('/') + 1);
    body.update(
        {{"@odata.id", path}, {"@odata.type", fmt::format("#{0}.v1_0_0.{0}", type)}, {"Id", id}});
    body.emplace("Name", id);
    return all_[path] = std::move(body);
  }

  void add_collection(const std::string& path, const std::string& type) {
    all_[path] = {{"@odata.id", path},
                  {"@odata.type", fmt::format("#{0}Collection.{0}Collection", type)},
                  {"Name", type + " Collection"},
                  {"Members", Json::array()},
                  {"Members@odata.count", 0}};
  }

  Json& add_member(const std::string& path, const std::string& type, Json body) {
    const std::string parent = path.substr(0, path.rfind('/'));
    if (!all_.contains(parent)) add_collection(parent, type);
    all_[parent]["Members"].push_back(link(path));
    all_[parent]["Members@odata.count"] = all_[parent]["Members"].size();
    return add(path, type, std::move(body));
  }

  std::string serial(const char* prefix, const char* fault = nullptr) const {
    const bool is_swapped = fault != nullptr && !hardware_.is_dpu() && hardware_.has_fault(fault);
    return fmt::format("{}{:04}{}", prefix, hardware_.machine(), is_swapped ? "B" : "A");
  }

  void add_services() {
    const std::string root = Paths::root;
    Json& top = add(root, "ServiceRoot",
                    {{"RedfishVersion", "1.17.0"},
                     {"Tasks", link(root + "/TaskService")},
                     {"Links", {{"Sessions", link(Paths::sessions)}}}});
    for (const char* name : {"Systems", "Chassis", "Managers", "SessionService", "UpdateService"})
      top[name] = link(root + "/" + name);
    add(root + "/SessionService", "SessionService", {{"Sessions", link(Paths::sessions)}});
    add(root + "/TaskService", "TaskService", {{"Tasks", link(Paths::tasks)}});
    add_collection(Paths::tasks, "Task");
    const std::string inventory = root + "/UpdateService/FirmwareInventory";
    add(root + "/UpdateService", "UpdateService",
        {{"FirmwareInventory", link(inventory)},
         {"MultipartHttpPushUri", Paths::upload},
         {"Actions", {{"#UpdateService.SimpleUpdate", target(Paths::simple_update)}}}});
    for (const auto& [component, version] : hardware_.firmware())
      add_member(inventory + "/" + component, "SoftwareInventory", {{"Version", version}});
    add_member(at_.manager, "Manager",
               {{"LastResetTime", hardware_.bmc_started()},
                {"Actions", {{"#Manager.Reset", target(at_.manager + "/Actions/Manager.Reset")}}}});
  }

  void add_system() {
    Json reset = target(at_.system + "/Actions/ComputerSystem.Reset");
    reset["ResetType@Redfish.AllowableValues"] = {
        "On", "ForceOn", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart"};
    Json boot{{"BootSourceOverrideTarget@Redfish.AllowableValues", {"None", "Pxe", "UefiHttp"}}};
    for (const auto& [name, value] : hardware_.settings())
      if (name.starts_with("Boot")) boot[name] = value;
    add_member(
        at_.system, "ComputerSystem",
        {{"Model", hardware_.is_dpu() ? "Emulated BlueField-3" : "Emulated GPU server"},
         {"SerialNumber", serial(hardware_.is_dpu() ? "DPU" : "HOST", fault::serial_changed)},
         {"PowerState", hardware_.is_on() ? "On" : "Off"},
         {"Status", health(true)},
         {"Boot", boot},
         {"Bios", link(at_.system + "/Bios")},
         {"SecureBoot", link(at_.system + "/SecureBoot")},
         {"Links", {{"ManagedBy", links(at_.manager)}, {"Chassis", links(at_.chassis)}}},
         {"Actions", {{"#ComputerSystem.Reset", reset}}}});
    add(at_.system + "/Bios", "Bios", {{"Attributes", Json::object()}});
    const bool is_off = !hardware_.is_dpu() && hardware_.has_fault(fault::secure_boot_off);
    add(at_.system + "/SecureBoot", "SecureBoot",
        {{"SecureBootEnable", hardware_.staged().at("SecureBoot") == "Enabled"},
         {"SecureBootCurrentBoot", is_off ? "Disabled" : hardware_.settings().at("SecureBoot")}});
  }

  void add_chassis() {
    add_member(at_.chassis, "Chassis",
               {{"SerialNumber", serial(hardware_.is_dpu() ? "CARD" : "CASE")},
                {"Status", health(true)},
                {"Thermal", link(at_.chassis + "/Thermal")}});
    Json sensors =
        Json::array({{{"Name", "Inlet"}, {"ReadingCelsius", 24}, {"Status", health(true)}}});
    if (!hardware_.is_dpu() && hardware_.has_fault(fault::sensor_failure))
      sensors.push_back(
          {{"Name", fault::sensor_failure}, {"ReadingCelsius", 110}, {"Status", health(false)}});
    add(at_.chassis + "/Thermal", "Thermal", {{"Temperatures", sensors}});
  }

  void add_drive() {
    all_[at_.chassis]["Drives"] = link(at_.chassis + "/Drives");
    add_member(
        at_.drive, "Drive",
        {{"SerialNumber", serial("NVME", fault::part_changed)},
         {"Status", health(true)},
         {"Actions", {{"#Drive.SecureErase", target(at_.drive + "/Actions/Drive.SecureErase")}}}});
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
    all_[at_.system + "/Bios"].update({{"Attributes", attributes_in(settings)},
                                       {"@Redfish.Settings", {{"SettingsObject", link(pending)}}}});
    add(pending, "Bios", {{"Attributes", attributes_in(hardware_.staged())}});
    all_[at_.system]["Oem"]["Nvidia"] = link(at_.nvidia);
    add(at_.nvidia, "NvidiaComputerSystem",
        {{"Mode", settings.at("Mode")},
         {"HostRshim", settings.at("HostRshim")},
         {"Actions",
          {{"#Mode.Set", target(at_.nvidia + "/Actions/Mode.Set")},
           {"#HostRshim.Set", target(at_.nvidia + "/Actions/HostRshim.Set")}}}});
    all_[at_.manager]["Oem"]["Nvidia"] = link(at_.manager + "/Oem/Nvidia");
    all_[at_.manager]["Oem"]["OpenBmc"]["Certificates"] = link(at_.truststore);
    add_collection(at_.truststore, "Certificate");
    add(at_.manager + "/Oem/Nvidia", "NvidiaManager",
        {{"BmcRShim", {{"BmcRShimEnabled", settings.at("BmcRShim") == "true"}}}});
  }

  const Hardware& hardware_;
  Paths at_;
  Json all_;
};

}  // namespace

Paths::Paths(bool is_dpu)
    : system(fmt::format("{}/Systems/{}", root, is_dpu ? "Bluefield" : "1")),
      manager(fmt::format("{}/Managers/{}", root, is_dpu ? "Bluefield_BMC" : "1")),
      chassis(fmt::format("{}/Chassis/{}", root, is_dpu ? "Card1" : "1")) {}

Json resources_of(const Hardware& hardware, const Json& tasks,
                  const std::map<std::string, std::string>& trusted) {
  return Tree(hardware).build(tasks, trusted);
}

}  // namespace nimbus::lab
