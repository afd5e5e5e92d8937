#include "lab/place.h"

#include <filesystem>

#include "base/error.h"
#include "base/files.h"
#include "base/process.h"

namespace nimbus::lab {
namespace {

std::string prefix() {
  static const std::string found = directory_of(directory_of(own_executable()));
  return found;
}

}  // namespace

std::string directory() {
  static const std::string found =
      std::filesystem::absolute(environment("NIMBUS_LAB_DIR").value_or("/run/nimbus-lab"));
  return found;
}

std::string program(const std::string& name) {
  for (const std::string& candidate :
       {prefix() + "/bin/" + name, prefix() + "/tools/bin/" + name, "/usr/lib/frr/" + name, name})
    if (const auto found = find_program(candidate)) return *found;
  fail("the lab needs the program '{}'; `make` installs and builds everything", name);
}

std::string node_tool(const std::string& path) {
  std::string found = prefix() + "/tools/node/" + path;
  if (!file_exists(found)) fail("the lab needs {}; `make` installs and builds everything", found);
  return found;
}

// kubectl does not follow a link to a directory.
std::string shared_path(const std::string& name) {
  return std::filesystem::canonical(prefix() + "/share/nimbus/" + name);
}

}  // namespace nimbus::lab
