// What the agent finds in a host, and how it erases each kind of drive.
#include "agent/parts.h"
#include "agent/rdma_ports.h"
#include "fake_host.h"
#include "literals.h"

namespace nimbus::agent {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Pair;
using testing::ThrowsMessage;

struct HostAgent : testing::Test, FakeHost {
  std::map<std::string, std::string> outputs;  // By a command's first argument.
  bool drive_obeys = true;
  std::vector<std::string> commands;

  std::string erase_the_drive() {
    const Drive drive = find_drives(root.path()).at(0);
    return erase(drive, [&](const Command& command) {
      if (command[0] == "shred") return run_checked(command);
      if (outputs.contains(command[1])) return outputs.at(command[1]);
      commands.push_back(join(command, " "));
      for (const Path& device : drive.devices)
        if (drive_obeys) write_file(device, std::string(std::filesystem::file_size(device), '\0'));
      return ""s;
    });
  }

  void add_nvme(const std::string& name = "nvme0n1") const {
    add_drive(name, "pci/nvme0",
              {{"address", "0000:01:00.0\n"}, {"serial", "S1  \n"}, {"model", "PM9A3\n"}});
  }

  void add_sata() const {
    add_drive("sda", "0000:00:17.0/host3/3:0:1:0",
              {{"vendor", "ATA     \n"}, {"vpd_pg80", "\0\x80\0\4  W1"s}});
  }
};

TEST_F(HostAgent, FindsEachKindOfPartAndNoEmptySlotOrVirtualDevice) {
  const auto structure = [](char type, const std::map<size_t, char>& fields,
                            const std::string& strings) {
    std::string bytes = std::string{type, 0x28} + std::string(0x26, '\0');
    for (const auto& [offset, value] : fields) bytes[offset] = value;
    return bytes + strings + "\0\0"s;
  };
  put("sys/firmware/dmi/tables/DMI",
      structure(4, {{4, 1}, {0x10, 2}, {0x18, 0x41}}, "P0\0Xeon"s) + structure(4, {{4, 1}}, "P1") +
          structure(17, {{0x0c, '\xff'}, {0x0d, 0x7f}, {0x10, 1}, {0x18, 2}, {0x1e, 1}},
                    "A1\0D7"s) +
          structure(17, {{0x10, 1}}, "A2") + structure(127, {}, ""));
  const auto add_card = [&](const std::string& address, const char* kind,
                            const std::string& space) {
    for (const auto& [name, value] : {std::pair("class"s, std::string(kind)),
                                      {"vendor", "0x10de"},
                                      {"device", "0x2330"},
                                      {"config", space}})
      put(fmt::format("sys/bus/pci/devices/{}/{}", address, name), value);
  };
  add_card("0000:18:00.0", "0x030200", std::string(256, '\0') + "\3\0\1\0\x2a\0\0\0\0\0\0\0"s);
  add_card("0000:19:00.0", "0x020700", "");
  add_card("0000:19:00.2", "0x020700", "");
  put("sys/bus/pci/devices/0000:19:00.2/physfn", "");
  put("sys/class/infiniband/mlx5_0/ports/1/link_layer", "InfiniBand\n");
  put("sys/class/infiniband/mlx5_0/ports/1/gids/0", "fe80:0000:0000:0000:b83f:d203:0090:97c4\n");
  put("sys/block/loop0/size", "8");
  add_nvme();
  add_nvme("nvme0n2");
  add_sata();
  EXPECT_THAT(
      find_parts(root.path()),
      ElementsAre(Pair("CPU P0", "Xeon"), Pair("DIMM A1", "65536 MiB D7"),
                  Pair("GPU 0", "10de:2330 000000000000002a"),
                  Pair("InfiniBand port 0xb83fd203009097c4", ""), Pair("NIC 0", "10de:2330"),
                  Pair("drive S1", "PM9A3 131072 bytes"), Pair("drive W1", "65536 bytes")));
  EXPECT_EQ(find_drives(root.path()).at(0).place, "0000:00:17.0:0:1:0");
}

TEST_F(HostAgent, TellsRocePortsFromInfinibandOnesAndSkipsVirtualFunctions) {
  for (const auto& [adapter, layer, address] :
       {std::tuple("mlx5_0", "InfiniBand",
                   "00:00:10:87:fe:80:00:00:00:00:00:00:b8:3f:d2:03:00:90:97:c4"),
        {"mlx5_1", "Ethernet", "b8:3f:d2:90:97:c5"},
        {"mlx5_2", "Ethernet", "b8:3f:d2:90:97:c6"}}) {
    const std::string path = "sys/class/infiniband/"s + adapter;
    put(path + "/ports/1/link_layer", layer);
    put(path + "/ports/1/gids/0", "fe80:0000:0000:0000:b83f:d203:0090:97c4\n");
    put(path + "/device/net/if0/address", address);
  }
  put("sys/class/infiniband/mlx5_2/device/physfn", "");
  EXPECT_THAT(find_infiniband_ports(root.path()),
              ElementsAre(Pair("mlx5_0/1", api::Guid{0xb83fd203009097c4})));
  EXPECT_THAT(find_roce_ports(root.path()), ElementsAre("b8:3f:d2:90:97:c5"_mac));
}

TEST_F(HostAgent, SanitizesAnNvmeDriveThatCanAndOtherwiseFormatsEachNamespace) {
  add_nvme();
  add_nvme("nvme0n2");
  outputs = {{"id-ctrl", R"({"sanicap": 3, "oacs": 2})"}, {"sanitize-log", "\xff\xff\1\1"}};
  EXPECT_EQ(erase_the_drive(), "NVMeSanitize");
  outputs["id-ctrl"] = R"({"sanicap": 0, "oacs": 2})";
  EXPECT_EQ(erase_the_drive(), "NVMeFormat");
  EXPECT_THAT(commands,
              ElementsAre(EndsWith("nvme0n1 --sanact=2"), EndsWith("nvme0n1 --ses=1 --force"),
                          EndsWith("nvme0n2 --ses=1 --force")));
}

TEST_F(HostAgent, BelievesNeitherADriveThatSaysItFailedNorOneThatDidNothing) {
  add_nvme();
  outputs = {{"id-ctrl", R"({"sanicap": 1})"}, {"sanitize-log", "\xff\xff\3\0"s}};
  EXPECT_THAT([&] { erase_the_drive(); }, ThrowsMessage<Failure>(HasSubstr("sanitize failed")));
  outputs["sanitize-log"] = "\xff\xff\1\0"s;
  drive_obeys = false;
  EXPECT_THAT([&] { erase_the_drive(); }, ThrowsMessage<Failure>(HasSubstr("still has its data")));
}

TEST_F(HostAgent, OverwritesAnAtaDriveOnlyIfItsSecurityIsFrozen) {
  add_sata();
  outputs["-I"] =
      "Security: \n\t\tsupported\n\tnot\tenabled\n\t\tfrozen\n\t\tsupported: enhanced erase\n";
  EXPECT_EQ(erase_the_drive(), "Overwrite");
  EXPECT_TRUE(is_blank("sda"));
  outputs["-I"] =
      "Security: \n\t\tsupported\n\tnot\tenabled\n\tnot\tfrozen\n\t\tsupported: enhanced erase\n";
  EXPECT_EQ(erase_the_drive(), "ATASecureErase");
  EXPECT_THAT(commands, ElementsAre(HasSubstr("--security-set-pass"),
                                    HasSubstr("--security-erase-enhanced")));
}

}  // namespace
}  // namespace nimbus::agent
