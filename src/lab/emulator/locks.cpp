#include "lab/emulator/locks.h"

namespace nimbus::lab {
namespace {

struct Setting {
  std::string path;
  std::string pointer;
  Json from_factory;
  bool is_the_mode = false;

  std::string name() const { return split(pointer, '/').back(); }
  Json value_in(const Hardware& host) const {
    return host.settings().contains(name()) ? Json::parse(host.settings().at(name()))
                                            : from_factory;
  }
  bool is_in(const std::string& at, const Field& body) const {
    return at == path && body.json().contains(Json::json_pointer(pointer));
  }
};

std::string host_interface_path(const Vendor& vendor) {
  return Paths(vendor).manager +
         (vendor.boots_by_settings ? "/HostInterfaces/hostusb0" : "/HostInterfaces/1");
}

// The recorded iLO has no switch for KCS.
std::vector<Setting> settings_of(const Vendor& vendor) {
  const Paths at(vendor);
  const Setting host_interface{host_interface_path(vendor), "/InterfaceEnabled", true};
  const std::string idrac = at.manager + "/Oem/Dell/DellAttributes/iDRAC.Embedded.1";
  if (vendor.is("dell"))
    return {{idrac, "/Attributes/OS-BMC.1.AdminState", "Enabled"},
            {idrac, "/Attributes/Racadm.1.Enable", "Enabled"},
            {idrac, "/Attributes/Lockdown.1.SystemLockdown", "Disabled", true}};
  if (vendor.is("hpe"))
    return {{at.manager, "/Oem/Hpe/VirtualNICEnabled", true},
            {at.system + "/Bios/settings", "/Attributes/UsbBoot", "Enabled"}};
  if (vendor.is("lenovo"))
    return {{at.manager, "/Oem/Lenovo/KCSEnabled", true},
            {at.manager + "/EthernetInterfaces/ToHost", "/InterfaceEnabled", true},
            {at.manager + "/Oem/Lenovo/Security", "/Configurator/FWRollback", "Enabled"}};
  if (vendor.is("supermicro"))
    return {host_interface,
            {at.manager + "/Oem/Supermicro/KCSInterface", "/Privilege", "Administrator"},
            {at.manager + "/Oem/Supermicro/SysLockdown", "/SysLockdownEnabled", false, true}};
  if (vendor.boots_by_settings)
    return {host_interface,
            {fmt::format("{}/Chassis/ERoT_BMC_0", Paths::root),
             "/Oem/Nvidia/InbandUpdatePolicyEnabled", true}};
  return {host_interface};
}

void link_up(const Vendor& vendor, const std::string& path, Resources& resources) {
  const Paths at(vendor);
  Json& manager = resources.all[at.manager];
  const bool is_a_host_interface = path == host_interface_path(vendor);
  if (is_a_host_interface) manager["HostInterfaces"] = link_to(at.manager + "/HostInterfaces");
  if (is_a_host_interface || path.find("/Chassis/") != std::string::npos)
    resources.add_member(path, is_a_host_interface ? "HostInterface" : "Chassis", Json::object());
  else
    resources.add(path, "Resource", Json::object());
  if (vendor.is("dell"))
    manager["Links"]["Oem"]["Dell"]["DellAttributes"] = Json::array({link_to(path)});
  if (vendor.is("hpe"))
    resources.all[at.system + "/Bios"]["@Redfish.Settings"]["SettingsObject"] = link_to(path);
  if (path.starts_with(fmt::format("{}/Oem/{}/", at.manager, vendor.in_root)) && !vendor.is("dell"))
    manager["Oem"][vendor.in_root][split(path, '/').back()] = link_to(path);
}

}  // namespace

void show_locks(const Hardware& host, Resources& resources) {
  for (const Setting& setting : settings_of(host.vendor())) {
    if (!resources.all.contains(setting.path)) link_up(host.vendor(), setting.path, resources);
    resources.all[setting.path][Json::json_pointer(setting.pointer)] = setting.value_in(host);
  }
}

bool change_lock(Hardware& host, const std::string& path, const Field& body) {
  for (const Setting& setting : settings_of(host.vendor())) {
    if (!setting.is_in(path, body)) continue;
    const Json& value = body.json().at(Json::json_pointer(setting.pointer));
    if (value.type() != setting.from_factory.type()) body.refuse("has a value of the wrong type");
    host.set(setting.name(), serialise(value));
    return true;
  }
  return false;
}

bool is_in_lockdown_mode(const Hardware& host) {
  return std::ranges::any_of(settings_of(host.vendor()), [&](const Setting& setting) {
    return setting.is_the_mode && setting.value_in(host) != setting.from_factory;
  });
}

bool ends_lockdown_mode(const Hardware& host, const std::string& path, const Field& body) {
  return std::ranges::any_of(settings_of(host.vendor()), [&](const Setting& setting) {
    return setting.is_the_mode && setting.is_in(path, body);
  });
}

}  // namespace nimbus::lab
