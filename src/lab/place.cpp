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

bool is_in_a_checkout() { return file_exists(prefix() + "/CMakeCache.txt"); }

std::string tools_directory() {
  return is_in_a_checkout() ? prefix() + "/tools" : "/var/lib/nimbus-lab";
}

std::string remedy() {
  return is_in_a_checkout() ? "`make` installs and builds everything"
                            : "install the package nimbus-lab, and run `nimbus lab up`";
}

// What it prints for people goes to standard error, and the rest is of no use here.
void run_script(Command command) {
  command.front() = shared_path("scripts/" + command.front());
  run_interactive(command, {});
}

}  // namespace

void fetch_tools(bool for_vms) {
  if (!is_in_a_checkout()) run_script({"setup-lab", tools_directory()});
  if (!for_vms) return;
  run_script({"setup-vms", tools_directory()});
  if (!file_exists(reference_image()))
    run_script({"node-image", "--output", directory_of(reference_image())});
}

std::string reference_image() {
  return (is_in_a_checkout() ? prefix() : tools_directory()) + "/images/debian-12";
}

std::string directory() {
  static const std::string found =
      std::filesystem::absolute(environment("NIMBUS_LAB_DIR").value_or("/run/nimbus-lab"));
  return found;
}

std::string program(const std::string& name) {
  for (const std::string& candidate :
       {prefix() + "/bin/" + name, tools_directory() + "/bin/" + name, "/usr/lib/frr/" + name,
        name})
    if (const auto found = find_program(candidate)) return *found;
  fail("the lab needs the program '{}'; {}", name, remedy());
}

std::string tool(const std::string& path) {
  std::string found = tools_directory() + "/" + path;
  if (!file_exists(found)) fail("the lab needs {}; {}", found, remedy());
  return found;
}

std::string eswitch_model() {
  std::string path = prefix() + "/lib/nimbus/nimbus-eswitch.so";
  if (!file_exists(path)) fail("the lab needs {}; {}", path, remedy());
  if (path.find_first_of(" :") != std::string::npos)
    fail("{} cannot be preloaded, since its path has a space or a colon", path);
  return path;
}

// kubectl does not follow a link to a directory.
std::string shared_path(const std::string& name) {
  const std::string path = prefix() + "/share/nimbus/" + name;
  if (!file_exists(path)) fail("the lab needs {}; {}", path, remedy());
  return std::filesystem::canonical(path);
}

}  // namespace nimbus::lab
