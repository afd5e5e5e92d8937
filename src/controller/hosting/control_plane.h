// The control plane of a hosted Cluster: upstream's programs, as workloads of the management
// cluster.
//
//   Nodes, kubectl ──▶ Service ──▶ NAME-server: API server, controller-manager, scheduler, tunnel
//                         │              │ audit log        │
//                         └──────▶ NAME-archive ◀─────── NAME-etcd
//                                                snapshots
//
// A restore makes a new etcd and new servers beside the old, which are then deleted. Each such set
// is an incarnation.
#pragma once

#include "api/hosted_keys.h"
#include "controller/model/world.h"
#include "kube/applied.h"

namespace nimbus::controller {

// On each of its objects, with its name.
inline constexpr const char* control_plane_label = "nimbus.dev/control-plane";

struct ControlPlane {
  const api::Cluster& cluster;
  const api::Hosting& hosting;
  const api::Vpc& vpc;
  const kube::AppliedObjects& stored;  // Its own.

  const api::ControlPlaneStatus& status() const { return cluster.status.control_plane; }
  std::string name_of(std::string_view part) const {
    return fmt::format("{}-{}", status().name, part);
  }
  std::string name_of(std::string_view part, int incarnation) const {
    return fmt::format("{}-{}-{}", status().name, part, incarnation);
  }
  const kube::Applied* find(const std::string& kind, const std::string& name) const {
    const auto found = stored.find({kind, name});
    return found == stored.end() ? nullptr : &found->second;
  }

  // The release that its API servers are to run. Empty if there is none.
  std::string wanted_release() const;
  bool is_restoring() const {
    return !status().restore.snapshot.empty() &&
           status().restore.incarnation > status().incarnation;
  }
  // The names of its Service, and of an etcd's members, within the management cluster.
  std::string service_host() const;
  std::vector<std::string> etcd_members(int incarnation) const;
  std::string etcd_host(const std::string& member) const;
  // For each of its address families, that prefix of its VPC.
  std::vector<Prefix> prefixes(std::string api::Cluster::PrefixNames::* name) const;
};

// The one on offer for a minor version. Empty if there is none.
std::string release_of(const api::Hosting& hosting, const std::string& version);

// Why its control plane cannot be run, if it cannot.
std::optional<Ready> hosting_obstacle(const api::Cluster& cluster, const World& world);

// Its status with what must be on record before anything is made: its name, addresses and size, and
// the incarnation that a restore is to make. There must be no obstacle.
api::ControlPlaneStatus allocate_control_plane(const api::Cluster& cluster, const World& world);

// That of a Cluster which names none.
Json own_vpc_of(const api::Cluster& cluster);

}  // namespace nimbus::controller
