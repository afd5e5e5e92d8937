// A NodePool, which has CoreWeave's group and lives in its tenant's own cluster. The tenant can
// even change its schema, so nothing here has been checked.
#pragma once

#include "api/group.h"
#include "kube/condition.h"
#include "kube/scheduling.h"

namespace nimbus::api {

// A Node's configuration. Its id is the name of a NodeImage.
struct NodeProfile {
  std::string id;
  std::string created_at;
  std::vector<std::string> summary;
  int active_nodes = 0;
  bool disabled = false;

  bool operator==(const NodeProfile&) const = default;
};

struct NodePool {
  static constexpr Kind kind{"compute.coreweave.com/v1alpha1", "NodePool", "nodepools"};

  static constexpr const char* name_label = "compute.coreweave.com/node-pool";
  static constexpr const char* uid_label = "compute.coreweave.com/node-pool-uid";
  static constexpr const char* stage_annotation = "compute.coreweave.com/stage-profile";
  static constexpr const char* rollout_annotation = "compute.coreweave.com/roll-out";
  static constexpr int rack_size = 18;
  static constexpr size_t max_in_a_cluster = 256;

  enum class Updates : uint8_t { on_spec_update, manual, always, rollout_on_command };

  struct Prefill {
    bool enabled = false;
    std::optional<Duration> timeout = 24h;  // Nothing if it cannot be read.
    int max_nodes = 3;
  };

  // What it asks of its profile. An empty part matches any.
  struct ProfileSelector {
    std::string name;
    std::string kernel;
    std::string train;
    std::string gpu_driver;

    std::string text() const;
  };

  struct Spec {
    std::string instance_type;
    int target = 0;  // In Nodes, even where it is given in racks.
    bool is_spot = false;
    bool autoscaling = false;
    int min_nodes = 0;
    int max_nodes = 0;
    kube::Labels labels;
    kube::Labels annotations;
    std::vector<kube::Taint> taints;
    std::vector<std::string> vpcs;  // Beside its cluster's.
    bool drains_busy = false;
    bool spares_faulty = false;
    ProfileSelector profile_selector;
    Updates updates{};
    Prefill prefill;
    int32_t priority = 0;     // Among its tenant's pools that wait for the same Machines.
    std::string parse_error;  // Why it cannot be read. Such a pool neither grows nor shrinks.

    // The NVL72 types, which come in whole racks.
    bool is_of_racks() const;
  };

  struct Racks {
    int target = 0;
    int current = 0;
    int queued = 0;

    bool operator==(const Racks&) const = default;
  };

  struct Status {
    int64_t observed_generation = 0;
    int target = 0;
    int queued = 0;
    int in_progress = 0;
    int current = 0;
    int prefilling = 0;
    std::optional<Racks> racks;
    std::vector<std::string> booting;
    std::vector<std::string> nodes;
    std::string profile;
    std::string profile_selector;  // That which the profile was last chosen for.
    std::optional<NodeProfile> pending;
    std::vector<NodeProfile> revisions;  // Oldest first.
    kube::Conditions conditions;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;
  std::string staging_request;
  std::string rollout;  // The profile that its Nodes are to be rebooted into.

  // Never fails, since a pool that is not seen loses its Nodes.
  static NodePool read(const Field& object);
};

// As Go writes one: "24h", "1h30m", "1.5s".
std::optional<Duration> parse_duration(std::string_view text);

}  // namespace nimbus::api
