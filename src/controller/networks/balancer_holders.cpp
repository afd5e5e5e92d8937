#include "controller/networks/balancer_holders.h"

#include "base/text.h"
#include "controller/networks/cluster_network.h"

namespace nimbus::controller {
namespace {

using NodeNames = std::vector<std::string>;

constexpr const char* exclusion_label = "node.kubernetes.io/exclude-from-external-load-balancers";
constexpr const char* autoscaler_taint = "ToBeDeletedByClusterAutoscaler";
// A data plane that restarts keeps its flows.
constexpr Duration dpu_restart_timeout = 30s;
// A Node may have lost only its kubelet. After this long, Kubernetes evicts its Pods.
constexpr Duration not_ready_timeout = 5min;

// By the steps that it has left: its host has been switched off or restarted, or has lost its DPU.
bool has_stopped(const api::MachineStatus& status) {
  using api::Action;
  for (const api::Step& step : status.steps) {
    if (step.action == Action::power_off || step.action == Action::restart ||
        step.action == Action::install || step.action == Action::apply_settings)
      return false;
    if (step.action == Action::join || step.action == Action::delete_pods ||
        step.action == Action::await_dpu)
      return true;
  }
  return false;
}

// Its clients get no reset until it is taken off the address, so two signs of death are enough.
bool seems_dead(const api::Checks& checks, WallTime now) {
  const api::Check& network = checks[api::Check::network];
  const api::Check& cluster = checks[api::Check::cluster];
  if (network.reason == "DpuNotReady" && now >= network.since + dpu_restart_timeout) return true;
  return cluster.fails() &&
         (now >= cluster.since + not_ready_timeout || network.reason == "DpuSilent" ||
          checks[api::Check::hardware].reason == "PoweredOff");
}

NodeHealth node_health_of(const api::MachineStatus& status, WallTime now) {
  if (has_stopped(status) || seems_dead(status.checks, now)) return NodeHealth::down;
  if (status.state != api::State::production || status.checks[api::Check::network].fails() ||
      status.checks[api::Check::cluster].fails())
    return NodeHealth::unhealthy;
  return status.disruption.faults.empty() &&
                 status.disruption.removal == api::Disruption::Removal::none
             ? NodeHealth::healthy
             : NodeHealth::cordoned;
}

bool has_old_dpu(const api::Machine& machine, const World& world) {
  const auto primary = primary_binding(machine, world);
  return !primary || world.config_level(primary->dpu.meta.id.name) == 1;
}

std::set<std::string> nodes_awaiting_kube_proxy(const ClusterView& view) {
  std::set<std::string> nodes;
  for (const kube::Pod& pod : view.pods)
    if (!pod.is_ready && pod.of_daemon_set && pod.meta.id.namespace_name == "kube-system" &&
        value_in(pod.meta.labels, "k8s-app") == "kube-proxy")
      nodes.insert(pod.node);
  return nodes;
}

bool is_listed(const NodeNames& sorted, const std::string& node) {
  return std::ranges::binary_search(sorted, node);
}

bool was_active(const api::LoadBalancer& before, const std::string& node) {
  return !before.nodes || is_listed(*before.nodes, node);
}

// By rendezvous hashing, which spreads a cluster's addresses over its Nodes.
void keep_share(NodeNames& nodes, const Ip& address, size_t share) {
  if (nodes.size() <= share) return;
  const uint64_t salt = fingerprint(address.text());
  std::ranges::nth_element(nodes, nodes.begin() + std::ptrdiff_t(share), {},
                           [&](const std::string& node) {
                             const uint64_t mixed = (fingerprint(node) ^ salt) * 0x9e3779b97f4a7c15;
                             return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
                           });
  nodes.resize(share);
  std::ranges::sort(nodes);
}

// Gives the Nodes of one cluster their addresses.
class Announcer {
 public:
  void add(const api::Machine& machine, const World& world, WallTime now) {
    nodes_[machine.meta.id.name] = {node_health_of(machine.status, now),
                                    has_old_dpu(machine, world)};
  }

