#include "lab/emulator/hardware.h"

#include <filesystem>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "base/unix_socket.h"
#include "lab/catalogue.h"

namespace nimbus::lab {
namespace {

// What NVIDIA's installer leaves of the system, and of the NIC's firmware unless it is told not to.
constexpr const char* installer = R"(mount --bind "$0" /mnt
mkdir -p /mnt/etc/systemd/system
echo 'root:$6$published:19000:0:99999:7:::' >/mnt/etc/shadow
bfb_modify_os() { :; }
. /dev/stdin
bfb_modify_os
printf %s "${WITH_NIC_FW_UPDATE:-yes}")";
constexpr const char* nic_firmware_of_bundle = "0.9";

void switch_box(const char* action, const std::string& box) {
  const Field reply = Field::parse_json(
      call_unix(power_socket, serialise({{"action", action}, {"target", box}}), 60s));
  if (reply["error"]) throw Failure(reply["error"].text());
}

Hardware::Facts factory_settings(const Vendor& vendor) {
  if (!vendor.is("bluefield"))
    return {{"SecureBoot", "Disabled"},
            {"Keys", vendor.keys == Vendor::Keys::enrolled ? "db KEK PK" : ""},
            {"FirstNic", vendor.nic_order == Vendor::NicOrder::one_nic ? "Dpu" : "OnBoard"},
            {"BootSourceOverrideTarget", "None"},
            {"BootSourceOverrideEnabled", "Disabled"},
            {"BootSourceOverrideMode", "UEFI"}};
  return {{"SecureBoot", "Disabled"}, {"Mode", "DpuMode"},
          {"HostRshim", "Enabled"},   {"BmcRShim", "false"},
          {"EmmcWipe", "false"},      {"NvmeWipe", "false"},
          {"EnableSMMU", "false"},    {"HostPrivilegeLevel", "Privileged"}};
}

}  // namespace

Hardware::Hardware(const Vendor& vendor, int machine)
    : vendor_(vendor),
      is_dpu_(vendor.is("bluefield")),
      machine_(machine),
      box_(fmt::format("{}-{}", is_dpu_ ? "dpu" : "host", machine)),
      state_path_(fmt::format("/run/{}.json", box_)) {
  if (file_exists(state_path_)) {
    for (const auto& [group, facts] : Field::parse_json(read_file(state_path_)).members())
      state_[group] = facts.texts();
    return;
  }
  state_["bmc"] = {{"power", "Off"}, {"started", micro_timestamp(WallClock::now())}};
  state_["settings"] = state_["staged"] = factory_settings(vendor);
  state_["firmware"] = factory_firmware(vendor);
}

void Hardware::save() const { replace_file(state_path_, serialise(state_)); }

bool Hardware::has_fault(const std::string& fault) const {
  return file_exists(fault_path(fmt::format("machine-{}", machine_), fault));
}

void Hardware::stage(const std::string& setting, const std::string& value) {
  state_["staged"][setting] = value;
  save();
}

void Hardware::set(const std::string& setting, const std::string& value) {
  state_["settings"][setting] = value;
  stage(setting, value);
}

void Hardware::empty_drive() const {
  for (const auto& entry : std::filesystem::directory_iterator(drive_path(box_)))
    remove_tree(entry.path());
}

void Hardware::activate(bool bmc_firmware) {
  std::erase_if(state_["flashed"], [&](const auto& item) {
    if ((item.first == vendor_.bmc_firmware) != bmc_firmware) return false;
    state_["firmware"][item.first] = item.second;
    return true;
  });
}

// A host has no system on its drive, and its on-board NIC leads nowhere. A DPU in NIC mode runs
// none.
bool Hardware::can_boot() const {
  const Facts& now = settings();
  if (is_dpu_) return firmware().at("DPU_OS") != "none" && now.at("Mode") == "DpuMode";
  const bool is_overridden = now.at("BootSourceOverrideEnabled") != "Disabled" &&
                             now.at("BootSourceOverrideTarget") != "None";
  return now.at("FirstNic") == "Dpu" && !has_fault(fault::no_boot) &&
         (is_overridden || vendor_.nic_order != Vendor::NicOrder::one_nic);
}

bool Hardware::has_keys() const { return is_dpu_ || settings().at("Keys").ends_with("PK"); }

