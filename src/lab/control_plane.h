// The lab's Kubernetes control planes, and what the boxes trust each other by. All of that is made
// anew for each lab.
#pragma once

#include <array>
#include <map>
#include <string>

namespace nimbus::lab {

struct Box;

inline constexpr uint16_t api_port = 6443;
inline constexpr uint16_t tunnel_port = 8132;
inline constexpr uint16_t console_port = 8445;
inline constexpr std::array tenants{"acme", "globex"};
inline constexpr std::array cluster_names{"mgmt", "onboarding", "acme", "globex"};

// One that signs itself.
struct Certificate {
  std::string certificate;
  std::string key;

  static Certificate make(const std::string& name, const std::string& alternative_names);
};

struct ControlPlane {
  std::string name;
  int number = 0;
  Certificate authority;                      // It serves with it too.
  std::map<std::string, std::string> tokens;  // By admin, controller, console, worker or an edge.

  static ControlPlane make(int number);
  static std::string box_of(const std::string& name) {
    return name == "mgmt" ? name : "cluster-" + name;
  }

  bool is_management() const { return number == 0; }
  std::string oob_address() const;
  // Nodes reach it here, beyond the edge.
  std::string overlay_address() const;
  std::string overlay_gateway() const;

  std::string kubeconfig(const std::string& user, const std::string& server) const;
  std::string kubeconfig_in_lab(const std::string& user) const;
  // Adds etcd, the API server and the rest.
  void install_in(Box& box) const;
};

}  // namespace nimbus::lab