  void announce(const api::LoadBalancer& record, size_t share) {
    const NodeNames chosen = record.nodes ? *record.nodes : any_fit_nodes(record, share);
    NodeHealth best = NodeHealth::cordoned;
    for (const std::string& name : chosen)
      if (const Node* node = find_up(name)) best = std::min(best, node->health);
    std::vector<Node*> draining;
    bool can_drain = true;
    for (const std::string& name : chosen) {
      Node* node = find_up(name);
      if (node == nullptr) continue;
      if (node->health != best) {
        draining.push_back(node);
        continue;
      }
      // Beside an old DPU nothing is passed on, so one that drained would get new connections.
      can_drain &= !node->has_old_dpu;
      node->shared.push_back(
          node->has_old_dpu ? config::SharedAddress{record.shared.address, record.shared.is_public}
                            : record.shared);
    }
    for (const NodeNames* names : {&record.draining, &record.leaving})
      for (const std::string& name : *names)
        if (Node* node = find_up(name)) draining.push_back(node);
    for (Node* node : draining)
      if (can_drain && !node->has_old_dpu)
        node->shared.emplace_back(record.shared).is_draining = true;
  }

  void move_to(std::map<std::string, NodeBalancers>& plan, const config::Backends& backends) {
    for (auto& [name, node] : nodes_)
      plan[name] = {std::move(node.shared), node.has_old_dpu ? config::Backends() : backends};
  }

 private:
  struct Node {
    NodeHealth health{};
    bool has_old_dpu = false;
    std::vector<config::SharedAddress> shared;
  };

  Node* find_up(const std::string& name) {
    const auto found = nodes_.find(name);
    return found == nodes_.end() || found->second.health == NodeHealth::down ? nullptr
                                                                             : &found->second;
  }

  NodeNames any_fit_nodes(const api::LoadBalancer& record, size_t share) const {
    NodeNames names;
    for (const NodeHealth wanted : {NodeHealth::healthy, NodeHealth::cordoned}) {
      if (!names.empty()) break;
      for (const auto& [name, node] : nodes_)
        if (node.health == wanted) names.push_back(name);
    }
    keep_share(names, record.shared.address, share);
    return names;
  }

