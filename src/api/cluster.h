// Kubernetes clusters that Machines can join, and what Machines boot.
#pragma once

#include "api/group.h"
#include "base/time.h"
#include "config/network.h"
#include "http/download.h"
#include "net/socket.h"

namespace nimbus::api {

struct Bootable {
  http::Artifact kernel;
  http::Artifact image;
  std::string command_line;
  std::optional<http::Artifact> shim;  // With GRUB, or neither.
  std::optional<http::Artifact> grub;
  std::optional<http::Artifact> root;

  static Bootable read(const Field& field);
  Json to_json() const;
  bool operator==(const Bootable&) const = default;
};

struct NodeImage {
  static constexpr Kind kind{version, "NodeImage", "nodeimages"};
  using Status = ReadyStatus;

  // What pools choose it by.
  struct Release {
    std::string train = "stable";
    std::string kernel;
    std::string gpu_driver;
    std::string kubernetes;
  };

  Meta meta;
  Bootable spec;
  Release release;
  Status status;

  static NodeImage read(const Field& object);
};

// A number of Machines of one type.
struct Allowance {
  std::string instance_type;
  int nodes = 0;
  bool is_spot = false;
};

// A NodePool, as the controller last saw it in its cluster.
struct PoolSummary {
  std::string name;
  std::string uid;
  std::string instance_type;
  int target = 0;
  int current = 0;
  int queued = 0;
  WallTime queued_since;  // Its place in the queue for capacity.
  Ready ready;            // Without a time or generation.

  bool operator==(const PoolSummary&) const = default;
};

// The record of one address of a Service.
struct LoadBalancer {
  std::string service;
  std::string uid;
  config::SharedAddress shared;
  // Its holders, each list sorted. The first take new connections. A record of release d1cc057 may
  // lack that list, and then any Node does.
  std::optional<std::vector<std::string>> nodes;
  std::vector<std::string> draining;  // Until their Pods end, or they are switched off.
  std::vector<std::string> leaving;   // These drain until a time.
  WallTime leaving_until;
  bool is_local = false;

  bool operator==(const LoadBalancer&) const = default;
};

struct Cluster {
  static constexpr Kind kind{version, "Cluster", "clusters"};

  // On the Nodes and attachments that the controller keeps for a Machine.
  static constexpr const char* machine_label = "nimbus.dev/machine";

  // Of its VPC's prefixes, for one family.
  struct PrefixNames {
    std::string pods;
    std::string services;
    std::vector<std::string> load_balancers;
  };

  struct Spec {
    std::string kubeconfig_secret;
    IpAndPort endpoint;
    std::optional<uint16_t> tunnel_port;
    std::string vpc;
    std::string image;
    bool brings_cni = false;
    PrefixNames v4;
    std::optional<PrefixNames> v6;
    std::string kubernetes_version;
    std::vector<Allowance> quota;
    std::vector<Allowance> reservation;
    int max_cordoned_percent = 25;
    bool autoscales = true;
    Duration idle_period = 10min;
    int max_public_addresses = 16;

    std::vector<std::string> prefix_names() const;
  };

  struct Status {
    Ready ready;
    int machines = 0;
    std::vector<PoolSummary> pools;
    std::vector<LoadBalancer> load_balancers;
    std::vector<config::ServicePort> backend_ports;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Cluster read(const Field& object);
  Name vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }
  static std::string attachment_of(const std::string& machine) { return "node-" + machine; }
};

}  // namespace nimbus::api
