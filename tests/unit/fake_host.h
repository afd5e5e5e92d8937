// A host's /sys and /dev, as files.
#pragma once

#include "agent/tasks.h"

namespace nimbus::agent {

struct FakeHost {
  const TemporaryDirectory root;

  FakeHost() { put("sys/firmware/dmi/tables/DMI", ""); }

  void put(const std::string& name, const std::string& content) const {
    make_directories(directory_of(root / name));
    write_file(root / name, content);
  }

  // It is full of a tenant's data.
  void add_drive(const std::string& name, const std::string& device,
                 const std::map<std::string, std::string>& attributes) const {
    put("dev/" + name, std::string(size_t{64} << 10, 't'));
    put(fmt::format("sys/block/{}/size", name), "128\n");
    for (const auto& [key, value] : attributes)
      put(fmt::format("sys/devices/{}/{}", device, key), value);
    std::filesystem::create_directory_symlink(root / ("sys/devices/" + device),
                                              root / fmt::format("sys/block/{}/device", name));
  }

  bool is_blank(const std::string& name) const {
    return read_file(root / ("dev/" + name)).find_first_not_of('\0') == std::string::npos;
  }
};

}  // namespace nimbus::agent