// A DPU changes its mode only at a loss of power, and only if it has restarted twice before that.
void Hardware::apply_settings(bool is_cold) {
  const std::string mode = value_in(settings(), "Mode");
  Facts& settings = state_["settings"] = staged();
  if (!is_dpu_) return;
  std::string& restarts = state_["bmc"]["restartsForMode"];
  if (settings["Mode"] == mode || (is_cold && restarts.size() >= 2)) {
    restarts.clear();
  } else {
    settings["Mode"] = mode;
    if (!is_cold) restarts += '|';
  }
  if (settings["EmmcWipe"] != "true") return;
  log::info("wipe");
  empty_drive();
  state_["firmware"]["DPU_OS"] = "none";
  for (const char* once : {"EmmcWipe", "NvmeWipe"}) set(once, "false");
}

// From cold, a host's firmware has given up on the network before its DPU is there to answer.
void Hardware::start(bool is_cold) {
  activate(false);
  apply_settings(is_cold);
  const bool boots = can_boot() && (is_dpu_ || !is_cold);
  const std::string of_host = firmware_path(fmt::format("host-{}", machine_));
  replace_file(of_host + running_firmware + (is_dpu_ ? ".dpu" : ".host"),
               firmware().at(is_dpu_ ? "DPU_NIC" : vendor_.bios));
  if (!is_dpu_) {
    if (settings().at("BootSourceOverrideEnabled") == "Once")
      set("BootSourceOverrideEnabled", "Disabled");
    const std::string flag = of_host + secure_boot_flag;
    settings().at("SecureBoot") == "Enabled" && has_keys() ? write_file(flag, "")
                                                           : remove_tree(flag);
  }
  if (boots) switch_box("power-on", box_);
  state_["bmc"]["power"] = "On";
  state_["bmc"]["booted"] = boots ? "true" : "false";
  state_["bmc"]["lastStart"] = micro_timestamp(WallClock::now());
  save();
}

void Hardware::power_on() {
  log::info("power on");
  state_["bmc"]["poweredSince"] = micro_timestamp(WallClock::now());
  start(true);
}

void Hardware::power_off() {
  log::info("power off");
  state_["bmc"]["power"] = "Off";
  state_["bmc"]["poweredSince"] = "";
  save();
  for (const std::string& box : {fmt::format("dpu-{}", machine_), box_})
    switch_box("power-off", box);
}

void Hardware::follow_host_power() {
  const std::string path = fmt::format("/run/host-{}.json", machine_);
  const std::string since =
      file_exists(path) ? Field::parse_json(read_file(path))["bmc"]["poweredSince"].text_or_empty()
                        : "";
  if (std::exchange(state_["bmc"]["poweredSince"], since) == since) return;
  switch_box("power-off", box_);
  if (is_on()) log::info("power off");
  state_["bmc"]["power"] = "Off";
  save();
  if (since.empty()) return;
  log::info("power on");
  start(true);
}

void Hardware::restart() {
  log::info("restart");
  switch_box("power-off", box_);
  start(false);
}

void Hardware::restart_bmc() {
  log::info("restart the BMC");
  activate(true);
  state_["bmc"]["started"] = micro_timestamp(WallClock::now());
  save();
}

// As BlueField's installer does, it runs the config's hook with the new system at /mnt.
void Hardware::install_bundle(const std::string& version, const std::string& config) {
  switch_box("power-off", box_);
  empty_drive();
  if (run_checked({"unshare", "--mount", "sh", "-ec", installer, drive_path(box_)}, config) ==
      "yes")
    state_["flashed"]["DPU_NIC"] = nic_firmware_of_bundle;
  state_["firmware"]["DPU_OS"] = version;
  restart();
}

void Hardware::flash(const std::string& image) {
  const auto lines = split(image, '\n');
  if (lines.size() < 4 || lines[0] != firmware_magic || !firmware().contains(lines[1]))
    fail("The image is not for this device.");
  const std::string& component = lines[1];
  if (value_in(settings(), "FWRollback") == R"("Disabled")" && lines[2] < firmware().at(component))
    fail("Firmware rollback is disabled.");
  if (is_dpu_ && !is_on()) fail("The DPU has no power.");
  log::info("flash {} {}", component, lines[2]);
  if (has_fault(fault::flash_fails)) fail("Writing {} failed.", component);
  const std::string version = has_fault(fault::flash_ignored) ? firmware().at(component) : lines[2];
  if (component == "DPU_OS")
    return install_bundle(version, image.substr(firmware_image(component, lines[2]).size()));
  state_["flashed"][component] = version;
  save();
}

void Hardware::erase_drive() {
  log::info("erase");
  if (has_fault(fault::erase_fails)) fail("The drive refused to be sanitized.");
  empty_drive();
}

}  // namespace nimbus::lab