  std::map<std::string, Node> nodes_;
};

config::Backends backends_of(const api::Cluster& cluster, const World& world) {
  const api::Vpc* vpc = world.vpcs.find(cluster.vpc_id());
  if (vpc == nullptr || cluster.status.backend_ports.empty()) return {};
  config::Backends backends{.ports = cluster.status.backend_ports};
  for (const api::HostPrefix& pods : pod_prefixes(cluster, *vpc))
    backends.pods.push_back(pods.prefixes.front());
  return backends;
}

}  // namespace

HolderChooser::HolderChooser(const api::Cluster& cluster, const ClusterView& view,
                             const World& world, size_t addresses, WallTime now)
    : share_(max_announcements / addresses), now_(now) {
  const std::set<std::string> without_proxy = nodes_awaiting_kube_proxy(view);
  for (const api::Machine& machine : world.machines_in_scope()) {
    if (machine.status.holder.cluster_id() != cluster.meta.id) continue;
    const std::string& name = machine.meta.id.name;
    NodeHealth health = node_health_of(machine.status, now);
    const kube::Node* node = view.nodes.find(name);
    if (node == nullptr)
      health = std::max(health, NodeHealth::unhealthy);
    else if (node->meta.deleting || node->has_taint(autoscaler_taint) ||
             without_proxy.contains(name))
      health = std::max(health, NodeHealth::cordoned);
    if (health != NodeHealth::down)
      nodes_[name] = {health, node != nullptr && node->meta.labels.contains(exclusion_label),
                      has_old_dpu(machine, world)};
  }
}

std::optional<HolderChooser::Rank> HolderChooser::rank_of(const std::string& name,
                                                          const Candidate& node, bool is_local,
                                                          const EndpointsByNode& endpoints) {
  if (node.is_excluded || node.health == NodeHealth::unhealthy) return std::nullopt;
  if (!is_local) return Rank{LocalEndpoints::ready, node.health};
  const auto found = endpoints.find(name);
  if (found == endpoints.end() || found->second == LocalEndpoints::unready) return std::nullopt;
  return Rank{found->second, node.health};
}

// A newcomer takes no Node's place, so it changes no other DPU. Some room is left for draining.
std::optional<HolderChooser::Rank> HolderChooser::choose_active(
    api::LoadBalancer& record, const api::LoadBalancer& before,
    const EndpointsByNode& endpoints) const {
  std::optional<Rank> best;
  NodeNames kept;
  NodeNames added;
  for (const auto& [name, node] : nodes_) {
    const auto rank = rank_of(name, node, record.is_local, endpoints);
    if (!rank || (best && *best < *rank)) continue;
    if (std::exchange(best, rank) != rank) {
      kept.clear();
      added.clear();
    }
    (was_active(before, name) ? kept : added).push_back(name);
  }
  const size_t places = share_ - share_ / 4;
  keep_share(kept, record.shared.address, places);
  keep_share(added, record.shared.address, places - kept.size());
  std::ranges::merge(kept, added, std::back_inserter(record.nodes.emplace()));
  return best;
}

void HolderChooser::choose_draining(api::LoadBalancer& record, const api::LoadBalancer& before,
                                    const EndpointsByNode& endpoints,
                                    std::optional<Rank> best) const {
  for (const auto& [name, node] : nodes_) {
    const bool was_leaving = is_listed(before.leaving, name);
    const bool held_it =
        was_active(before, name) || is_listed(before.draining, name) || was_leaving;
    if (!held_it || is_listed(*record.nodes, name)) continue;
    const bool lacks_pods = record.is_local && !endpoints.contains(name);
    // Its connections ended with its Pods, unless they date from the policy Cluster.
    if (lacks_pods && before.is_local && !was_leaving) continue;
    const bool is_surplus = best && rank_of(name, node, record.is_local, endpoints) == best;
    if (!lacks_pods && !is_surplus && !node.is_excluded)
      record.draining.push_back(name);
    else if (!was_leaving || now_ < before.leaving_until)
      record.leaving.push_back(name);
  }
  const size_t room = share_ - record.nodes->size();
  keep_share(record.draining, record.shared.address, room);
  keep_share(record.leaving, record.shared.address, room - record.draining.size());
  if (record.leaving.empty()) return;
  record.leaving_until = std::ranges::includes(before.leaving, record.leaving)
                             ? before.leaving_until
                             : std::chrono::floor<std::chrono::seconds>(now_ + drain_timeout);
}

void HolderChooser::choose(api::LoadBalancer& record, const api::LoadBalancer& before,
                           const EndpointsByNode& endpoints, Events& problems) const {
  const std::optional<Rank> best = choose_active(record, before, endpoints);
  choose_draining(record, before, endpoints, best);
  if (!best)
    problems.push_back(not_ready("NoNodes", "no Node is Ready{} and without the label {}",
                                 record.is_local ? ", with a ready endpoint of it," : "",
                                 exclusion_label));
  if (best && best->first == LocalEndpoints::ready_on_some_ports)
    problems.push_back(not_ready("PortsOnDifferentNodes",
                                 "no Node has endpoints for all of its ports, so some connections "
                                 "fail; use the policy Cluster, or a Service for each port"));
  const auto old = std::ranges::find_if(
      *record.nodes, [&](const std::string& name) { return nodes_.at(name).has_old_dpu; });
  if (old != record.nodes->end())
    problems.push_back(not_ready(
        "NotEnforced",
        "the DPU of {} has an older release, so it does not enforce ports, source ranges or "
        "affinity, a change of Nodes breaks connections, and policies judge the hop between Nodes; "
        "ask the platform team to upgrade it",
        *old));
}

std::map<std::string, NodeBalancers> plan_node_balancers(const World& world, WallTime now) {
  std::map<Name, Announcer> announcers;
  for (const api::Cluster* cluster : world.in_scope(world.clusters))
    if (!cluster->status.load_balancers.empty()) announcers[cluster->meta.id];
  for (const api::Machine& machine : world.machines_in_scope())
    if (const auto found = announcers.find(machine.status.holder.cluster_id());
        found != announcers.end())
      found->second.add(machine, world, now);
  std::map<std::string, NodeBalancers> plan;
  for (auto& [id, announcer] : announcers) {
    const api::Cluster& cluster = *world.clusters.find(id);
    for (const api::LoadBalancer& record : cluster.status.load_balancers)
      announcer.announce(record, max_announcements / cluster.status.load_balancers.size());
    announcer.move_to(plan, backends_of(cluster, world));
  }
  return plan;
}

}  // namespace nimbus::controller
