// The jobs, and the hosts and kubelets that they act on.
#include "api/node_marks.h"
#include "controller/clusters/pods.h"
#include "controller/machines/steps.h"
#include "simulated_pools.h"

namespace nimbus::controller {

using api::Action;

void SimulatedPools::play_host(const api::Machine& machine) {
  const api::MachineStatus& status = machine.status;
  if (status.steps.empty()) return;
  if (status.is_at(Action::join) && !powered.contains(machine.meta.id.name)) boot(machine);
  const Executor executor = executor_of(status.steps.front().action);
  const bool is_cut_off = status.holder.is_a_tenant() && tenants.at(status.holder.tenant).is_down;
  if (executor == Executor::planner ||
      (executor == Executor::cluster && is_cut_off && !status.is_at(Action::leave)))
    return;
  if (executor == Executor::bmc && deaf_bmcs.contains(machine.meta.id.name)) return;
  // Like the WorkerPool, it makes no new attempt while the last one's result has yet to be stored.
  Attempt& last = observed_.attempts[machine.meta.id.name];
  if (!last.is_about(status.progress) || last.outcome.kind == Outcome::Kind::pending)
    last = {status.progress, play_job(machine)};
}

Outcome SimulatedPools::play_job(const api::Machine& machine) {
  const std::string& name = machine.meta.id.name;
  ClusterView& cluster = cluster_of(machine);
  Outcome outcome = step_done();
  switch (machine.status.steps.front().action) {
    case Action::confirm_idle:
    case Action::drain:
      return play_clearing(machine);
    case Action::offer_boot:
      outcome.offer = {
          .image = MachineContext{machine, *world.zone("z"), world, observed_, now}.image(),
          .stale_boot_id = cluster.nodes.find(name) ? cluster.nodes.find(name)->boot_id : "none"};
      break;
    case Action::power_off:
    case Action::restart:
      powered.erase(name);
      break;

    case Action::run_tests:
      return broken.contains(name) ? step_failed("a GPU is missing") : outcome;
    case Action::attest:
      if (tampered.contains(name))
        return {.kind = Outcome::Kind::failed, .message = "db", .is_a_mismatch = true};
      break;
    case Action::erase:
      unerased_.erase(name);
      break;
    case Action::delete_pods:
      for (const kube::Pod& pod : Objects<kube::Pod>(cluster.pods)) {
        if (pod.node != name) continue;
        if (powered.contains(name)) fail("a Pod is deleted from {}, which is on", name);
        cluster.pods.erase(pod.meta.id);
      }
      break;
    case Action::leave:
      if (!machine.status.holder.is_a_tenant() || !tenants.at(machine.status.holder.tenant).is_down)
        cluster.nodes.erase(machine.meta.id);
      break;
    default:
      break;
  }
  return outcome;
}

// A Pod with the label "budget" has a disruption budget that is never met.
Outcome SimulatedPools::play_clearing(const api::Machine& machine) {
  ClusterView& cluster = cluster_of(machine);
  LiveNode live;
  if (const kube::Node* found = cluster.nodes.find(machine.meta.id)) live.node = *found;
  for (const kube::Pod& pod : cluster.pods)
    if (pod.node == machine.meta.id.name) live.pods.put(pod);
  Clearing clearing =
      (machine.status.is_at(Action::drain) ? drain : confirm_idle)(machine.status, live, now);
  for (const Name& id : clearing.evictions)
    edit(cluster.pods, id, [&](kube::Pod& pod) {
      const int grace = parse_number<int>(value_in(pod.meta.labels, "grace")).value_or(5);
      if (pod.meta.labels.contains("budget"))
        clearing.outcome.blocker = api::blocker::budget;
      else if (!pod.grace_ends)
        pod.grace_ends = now + std::chrono::seconds(grace);
    });
  return clearing.outcome;
}

void SimulatedPools::boot(const api::Machine& machine) {
  const std::string& name = machine.meta.id.name;
  const api::Holder& holder = machine.status.holder;
  powered.insert(name);
  if (holder.is_a_tenant() && unerased_.contains(name) && unerased_.at(name) != holder.tenant)
    fail("{} boots for {} with the data of {}", name, holder.tenant, unerased_.at(name));
  if (holder.is_a_tenant()) unerased_[name] = holder.tenant;
  if (holder.is_a_tenant() && bad_images.contains(machine.status.boot.image)) return;
  Objects<kube::Node>& nodes = cluster_of(machine).nodes;
  if (nodes.find(name) == nullptr) {
    kube::Node node{.meta = meta(machine.meta.id), .taints = {{api::node::unverified_taint}}};
    node.meta.labels[api::Cluster::machine_label] = name;
    nodes.put(node);
  }
  edit(nodes, machine.meta.id, [&](kube::Node& node) {
    node.boot_id = std::to_string(version_);
    node.ready.ok = true;
    node.conditions.erase("Ready");
  });
}

// And Kubernetes, which deletes the Pods of a Node that is gone.
void SimulatedPools::play_kubelets(ClusterView& cluster) {
  for (const kube::Pod& pod : Objects<kube::Pod>(cluster.pods)) {
    const kube::Node* node = cluster.nodes.find(pod.node);
    const bool has_ended =
        node != nullptr && node->ready.ok && pod.grace_ends && now >= *pod.grace_ends;
    if (has_ended || (node == nullptr && !pod.node.empty())) cluster.pods.erase(pod.meta.id);
  }
}

}  // namespace nimbus::controller
