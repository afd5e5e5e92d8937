#include "fabric_agent/opensm.h"

#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/text.h"

namespace nimbus::fabric_agent {

infiniband::Options read_options(std::string_view file) {
  infiniband::Options options{{"part_enforce", "both"},
                              {"partition_config_file", "/etc/opensm/partitions.conf"}};
  for (const std::string& line : split(file, '\n')) {
    std::istringstream words(split(line, '#').front());
    if (std::string name, value; words >> name >> value && value != "(null)") options[name] = value;
  }
  return options;
}

std::vector<std::string> hazards_in(const infiniband::Options& options) {
  std::vector<std::string> hazards = infiniband::hazards_of_keys(options);
  if (infiniband::number_in(options, "m_key_protection_level") < 2)
    hazards.emplace_back(
        "set m_key_protection_level 2 in opensm.conf, or a host can read the M_Key");
  if (options.at("part_enforce") != "both" ||
      value_in(options, "no_partition_enforcement") == "TRUE")
    hazards.emplace_back(
        "set part_enforce both and no_partition_enforcement FALSE in opensm.conf, or a host can "
        "send with any key");
  return hazards;
}

// Debian's unit leaves no file with its PID. One in a container is some other subnet's.
void reload_opensm() {
  namespace fs = std::filesystem;
  std::error_code has_ended;
  const fs::path own_network = fs::read_symlink("/proc/self/ns/net");
  for (const fs::directory_entry& process : fs::directory_iterator("/proc")) {
    const auto pid = parse_number<pid_t>(process.path().filename().native());
    std::string name;
    if (pid && std::ifstream(process.path() / "comm") >> name && name == "opensm" &&
        fs::read_symlink(process.path() / "ns/net", has_ended) == own_network)
      kill(*pid, SIGHUP);
  }
}

}  // namespace nimbus::fabric_agent
