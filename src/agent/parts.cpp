#include "agent/parts.h"

#include "agent/drives.h"
#include "agent/rdma_ports.h"
#include "attestation/little_endian.h"

namespace nimbus::agent {
namespace {

using attestation::LittleEndian;
using Parts = std::map<std::string, std::string>;

// A structure of SMBIOS (DSP0134): fields at fixed offsets, and then the strings that they number.
struct Structure {
  static constexpr uint8_t processor = 4;
  static constexpr uint8_t memory_device = 17;

  std::string_view fields;
  std::vector<std::string> strings;

  // Zero if it is of a version that lacks the field.
  template <class Number>
  Number at(size_t offset) const {
    if (offset + sizeof(Number) > fields.size()) return 0;
    return LittleEndian(fields, "SMBIOS").skip(offset).read<Number>();
  }

  std::string text(size_t offset) const {
    const size_t nth = at<uint8_t>(offset);
    return nth == 0 || nth > strings.size() ? "" : excerpt(strings[nth - 1], 80);
  }

  uint32_t mebibytes_of_memory() const {
    constexpr uint16_t see_extended_size = 0x7fff;
    return at<uint16_t>(0x0c) == see_extended_size ? at<uint32_t>(0x1c) : at<uint16_t>(0x0c);
  }
};

std::string slot_name(const char* kind, const std::string& label) {
  return label.starts_with(kind) ? label : fmt::format("{} {}", kind, label);
}

// Firmware may give two slots one name.
void add(Parts& parts, const std::string& name, std::vector<std::string> words) {
  std::erase(words, "");
  std::string unique = name;
  for (int nth = 2; parts.contains(unique); ++nth) unique = fmt::format("{} ({})", name, nth);
  parts[unique] = join(words, " ");
}

void add_cpus_and_dimms(std::string_view table, Parts& parts) {
  constexpr uint8_t socket_is_populated = 0x40;
  while (table.size() > 1) {
    const size_t length = static_cast<uint8_t>(table[1]);
    const size_t end = table.find(std::string_view("\0\0", 2), length);
    if (end == std::string_view::npos) fail("the firmware's SMBIOS table is cut short");
    const Structure one{table.substr(0, length), split(table.substr(length, end - length), '\0')};
    table.remove_prefix(end + 2);
    const auto type = one.at<uint8_t>(0);
    if (type == Structure::processor && (one.at<uint8_t>(0x18) & socket_is_populated) != 0)
      add(parts, slot_name("CPU", one.text(0x04)), {one.text(0x10), one.text(0x20)});
    if (type == Structure::memory_device && one.mebibytes_of_memory() != 0)
      add(parts, slot_name("DIMM", one.text(0x10)),
          {fmt::format("{} MiB", one.mebibytes_of_memory()), one.text(0x1a), one.text(0x18)});
  }
}

// From its extended capabilities (PCI Express Base Specification, §7.9.3). Many devices have none.
std::string pci_serial_of(const Path& device) {
  constexpr uint16_t device_serial_number = 3;
  const std::string space = read_file(device / "config");
  std::set<size_t> seen;
  for (size_t at = 0x100; at >= 0x100 && at + 12 <= space.size() && seen.insert(at).second;) {
    LittleEndian capability = LittleEndian(space, "a PCI device's configuration").skip(at);
    const auto header = capability.read<uint32_t>();
    if ((header & 0xffff) == device_serial_number)
      return fmt::format("{:016x}", capability.read<uint64_t>());
    at = header >> 20;
  }
  return {};
}

// They are numbered in the order of their addresses, which themselves may move.
void add_gpus_and_nics(const Path& devices, Parts& parts) {
  const Parts kinds{{"0x02", "NIC"}, {"0x03", "GPU"}, {"0x12", "GPU"}};  // By PCI class.
  std::map<std::string, int> counts;
  for (const Path& device : entries_of(devices)) {
    const std::string kind = value_in(kinds, attribute(device / "class").substr(0, 4));
    const bool is_virtual = file_exists(device / "physfn");
    if (kind.empty() || is_virtual) continue;
    add(parts, fmt::format("{} {}", kind, counts[kind]++),
        {attribute(device / "vendor").substr(2) + ":" + attribute(device / "device").substr(2),
         pci_serial_of(device)});
  }
}

void add_infiniband_ports(const Path& root, Parts& parts) {
  for (const auto& [name, guid] : find_infiniband_ports(root))
    add(parts, "InfiniBand port " + guid.text(),
        {attribute(root / "sys/class/infiniband" / split(name, '/').front() / "board_id")});
}

}  // namespace

Parts find_parts(const Path& root) {
  Parts parts;
  add_cpus_and_dimms(read_file(root / "sys/firmware/dmi/tables/DMI"), parts);
  add_gpus_and_nics(root / "sys/bus/pci/devices", parts);
  add_infiniband_ports(root, parts);
  // By its size, we notice a namespace or a protected area that has been hidden from us.
  for (const Drive& drive : find_drives(root))
    add(parts, "drive " + drive.serial, {drive.model, fmt::format("{} bytes", drive.bytes)});
  return parts;
}

}  // namespace nimbus::agent
