// The lab's InfiniBand network, on ibsim. That carries management packets, and no data.
//
//   the subnet manager ── spine-1, spine-2 ── leaf-GROUP-RAIL ── port RAIL of each host in GROUP
#pragma once

#include <map>

#include "api/infiniband.h"
#include "base/process.h"

namespace nimbus::lab {

inline constexpr int infiniband_ports_per_host = 8;
inline constexpr int hosts_in_a_leafgroup = 2;
inline constexpr uint16_t fabric_agent_port = 8147;
// In the box `ib`.
inline constexpr const char* topology_path = "/etc/ibsim.net";
// It takes one of ibsim's commands, and gives its output.
inline constexpr const char* ibsim_socket = "/run/ibsim.sock";

// ibsim gives a port the GUID after its adapter's.
inline api::Guid port_guid(int machine, int port) {
  return {0x0200'0000'0000'0001 + (uint64_t(machine) << 16) + uint64_t(port) * 2};
}

inline std::string adapter_name(int machine, int port) {
  return fmt::format("host-{}-ib{}", machine, port);
}

// In the format of ibnetdiscover, which ibsim reads. Each leaf has two ports to spare.
std::string infiniband_topology(int machines, int in_a_leafgroup);
Command ibsim_command(const std::string& topology_file);

// With it in LD_PRELOAD, a program takes ibsim for its adapter.
std::string ibsim_library();
// `directory` has opensm.conf.
Command opensm_command(const std::string& directory);
Command fabric_agent_command(const std::string& directory, const std::string& address);
// By name, what OpenSM needs in that directory for its Fabric to be Ready.
std::map<std::string, std::string> opensm_files(const std::string& directory);

}  // namespace nimbus::lab
