// Gathers the facts of a DPU. It changes nothing.
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>

#include "base/unix_socket.h"
#include "base/x509.h"
#include "config/check.h"
#include "config/control.h"
#include "dataplane/ports/buffers.h"
#include "doctor/ask.h"
#include "doctor/dpu.h"
#include "http/client.h"

namespace nimbus::doctor {
namespace {

std::optional<config::Network> saved_network(const config::Platform& platform) {
  if (platform.state_directory.empty()) return {};
  auto network = outcome_of([&] {
    const Field saved = Field::parse_json(read_file(platform.state_directory + "/network.json"));
    return config::read_checked_network(saved["network"], platform);
  });
  return network ? std::optional(std::move(*network)) : std::nullopt;
}

HugepageFacts examine_hugepages(const config::Platform& platform) {
  HugepageFacts facts{dataplane::mebibytes_for(dataplane::buffers_for(platform))};
  std::error_code none;
  for (const auto& size : std::filesystem::directory_iterator("/sys/kernel/mm/hugepages", none)) {
    const auto count = [&](const char* file) { return std::stoul(read_file(size.path() / file)); };
    const size_t kibibytes = std::stoul(split(size.path().filename().native(), '-').back());
    facts.free_mebibytes += count("free_hugepages") * kibibytes / 1024;
    if (kibibytes == 2048) facts.small_pages = count("nr_hugepages");
  }
  return facts;
}

// Before the first start, the nearest directory stands for the file.
FlowFileFacts examine_flow_file(const std::string& path) {
  if (path.empty()) return {};
  std::filesystem::path nearest = std::filesystem::absolute(path);
  while (!file_exists(nearest)) nearest = nearest.parent_path();
  struct statfs system{};
  checked(statfs(nearest.c_str(), &system), "examine {}", nearest.native());
  struct stat file{};
  const size_t held = stat(path.c_str(), &file) == 0 ? static_cast<size_t>(file.st_blocks) : 0;
  return {system.f_type == TMPFS_MAGIC,
          system.f_bavail * static_cast<size_t>(system.f_bsize) + held * S_BLKSIZE};
}

FrrFacts examine_frr() {
  FrrFacts facts{.has_reload_tool = file_exists("/usr/lib/frr/frr-reload.py")};
  for (const char* daemon : frr_daemons)
    if (outcome_of([&] { return connect_unix(fmt::format("/run/frr/{}.vty", daemon), 2s); }))
      facts.answering.insert(daemon);
  return facts;
}

IdentityFacts examine_identity(const std::string& directory) {
  IdentityFacts facts{.exists = file_exists(directory)};
  for (const char* name : {"dpu", "bootstrap.kubeconfig"})
    if (!file_exists(directory + "/" + name)) facts.missing_files.emplace_back(name);
  if (const std::string path = directory + "/identity.pem"; file_exists(path))
    facts.certificate_end = outcome_of([&] { return x509::validity_of(read_file(path)).last; });
  return facts;
}

RunningDataplane ask_dataplane(const std::string& socket) {
  const Field status = config::DataplaneClient(socket).status();
  RunningDataplane running{status["release"].text(), status["ports"].each([](const Field& port) {
                             return port["name"].text();
                           })};
  if (const Field evpn = status["evpn"]; evpn && !evpn["established"].as<bool>())
    running.evpn_problem = evpn["lastError"].text();
  return running;
}

std::string ask_operator(const std::string& address) {
  const http::Response response = http::Client()(
      {.url = fmt::format("http://{}/readyz", address), .use_proxy = false, .timeout = 5s});
  if (response.status == 200) return "";
  return response.status == 503 ? one_line(response.body)
                                : fmt::format("it answers with status {}", response.status);
}

}  // namespace

DpuFacts examine_dpu(const DpuPlaces& places) {
  DpuFacts facts{places, outcome_of([&] {
                   return config::parse_file(places.config, read_file(places.config));
                 })};
  if (!facts.file) return facts;
  const config::Platform& platform = facts.file->platform;
  facts.ports = examine_ports(platform);
  facts.cpus = static_cast<unsigned>(sysconf(_SC_NPROCESSORS_CONF));
  facts.hugepages = examine_hugepages(platform);
  facts.flow_file = examine_flow_file(platform.flow_file);
  facts.dataplane = outcome_of([&] { return ask_dataplane(platform.control_socket); });
  if (facts.file->network) return facts;
  facts.saved_network = saved_network(platform);
  facts.frr = examine_frr();
  facts.identity = examine_identity(places.identity);
  facts.operator_problem = outcome_of([&] { return ask_operator(places.operator_address); });
  return facts;
}

}  // namespace nimbus::doctor
