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

Hardware::Facts factory_settings(bool is_dpu) {
  if (!is_dpu)
    return {{"SecureBoot", "Disabled"},
            {"BootSourceOverrideTarget", "None"},
            {"BootSourceOverrideEnabled", "Disabled"},
            {"BootSourceOverrideMode", "UEFI"}};
  return {{"SecureBoot", "Disabled"}, {"Mode", "DpuMode"},
          {"HostRshim", "Enabled"},   {"BmcRShim", "false"},
          {"EmmcWipe", "false"},      {"NvmeWipe", "false"},
          {"EnableSMMU", "false"},    {"HostPrivilegeLevel", "Privileged"}};
}

}  // namespace

Hardware::Hardware(const std::string& kind, int machine)
    : is_dpu_(kind == "dpu"),
      machine_(machine),
      box_(fmt::format("{}-{}", kind, machine)),
      state_path_(fmt::format("/run/{}.json", box_)) {
  if (file_exists(state_path_)) {
    for (const auto& [group, facts] : Field::parse_json(read_file(state_path_)).members())
      state_[group] = facts.texts();
    return;
  }
  state_["bmc"] = {{"power", is_dpu_ ? "On" : "Off"},
                   {"started", micro_timestamp(WallClock::now())}};
  state_["settings"] = state_["staged"] = factory_settings(is_dpu_);
  for (const FactoryFirmware& one : factory_firmware)
    if (one.kind == kind) state_["firmware"][one.component] = one.version;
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

void Hardware::switch_box(const char* action) const {
  const Field reply = Field::parse_json(
      call_unix(power_socket, serialise({{"action", action}, {"target", box_}}), 60s));
  if (reply["error"]) throw Failure(reply["error"].text());
}

void Hardware::empty_drive() const {
  for (const auto& entry : std::filesystem::directory_iterator(drive_path(box_)))
    remove_tree(entry.path());
}

void Hardware::activate(bool bmc_firmware) {
  std::erase_if(state_["flashed"], [&](const auto& item) {
    if (is_bmc_firmware(item.first) != bmc_firmware) return false;
    state_["firmware"][item.first] = item.second;
    return true;
  });
}

void Hardware::power_on() {
  log::info("power on");
  activate(false);
  Facts& settings = state_["settings"] = staged();
  if (is_dpu_ && settings["EmmcWipe"] == "true") {
    log::info("wipe");
    empty_drive();
    state_["firmware"]["DPU_OS"] = "none";
    for (const char* once : {"EmmcWipe", "NvmeWipe"}) set(once, "false");
  }
  // A host has no system on its drive, and a DPU in NIC mode runs none.
  const bool boots = is_dpu_ ? firmware().at("DPU_OS") != "none" && settings["Mode"] == "DpuMode"
                             : settings["BootSourceOverrideEnabled"] != "Disabled" &&
                                   settings["BootSourceOverrideTarget"] != "None" &&
                                   !has_fault(fault::no_boot);
  if (!is_dpu_ && settings["BootSourceOverrideEnabled"] == "Once")
    set("BootSourceOverrideEnabled", "Disabled");
  if (const std::string flag = firmware_path(box_) + secure_boot_flag; !is_dpu_)
    settings["SecureBoot"] == "Enabled" ? write_file(flag, "") : remove_tree(flag);
  if (boots) switch_box("power-on");
  state_["bmc"]["power"] = "On";
  save();
}

void Hardware::power_off() {
  log::info("power off");
  switch_box("power-off");
  state_["bmc"]["power"] = "Off";
  save();
}

void Hardware::restart_bmc() {
  log::info("restart the BMC");
  activate(true);
  state_["bmc"]["started"] = micro_timestamp(WallClock::now());
  save();
}

// As BlueField's installer does, it runs the config's hook with the new system at /mnt.
void Hardware::install_bundle(const std::string& version, const std::string& config) {
  switch_box("power-off");
  empty_drive();
  run_checked({"unshare", "--mount", "sh", "-ec", R"(mount --bind "$0" /mnt; . /dev/stdin)",
               drive_path(box_)},
              "bfb_modify_os() { :; }\n" + config + "\nbfb_modify_os\n");
  state_["firmware"]["DPU_OS"] = version;
  power_on();
}

void Hardware::flash(const std::string& image) {
  const auto lines = split(image, '\n');
  if (lines.size() < 4 || lines[0] != firmware_magic || !firmware().contains(lines[1]))
    fail("The image is not for this device.");
  const std::string& component = lines[1];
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
