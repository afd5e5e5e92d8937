// A pool of acme, and the words in which tests speak of it.
#pragma once

#include "api/node_marks.h"
#include "controller/pools/usage.h"
#include "literals.h"
#include "simulated_pools.h"

namespace nimbus::controller {

using api::State;
using Names = std::vector<std::string>;
using PoolSpec = api::NodePool::Spec;

struct Pools : testing::Test, SimulatedPools {
  // Its Nodes are m00 and those after it.
  void start(int machines, const PoolSpec& spec) {
    add_machines(machines);
    add_pool("p", spec);
    settle();
  }

  template <class Change>
  void change_cluster(Change change, const std::string& tenant = "acme") {
    edit(world.clusters, {tenant, tenant}, [&](api::Cluster& cluster) { change(cluster.spec); });
  }
  void scale_to(int target) {
    edit_pool("p", [&](PoolSpec& spec) { spec.target = target; });
    settle();
  }
  void raise(const std::string& name, const std::string& type) {
    set_condition(name, type, true);
    settle();
  }
  void break_down(const std::string& name, const std::string& type) {
    broken.insert(name);
    raise(name, type);
  }

  void end_pod(const std::string& name) {
    tenants["acme"].truth.pods.erase({"default", name});
    settle();
  }
  void request_profile(const std::string& id) {
    edit(tenants["acme"].truth.pools, {.name = "p"},
         [&](api::NodePool& one) { one.staging_request = id; });
    settle();
  }

  Names members(const std::string& name = "p", const std::string& tenant = "acme") const {
    Names names;
    for (const api::Machine* one : claimed_by(*pool(name, tenant)))
      names.push_back(one->meta.id.name);
    return names;
  }
  std::string reason(const std::string& type, const std::string& name = "p",
                     const std::string& tenant = "acme") const {
    return pool(name, tenant)->status.conditions.at(type).reason;
  }
  State state(const std::string& name) const { return machine(name).status.state; }
  std::string cordon(const std::string& name) const {
    return value_in(node(name)->annotations, api::node::cordon_annotation);
  }
  std::string shown(const std::string& name, const std::string& type) const {
    return node(name)->condition(type) != nullptr ? node(name)->condition(type)->reason : "";
  }
  int cordoned() const {
    int count = 0;
    for (const kube::Node& one : tenants.at("acme").truth.nodes) count += one.unschedulable ? 1 : 0;
    return count;
  }
  void await_node(const std::string& name, const kube::Demands& demands) {
    add_pod(name, "");
    edit(tenants["acme"].truth.pods, {"default", name},
         [&](kube::Pod& pod) { pod.unmet = demands; });
  }
  template <class Change>
  void change_node(const std::string& name, Change change) {
    edit(tenants["acme"].truth.nodes, {.name = name}, change);
  }
  bool has_pod(const std::string& name) const {
    return tenants.at("acme").truth.pods.find(Name{"default", name}) != nullptr;
  }
};

}  // namespace nimbus::controller
