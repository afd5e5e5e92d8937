#include "agent/drives.h"

#include "base/error.h"

namespace nimbus::agent {
namespace {

constexpr uint64_t sector_size = 512;  // Sysfs counts in these, whatever the drive's own are.

// NVMe, virtio and SCSI each keep it somewhere else. SATA drives appear as SCSI ones.
std::string serial_of(const Path& block) {
  if (const Path page = block / "device/vpd_pg80"; file_exists(page))
    return excerpt(read_file(page).substr(4), 100);
  return attribute(block / "device/serial") + attribute(block / "serial");
}

// The kernel numbers its own objects, such as nvme0 and host3, in the order in which it finds them.
std::string place_of(const Path& block) {
  Path device = std::filesystem::canonical(block / "device");
  for (const Path& child : entries_of(device))  // An NVMe subsystem links to its controllers.
    if (file_exists(child / "transport") && file_exists(child / "cntlid"))
      device = std::filesystem::canonical(child);
  if (file_exists(device / "address")) return attribute(device / "address");
  std::string controller;
  for (const Path& step : device)
    if (step.native().starts_with("000") && step.has_extension()) controller = step;
  const std::string name = device.filename();
  const size_t after_host = name.find(':');
  return after_host == std::string::npos ? controller : controller + name.substr(after_host);
}

Drive::Kind kind_of(const Path& block) {
  if (block.filename().native().starts_with("nvme")) return Drive::Kind::nvme;
  return attribute(block / "device/vendor") == "ATA" ? Drive::Kind::ata : Drive::Kind::other;
}

// A BMC's virtual media are empty or read-only. A loop device has no hardware.
bool can_hold_data(const Path& block) {
  const bool is_a_medium = attribute(block / "removable") == "1" &&
                           (attribute(block / "size") == "0" || attribute(block / "ro") == "1" ||
                            block.filename().native().starts_with("sr"));
  return file_exists(block / "device") && attribute(block / "hidden") != "1" && !is_a_medium;
}

}  // namespace

std::vector<Drive> find_drives(const Path& root) {
  std::map<std::string, Drive> by_place;
  for (const Path& block : entries_of(root / "sys/block")) {
    if (!can_hold_data(block)) continue;
    const Drive found{kind_of(block), place_of(block), attribute(block / "device/model"),
                      serial_of(block)};
    Drive& drive = by_place.try_emplace(found.place, found).first->second;
    if (drive.serial != found.serial) fail("two drives are at '{}'", found.place);
    drive.bytes += sector_size * parse_number<uint64_t>(attribute(block / "size")).value_or(0);
    drive.devices.push_back(root / "dev" / block.filename());
  }
  std::vector<Drive> drives;
  for (auto& [place, drive] : by_place) drives.push_back(std::move(drive));
  return drives;
}

}  // namespace nimbus::agent
