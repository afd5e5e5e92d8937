#include "lab/emulator/boot_order.h"

#include "base/text.h"
#include "lab/blueprint.h"

namespace nimbus::lab {
namespace {

using NicOrder = Vendor::NicOrder;
using Texts = std::vector<std::string>;

constexpr const char* dell_on_board = "NIC.Embedded.1-1-1";
constexpr const char* dell_slot = "NIC.Slot.5-1";

struct BootPaths : Paths {
  using Paths::Paths;

  std::string settings = system + "/Settings";
  std::string bios_settings = system + "/Bios/Settings";
  std::string lenovo_orders = system + "/Oem/Lenovo/BootSettings";
  std::string lenovo_nics = lenovo_orders + "/BootOrder.NetworkBootOrder";
  std::string fixed_order = system + "/Oem/Supermicro/FixedBootOrder";
};

// The on-board NIC's, then the DPU's.
Texts nic_macs(const Hardware& host) {
  return {upper_case(host_mac(host.machine(), 0xb0)), upper_case(host_mac(host.machine(), 0))};
}

Texts nic_entries(const Hardware& host) {
  const Texts macs = nic_macs(host);
  return {"UEFI PXE IPv4 On-board Adapter - " + macs[0],
          "UEFI PXE IPv4 Nvidia Network Adapter - " + macs[1]};
}

Texts in_order(Texts of_nics, const Hardware::Facts& settings) {
  if (settings.at("FirstNic") == "Dpu") std::swap(of_nics[0], of_nics[1]);
  return of_nics;
}

void stage_order(Hardware& host, const Field& given, const Texts& of_nics) {
  const Texts order = given.list<std::string>();
  if (!std::ranges::is_permutation(order, of_nics)) given.refuse("must list each entry once");
  host.stage("FirstNic", order.front() == of_nics[1] ? "Dpu" : "OnBoard");
}

const Texts option_references{"Boot0001", "Boot0002"};

Json boot_in(const Hardware::Facts& settings, const Vendor& vendor) {
  Json boot{{"BootSourceOverrideTarget@Redfish.AllowableValues", {"None", "Pxe", "UefiHttp"}}};
  for (const auto& [name, value] : settings)
    if (name.starts_with("Boot")) boot[name] = value;
  if (vendor.boots_by_settings) boot.erase("BootSourceOverrideMode");
  if (vendor.is("lenovo"))
    boot["BootSourceOverrideEnabled@Redfish.AllowableValues"] = Texts{"Once", "Disabled"};
  if (vendor.nic_order == NicOrder::boot_order)
    boot["BootOrder"] = in_order(option_references, settings);
  return boot;
}

void show_boot_options(const Hardware& host, const BootPaths& at, Resources& resources) {
  resources.all[at.system]["Boot"]["BootOptions"] = link_to(at.system + "/BootOptions");
  for (size_t nic = 0; nic < option_references.size(); ++nic) {
    std::string mac = nic_macs(host)[nic];
    std::erase(mac, ':');
    resources.add_member(
        at.system + "/BootOptions/" + option_references[nic], "BootOption",
        {{"BootOptionReference", option_references[nic]},
         {"DisplayName", "UEFI PXEv4"},
         {"UefiDevicePath", fmt::format("PciRoot(0x{})/MAC({},0x1)/IPv4(0.0.0.0)", nic, mac)}});
  }
}

Json pxe_device_in(const Hardware::Facts& settings) {
  const bool is_set = settings.at("FirstNic") == "Dpu";
  return {{"PxeDev1EnDis", is_set ? "Enabled" : "Disabled"},
          {"PxeDev1Interface", is_set ? dell_slot : dell_on_board}};
}

void show_nics(const Hardware& host, const BootPaths& at, const Texts& ids, Resources& resources) {
  const std::string interfaces = at.system + "/EthernetInterfaces";
  resources.all[at.system]["EthernetInterfaces"] = link_to(interfaces);
  for (size_t nic = 0; const std::string& id : ids)
    resources.add_member(interfaces + "/" + id, "EthernetInterface",
                         {{"MACAddress", nic_macs(host)[nic++]}});
}

void show_pxe_device(const Hardware& host, const BootPaths& at, Resources& resources) {
  show_nics(host, at, {dell_on_board, dell_slot}, resources);
  resources.all[at.system + "/Bios"].update(
      {{"Attributes", pxe_device_in(host.settings())},
       {"@Redfish.Settings", {{"SettingsObject", link_to(at.bios_settings)}}}});
  resources.add(
      at.bios_settings, "Bios",
      {{"Attributes", merge_patch(pxe_device_in(host.settings()), pxe_device_in(host.staged()))}});
}

// With no apply time there is no job, and nothing comes of it.
void stage_pxe_device(Hardware& host, const Field& body) {
  if (host.staged().at("FirstNic") != host.settings().at("FirstNic"))
    body["Attributes"].refuse("cannot be changed while a configuration job is scheduled");
  Json attributes = pxe_device_in(host.settings());
  attributes.update(body["Attributes"].json());
  if (body["@Redfish.SettingsApplyTime"])
    host.stage("FirstNic", attributes == pxe_device_in({{"FirstNic", "Dpu"}}) ? "Dpu" : "OnBoard");
}

void change_boot(Hardware& host, const Field& boot, bool is_a_setting) {
  const Vendor& vendor = host.vendor();
  const Json shown = boot_in(host.settings(), vendor);
  for (const auto& [name, value] : boot.members()) {
    if (!shown.contains(name) || is_a_setting != vendor.boots_by_settings)
      value.refuse("cannot be written here");
    if (name == "BootOrder") {
      if (host.is_in_firmware() && !is_a_setting) value.refuse("UnableToModifyDuringSystemPOST");
      stage_order(host, value, option_references);
      continue;
    }
    const Texts allowed = shown.value(name + "@Redfish.AllowableValues", Texts{value.text()});
    if (std::ranges::count(allowed, value.text()) == 0)
      value.refuse("is not one of the values allowed");
    is_a_setting ? host.stage(name, value.text()) : host.set(name, value.text());
  }
}

}  // namespace

void show_boot_settings(const Hardware& host, Resources& resources) {
  const Vendor& vendor = host.vendor();
  const BootPaths at(vendor);
  Json& system = resources.all[at.system];
  system["Boot"] = boot_in(host.settings(), vendor);
  if (vendor.boots_by_settings || vendor.is("lenovo")) {
    system["@Redfish.Settings"]["SettingsObject"] = link_to(at.settings);
    resources.add(
        at.settings, "ComputerSystem",
        {{"Boot", vendor.boots_by_settings ? boot_in(host.staged(), vendor) : Json::object()}});
  }
  const Texts nics = in_order(nic_entries(host), host.staged());
  switch (vendor.nic_order) {
    case NicOrder::one_nic:
      break;
    case NicOrder::boot_order:
      show_boot_options(host, at, resources);
      break;
    case NicOrder::dell_bios:
      show_pxe_device(host, at, resources);
      break;
    case NicOrder::lenovo_oem:
      show_nics(host, at, {"NIC1"}, resources);  // It lists only the on-board NIC.
      system["Oem"]["Lenovo"]["BootSettings"] = link_to(at.lenovo_orders);
      resources.add_member(at.lenovo_orders + "/BootOrder.BootOrder", "LenovoBootManager",
                           {{"BootOrderNext", Texts{"Network", "Hard Disk"}}});
      resources.add_member(at.lenovo_nics, "LenovoBootManager", {{"BootOrderNext", nics}});
      break;
    case NicOrder::supermicro_oem:
      show_nics(host, at, {"1", "2"}, resources);
      system["Oem"]["Supermicro"]["FixedBootOrder"] = link_to(at.fixed_order);
      resources.add(at.fixed_order, "SmcFixedBootOrder",
                    {{"FixedBootOrder", Texts{"UEFI Network:" + nics.front(), "UEFI Hard Disk"}},
                     {"UEFINetwork", nics}});
      break;
  }
}

bool change_boot_settings(Hardware& host, const std::string& path, const Field& body) {
  const BootPaths at(host.vendor());
  if (path == at.system || path == at.settings)
    change_boot(host, body["Boot"], path == at.settings);
  else if (path == at.bios_settings)
    stage_pxe_device(host, body);
  else if (path == at.lenovo_nics)
    stage_order(host, body["BootOrderNext"], nic_entries(host));
  else if (path == at.fixed_order)
    stage_order(host, body["UEFINetwork"], nic_entries(host));
  else
    return false;
  return true;
}

}  // namespace nimbus::lab
