// The lab as a value: its boxes, what runs in each, and the cables between them.
//
//   mgmt ── out-of-band bridge ── every DPU, bmc, ib, worker, cluster-NAME
//
//   tor-1, tor-2 ──p0, p1── dpu-N ══ eth0 to eth3 ══ host-N
//   tor-1, tor-2 ──p0, p1── edge ─── eth0 ─────────── internet ── worker, cluster-NAME
//                             ╚════ dc0, dc1 ══════ router
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/process.h"
#include "lab/control_plane.h"
#include "lab/issuer.h"
#include "lab/node_image.h"
#include "lab/size.h"

namespace nimbus::lab {

inline constexpr int ports_per_host = 4;
inline constexpr int ports_per_vm = 2;  // As a BlueField has.
constexpr int ports_of_host(bool is_vm) { return is_vm ? ports_per_vm : ports_per_host; }
inline constexpr int router_ports = 2;  // To each edge.
inline constexpr int host_mtu = 9000;
inline constexpr int fabric_mtu = 9216;
inline constexpr const char* pod_prefix = "10.244.0.0/16";  // Also in image/services/kube-proxy.
inline constexpr const char* service_prefix = "10.245.0.0/22";
inline constexpr const char* api_service_address = "10.245.0.1";
inline constexpr const char* cluster_dns_address = "10.245.0.10";
inline constexpr const char* resolver_address = "198.51.100.53";
inline constexpr const char* registry_address = "198.51.100.80";
// Of hosted control planes. Both lead to the management cluster's Node, as do its own Pods.
inline constexpr const char* endpoint_pool = "100.127.1.0/24";  // Also in image/init.
inline constexpr const char* public_endpoint_pool = "198.51.100.192/26";
inline constexpr const char* worker_pod_prefix = "10.250.0.0/24";  // Also in image/worker.
inline constexpr const char* worker_gateway = "100.127.0.254";
inline constexpr const char* worker_overlay_address = "100.127.0.255";

struct Process {
  std::string name;
  Command command;
  std::string after;                 // A path in the box's /run that must exist before this starts.
  std::vector<std::string> scratch;  // Directories of the machine that it must not write to.
  bool starts_stopped = false;
};

// A set of namespaces that stands for a computer. It sees this machine's files, but has its own
// /run, and its own copy of whatever it writes in /etc.
struct Box {
  // A host or a DPU is off until its BMC says otherwise, and keeps only its drive, /run/disk,
  // through a loss of power. A host has its own /var too, and its first process holds the others.
  enum class Kind : uint8_t { always_on, dpu, host };

  std::string name;
  Kind kind{};
  bool is_vm = false;  // A host whose one process is QEMU.
  bool has_own_var = kind == Kind::host;
  std::map<std::string, std::string> files;    // Under /etc or /run.
  std::map<std::string, std::string> sysctls;  // Under /proc/sys/net, so for this box alone.
  std::vector<std::string> ip_commands;
  // By port. Linux forgets a port's routes when it is lowered, so they are run each time it rises.
  std::map<std::string, std::string> port_commands;
  std::vector<Command> setup;
  std::vector<Process> processes;
};

struct Cable {
  struct End {
    std::string box;
    std::string port;
    std::string mac;  // Empty: any.
  };

  End near;
  End far;
  int mtu = 1500;
};

// What is made anew for each lab.
struct Supplies {
  Size size;
  std::vector<ControlPlane> planes;
  Certificate host_bmc;
  Certificate dpu_bmc;
  std::string bmc_password;
  NodeImage node_image;
  Certificate fabric_agent;
  std::string fabric_token;
  Issuer issuer;
  // On the machine's loopback address: for hosted control planes, and for the console server.
  uint16_t proxy_port = 0;
  uint16_t console_port = 0;

  static Supplies make(const Size& size);
  const ControlPlane& management() const { return planes.front(); }
};

struct Blueprint {
  std::vector<Box> boxes;
  std::vector<Cable> cables;

  static Blueprint make(const Supplies& supplies);
  // Fails with the names that there are.
  const Box& box(const std::string& name) const;
};

inline bool is_operated(const std::string& box) {
  return box.starts_with("edge") || box.starts_with("dpu-");
}

// Edges are counted from zero.
std::string edge_name(int edge);
std::string internet_mac(int edge);

std::string host_mac(int machine, int port);
std::string router_mac(int port);
std::string oob_address_of(int number);
std::string bmc_address(const std::string& kind, int machine);
std::string files_address();
std::string infiniband_address();
std::string worker_address();

// A real NIC would finish checksums and split large segments; a veth leaves both undone.
void finish_packets_in_software(Box& box, const std::string& interface);
// A veth has no duplicates to find, and looking would cost each link a second.
void skip_duplicate_detection(Box& box);

Box management_box(const Supplies& supplies);
Box worker_box(const Supplies& supplies);
Box cluster_box(const ControlPlane& plane, bool is_bare);
Box bmc_box(const Supplies& supplies);
Box infiniband_box(const Supplies& supplies);
Box switch_box(int number, const Size& size);
Box dpu_box(int number, const Size& size);
Box host_box(int number, const Supplies& supplies);
Box vm_box(int number);
Box edge_box(int edge, const Supplies& supplies);
Box internet_box(const Supplies& supplies);
Box router_box(const Size& size);

// Those of a switch, by the box that each leads to.
std::map<std::string, std::string> switch_ports(const Size& size);

}  // namespace nimbus::lab
