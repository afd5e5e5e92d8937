// What a data plane runs on: its ports and cores. Read once, at start.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/tuning.h"
#include "net/address.h"

namespace nimbus {

inline constexpr size_t max_ports = 32;  // DPDK's limit. Those that are left over are for VLANs.

// A port's position in Platform::ports. The ids past those are for the VLANs on host ports.
enum class PortId : uint16_t {};
constexpr size_t index(PortId port) { return static_cast<size_t>(port); }

}  // namespace nimbus

namespace nimbus::config {

inline constexpr const char* default_control_socket = "/run/nimbus/dataplane.sock";

struct Port {
  enum class Role : uint8_t { uplink, host };

  Role role{};
  std::string name;
  std::string interface;            // The kernel's name for it, if it has one.
  std::string device;               // DPDK device arguments; empty means a packet socket.
  std::optional<Mac> next_hop_mac;  // For an uplink that does not follow the kernel's routes.

  bool is_uplink() const { return role == Role::uplink; }
  bool operator==(const Port&) const = default;
};

struct Platform {
  std::vector<Port> ports;
  unsigned workers = 1;
  std::vector<unsigned> cpus;  // One for each worker, or none to leave them unpinned.
  bool hugepages = false;
  std::vector<std::string> eal_arguments;
  bool offload = true;        // Where the ports support it.
  std::string crypto_device;  // DPDK device arguments; empty means that workers call the cipher.
  unsigned replies_per_second = 1000;
  std::string control_socket = default_control_socket;
  std::string boot_socket;
  std::string speaker_socket;
  std::string tuning_file;
  Tuning tuning;                // What was in that file.
  std::string state_directory;  // Empty: nothing is saved.
  uint32_t traffic_key_seconds = 3600;
  uint32_t key_pair_seconds = 30 * 24 * 3600;
  uint32_t flows = 1U << 20;
  std::string flow_file;        // Empty: flows end with the process.
  std::string metrics_address;  // Empty: the usual one.

  void tune(const Tuning& given);
  size_t host_port_count() const;
  std::optional<PortId> host_port(std::string_view name) const;
  bool operator==(const Platform&) const = default;
};

Platform read_platform(const Field& field);

// Refuses a name that the kernel would, or that could be read as syntax where it is passed on.
Result<std::string> interface_name(std::string_view text);

}  // namespace nimbus::config
