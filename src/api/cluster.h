// Kubernetes clusters that Machines can join, and what Machines boot.
#pragma once

#include "api/group.h"
#include "http/download.h"
#include "net/socket.h"

namespace nimbus::api {

struct Bootable {
  http::Artifact kernel;
  http::Artifact image;
  std::string command_line;

  static Bootable read(const Field& field);
  Json to_json() const;
  bool operator==(const Bootable&) const = default;
};

struct NodeImage {
  static constexpr Kind kind{version, "NodeImage", "nodeimages"};
  using Status = ReadyStatus;

  Meta meta;
  Bootable spec;
  Status status;

  static NodeImage read(const Field& object);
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
    PrefixNames v4;
    std::optional<PrefixNames> v6;

    std::vector<std::string> prefix_names() const;
  };

  struct Status {
    Ready ready;
    int machines = 0;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Cluster read(const Field& object);
  Name vpc_id() const { return {meta.id.space, spec.vpc}; }
  static std::string attachment_of(const std::string& machine) { return "node-" + machine; }
};

}  // namespace nimbus::api
