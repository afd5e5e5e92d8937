// What is to be written to one cluster. Each write is conditional on the object as it was seen, and
// its events are recorded only if it succeeds.
#pragma once

#include "controller/model/cluster_view.h"

namespace nimbus::controller {

// One that is not `ok` is a warning.
using Events = std::vector<Ready>;

struct NodeChange {
  kube::Node seen;
  std::optional<kube::Node> wanted;  // Nothing: its Machine has left, so it is to be deleted.
  Events events;
  api::Meta pool;
  Events pool_events;
};

// Of the parts that are there, one is written.
struct PoolChange {
  api::Meta pool;
  std::optional<std::vector<std::string>> finalizers;
  std::optional<api::NodePool::Status> status;
  std::optional<int> target;
  bool drops_staging_request = false;
  Events events;
};

struct ServiceChange {
  api::Meta service;
  std::optional<std::vector<kube::Ingress>> ingress;  // Nothing: it is not ours to serve.
  kube::Conditions conditions;                        // Those that say something new.
  std::vector<std::string> stale_conditions;
};

struct JobChange {
  api::Meta job;
  std::string body;  // In JSON, of one that is to be made. Empty: it is to be deleted.
};

struct ClusterChanges {
  std::vector<NodeChange> nodes;
  std::vector<PoolChange> pools;
  std::vector<ServiceChange> services;
  std::vector<JobChange> jobs;

  bool empty() const { return nodes.empty() && pools.empty() && services.empty() && jobs.empty(); }
};

}  // namespace nimbus::controller
