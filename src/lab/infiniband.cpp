#include "lab/infiniband.h"

#include <filesystem>

#include "base/crypto.h"
#include "base/files.h"
#include "lab/blueprint.h"
#include "lab/place.h"

namespace nimbus::lab {
namespace {

constexpr int spines = 2;
constexpr int spare_leaf_ports = 2;

// ibsim takes a link's rate from the comment.
std::string cable(int port, const std::string& peer, int peers_port) {
  return fmt::format("[{}] \"{}\"[{}] # lid 0 lmc 0 \"\" lid 0 4xHDR\n", port, peer, peers_port);
}

std::string adapter(const std::string& name, api::Guid port, const std::string& peer, int number) {
  return fmt::format("\ncaguid={:#x}\nHca 1 \"{}\"\n{}", port.value - 1, name,
                     cable(1, peer, number));
}

std::string switch_heading(const std::string& name, int number, int ports) {
  return fmt::format("\nswitchguid={:#x}\nSwitch {} \"{}\"\n", 0x02ff'0000'0000'0000 + number,
                     ports, name);
}

std::string leaf_name(int leaf) {
  return fmt::format("leaf-{}-{}", leaf / infiniband_ports_per_host + 1,
                     leaf % infiniband_ports_per_host);
}

// Debian keeps a library in a directory that is named after the architecture.
std::string library_directory_with(const std::string& root, const std::string& file) {
  for (const auto& entry : std::filesystem::directory_iterator(root + "/usr/lib"))
    if (file_exists(entry.path() / file)) return entry.path();
  fail("the lab needs {}; install the package ibsim-utils", file);
}

// umad2sim leaves a directory where it runs. A client that was killed keeps its place in ibsim
// until the next command.
Command as_a_client(const Command& command) {
  Command wrapped{
      "sh",
      "-c",
      R"(cd /run; [ ! -S "$0" ] || echo Attached | socat -t 60 - "UNIX:$0" >/dev/null; exec "$@")",
      ibsim_socket,
      "env",
      "LD_PRELOAD=" + ibsim_library()};
  wrapped.insert(wrapped.end(), command.begin(), command.end());
  return wrapped;
}

}  // namespace

// The first node is where ibsim attaches its clients.
std::string infiniband_topology(int machines, int in_a_leafgroup) {
  const int leaves = ((machines - 1) / in_a_leafgroup + 1) * infiniband_ports_per_host;
  const int first_uplink = in_a_leafgroup + spare_leaf_ports + 1;
  std::string text = adapter("subnet-manager", port_guid(0, 0), "spine-1", leaves + 1);
  for (int spine = 1; spine <= spines; ++spine) {
    text += switch_heading(fmt::format("spine-{}", spine), spine, leaves + 1);
    for (int leaf = 0; leaf < leaves; ++leaf)
      text += cable(leaf + 1, leaf_name(leaf), first_uplink + spine - 1);
    if (spine == 1) text += cable(leaves + 1, "subnet-manager", 1);
  }
  for (int leaf = 0; leaf < leaves; ++leaf) {
    const int rail = leaf % infiniband_ports_per_host;
    const int first = leaf / infiniband_ports_per_host * in_a_leafgroup + 1;
    std::string adapters;
    text += switch_heading(leaf_name(leaf), 0x100 + leaf, first_uplink + spines - 1);
    for (int machine = first; machine < first + in_a_leafgroup && machine <= machines; ++machine) {
      const std::string name = adapter_name(machine, rail);
      text += cable(machine - first + 1, name, 1);
      adapters += adapter(name, port_guid(machine, rail), leaf_name(leaf), machine - first + 1);
    }
    for (int spine = 1; spine <= spines; ++spine)
      text += cable(first_uplink + spine - 1, fmt::format("spine-{}", spine), leaf + 1);
    text += adapters;
  }
  return text;
}

Command ibsim_command(const std::string& topology_file) {
  return {program("ibsim"), "--start",       "--Nodes=10000",
          "--Switches=256", "--Ports=32000", topology_file};
}

std::string ibsim_library() {
  const std::string file = "umad2sim/libumad2sim.so";
  return library_directory_with("", file) + "/" + file;
}

Command opensm_command(const std::string& directory) {
  const std::string root = tool("opensm");
  return as_a_client({"LD_LIBRARY_PATH=" + library_directory_with(root, "libopensm.so.9"),
                      "OSM_CACHE_DIR=/run/opensm", "OSM_TMP_DIR=/run", root + "/usr/sbin/opensm",
                      "--config", directory + "/opensm.conf", "--log_file", "stdout"});
}

Command fabric_agent_command(const std::string& directory, const std::string& address) {
  return as_a_client({program("nimbus-fabric-agent"),
                      fmt::format("--address={}:{}", address, fabric_agent_port),
                      "--opensm-config=" + directory + "/opensm.conf",
                      "--state-directory=" + directory + "/agent"});
}

std::map<std::string, std::string> opensm_files(const std::string& directory) {
  std::string options = fmt::format(
      "partition_config_file {}/partitions.conf\nforce_log_flush TRUE\n"
      "m_key_protection_level 2\npart_enforce both\n",
      directory);
  for (const char* key : {"m_key", "sa_key", "sm_key"})
    options += fmt::format("{} 0x{}\n", key, sha256_hex(random_word(20)).substr(0, 16));
  return {{"opensm.conf", options},
          {"partitions.conf", "Default=0x7fff : ALL=limited, SELF=full ;\n"}};
}

Box infiniband_box(const Supplies& supplies) {
  const std::string directory = "/etc/opensm";
  Box box{.name = "ib"};
  box.files = {{topology_path, infiniband_topology(supplies.size.machines, hosts_in_a_leafgroup)},
               {directory + "/agent/tls.key", supplies.fabric_agent.key},
               {directory + "/agent/secret/pinned.crt", supplies.fabric_agent.certificate},
               {directory + "/agent/secret/token", supplies.fabric_token}};
  for (const auto& [name, text] : opensm_files(directory)) box.files[directory + "/" + name] = text;
  box.ip_commands = {"link set oob up",
                     fmt::format("address add {}/24 dev oob", infiniband_address())};
  box.processes = {
      {"ibsim", {program("nimbus-emulator"), "infiniband", "--topology", topology_path}},
      {"opensm", opensm_command(directory), "ibsim.sock"},
      {"agent", fabric_agent_command(directory, infiniband_address()), "ibsim.sock"}};
  return box;
}

}  // namespace nimbus::lab
