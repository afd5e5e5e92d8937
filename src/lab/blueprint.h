// The lab as a value: its boxes, what runs in each, and the cables between them.
//
//   mgmt ── out-of-band bridge ── every DPU
//
//   tor-1, tor-2 ──p0, p1── dpu-N ══ eth0 to eth3 ══ host-N
//   tor-1, tor-2 ──p0, p1── edge ─── eth0 ─────────── internet
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "base/process.h"

namespace nimbus::lab {

inline constexpr int ports_per_host = 4;
inline constexpr int host_mtu = 9000;
inline constexpr int fabric_mtu = 9216;
inline constexpr uint16_t api_port = 6443;
inline constexpr const char* api_address = "192.168.0.1";
inline constexpr const char* internet_mac = "02:00:00:00:ff:00";
inline constexpr std::array tenants{"acme", "globex"};

struct Process {
  std::string name;
  Command command;
  std::string after;                 // A path in the box's /run that must exist before this starts.
  std::vector<std::string> scratch;  // Directories of the machine that it must not write to.
};

// A set of namespaces that stands for a computer. It sees this machine's files, but has its own
// /run, and its own copy of whatever it writes in /etc.
struct Box {
  std::string name;
  std::map<std::string, std::string> files;    // Under /etc or /run.
  std::map<std::string, std::string> sysctls;  // Under /proc/sys/net, so for this box alone.
  std::vector<std::string> ip_commands;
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

// What the boxes trust each other by. It is made anew for each lab.
struct Secrets {
  std::string certificate;
  std::string key;
  std::map<std::string, std::string> tokens;  // By admin, controller, a tenant's or a DPU's name.

  static Secrets make(int machines);
  std::string kubeconfig(const std::string& user, const std::string& server,
                         const std::string& space = "default") const;
  std::string kubeconfig_in_lab(const std::string& user) const;
};

struct Blueprint {
  std::vector<Box> boxes;
  std::vector<Cable> cables;

  static Blueprint make(int machines, const Secrets& secrets);
};

inline bool is_operated(const std::string& box) { return box == "edge" || box.starts_with("dpu-"); }

std::string host_mac(int machine, int port);

Box management_box(int machines, const Secrets& secrets);
Box switch_box(int number, int machines);
Box dpu_box(int number, const Secrets& secrets);
Box host_box(int number);
Box edge_box(const Secrets& secrets);
Box internet_box();

// Those of a switch: one to each DPU, and the last to the edge.
std::vector<std::string> switch_ports(int machines);

// The Zone, the Machines and the tenants, for kubectl.
std::string inventory(int machines);

}  // namespace nimbus::lab
