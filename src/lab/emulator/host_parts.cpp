#include "lab/emulator/host_parts.h"

#include "base/files.h"
#include "base/text.h"
#include "lab/catalogue.h"
#include "lab/infiniband.h"

namespace nimbus::lab {
namespace {

// A structure of SMBIOS, whose other fields are zero.
std::string smbios_structure(char type, const std::map<size_t, char>& fields,
                             const std::vector<std::string>& strings) {
  constexpr char length = 0x28;
  std::string bytes(length, '\0');
  bytes[0] = type;
  bytes[1] = length;
  for (const auto& [offset, value] : fields) bytes.at(offset) = value;
  return bytes + join(strings, std::string(1, '\0')) + std::string(2, '\0');
}

}  // namespace

void show_parts(int machine) {
  const char revision =
      file_exists(fmt::format("{}/{}", faults_in_host, fault::part_changed)) ? 'B' : 'A';
  std::map<std::string, std::string> files{
      {"sys/firmware/dmi/tables/DMI",
       smbios_structure(4, {{0x04, 1}, {0x10, 2}, {0x18, 0x41}}, {"0", "Emulated CPU"}) +
           smbios_structure(17, {{0x0d, 4}, {0x10, 1}, {0x18, 2}},
                            {"A1", fmt::format("DIMM{:04}", machine)})},
      {"sys/bus/pci/devices/0000:01:00.0/class", "0x020000\n"},
      {"sys/bus/pci/devices/0000:01:00.0/vendor", "0x15b3\n"},
      {"sys/bus/pci/devices/0000:01:00.0/device", "0xa2dc\n"},
      {"sys/bus/pci/devices/0000:01:00.0/config", ""},
      {"sys/bus/pci/devices/0000:02:00.0/class", "0x030200\n"},
      {"sys/bus/pci/devices/0000:02:00.0/vendor", "0x10de\n"},
      {"sys/bus/pci/devices/0000:02:00.0/device", "0x2330\n"},
      {"sys/bus/pci/devices/0000:02:00.0/config", ""},
      {"sys/block/nvme0n1/size", "2048\n"},
      {"sys/block/nvme0n1/device/address", "0000:03:00.0\n"},
      {"sys/block/nvme0n1/device/model", "Emulated NVMe\n"},
      {"sys/block/nvme0n1/device/serial", fmt::format("NVME{:04}{}\n", machine, revision)},
      {"dev/nvme0n1", std::string(size_t{1} << 20, '\0')}};
  for (int port = 0; port < infiniband_ports_per_host; ++port) {
    const std::string adapter = fmt::format("sys/class/infiniband/mlx5_{}/", port);
    std::string gid = "fe80:0000:0000:0000";
    for (const int shift : {48, 32, 16, 0})
      gid += fmt::format(":{:04x}", uint16_t(port_guid(machine, port).value >> shift));
    files.insert({{adapter + "board_id", "Emulated\n"},
                  {adapter + "ports/1/link_layer", "InfiniBand\n"},
                  {adapter + "ports/1/gids/0", gid + "\n"}});
  }
  for (const auto& [name, content] : files) {
    const std::string path = fmt::format("{}/{}", hardware_in_host, name);
    make_directories(directory_of(path));
    write_file(path, content);
  }
}

}  // namespace nimbus::lab
