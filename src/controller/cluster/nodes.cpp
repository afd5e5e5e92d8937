#include "controller/cluster/nodes.h"

#include "base/json.h"
#include "base/text.h"
#include "controller/cluster/clusters.h"
#include "controller/machine/remedies.h"

namespace nimbus::controller {
namespace {

using api::State;

std::string value_in(const kube::Labels& labels, const std::string& key) {
  return labels.contains(key) ? labels.at(key) : "";
}

// "us-east-05a" is in "US-EAST-05".
std::string region_of(const api::Zone& zone) {
  if (!zone.spec.region.empty()) return zone.spec.region;
  std::string region = upper_case(zone.meta.id.name);
  if (region.size() > 1 && region.back() >= 'A' && std::isdigit(region[region.size() - 2]) != 0)
    region.pop_back();
  return region;
}

// A cordon with no reason is a user's own.
void add_cordon(Json& patch, const kube::Node& node, const std::string& wanted) {
  const std::string reason = value_in(node.annotations, cordon_annotation);
  if (node.unschedulable && reason.empty()) return;
  if (reason == wanted && node.unschedulable == !wanted.empty()) return;
  patch["metadata"]["annotations"][cordon_annotation] = wanted.empty() ? Json() : Json(wanted);
  patch["spec"]["unschedulable"] = !wanted.empty();
}

Json patch_for(const kube::Node& node, const api::Machine& machine, const api::Cluster& cluster,
               const World& world) {
  Json patch;
  const api::MachineStatus& status = machine.status;
  const api::Zone* zone = world.zone(machine.spec.zone);
  kube::Labels labels = zone != nullptr ? node_labels(machine, *zone) : kube::Labels();
  labels[state_label] = name(status.state);
  for (const auto& [key, value] : labels)
    if (value_in(node.meta.labels, key) != value) patch["metadata"]["labels"][key] = value;

  if (const auto primary = primary_binding(machine, world); primary && node.pod_blocks.empty())
    if (const auto blocks = pod_blocks(cluster, primary->binding.interface(), world);
        !blocks.empty())
      patch["spec"] = {{"podCIDR", blocks.front()}, {"podCIDRs", blocks}};

  std::vector<kube::Taint> taints = node.taints;
  if (api::is_at_rest(status.state) &&
      std::erase_if(taints, [](const kube::Taint& one) { return one.key == unverified_taint; }) > 0)
    patch["spec"]["taints"] = json_list(taints, std::mem_fn(&kube::Taint::to_json));
  add_cordon(patch, node, cordon_reason(status));
  if (!patch.is_null()) patch["metadata"]["resourceVersion"] = std::to_string(node.meta.version);
  return patch;
}

}  // namespace

kube::Labels node_labels(const api::Machine& machine, const api::Zone& zone) {
  const auto place = [&](const char* key) { return value_in(machine.spec.topology, key); };
  const std::string flavor = place("flavor").empty() ? "none" : place("flavor");
  kube::Labels labels{{api::Cluster::machine_label, machine.meta.id.name},
                      {"topology.kubernetes.io/region", region_of(zone)},
                      {"topology.kubernetes.io/zone", upper_case(zone.meta.id.name)},
                      {"node.kubernetes.io/instance-type", machine.spec.instance_type},
                      {"node.coreweave.cloud/type", machine.spec.instance_type},
                      {"node.coreweave.cloud/rack", place("rack")},
                      {"ds.coreweave.com/nvlink.domain", place("nvlinkDomain")},
                      {"backend.coreweave.cloud/flavor", flavor}};
  for (const char* level : {"fabric", "superpod", "leafgroup"}) {
    labels[fmt::format("backend.coreweave.cloud/{}", level)] = place(level);
    if (flavor == "infiniband") labels[fmt::format("ib.coreweave.cloud/{}", level)] = place(level);
  }
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

std::string cordon_reason(const api::MachineStatus& status) {
  // Until it is first at rest, it has its taint.
  if (api::is_day_one(status.state) || status.state == State::delivery) return {};
  if (status.state == State::release) return status.holder.is_a_tenant() ? "Removal" : "";
  std::vector<std::string_view> reasons;
  for (size_t i = 0; i < status.checks.size(); ++i)
    if (status.checks[i].fails()) reasons.push_back(api::Check::names[i]);
  if (api::is_parked(status.state) || status.state == State::reboot_failed)
    reasons.emplace_back("Removal");
  else if (!api::is_at_rest(status.state) || is_disruptive(status.profile, status.target()))
    reasons.emplace_back("Maintenance");
  return join(reasons, ",");
}

bool counts_as_work(const kube::Pod& pod, const Objects<kube::Namespace>& namespaces,
                    WallTime now) {
  const auto is_managed = [](const api::Meta& meta) {
    return value_in(meta.labels, "ns.coreweave.cloud/org") == "control-plane";
  };
  const kube::Labels& labels = pod.meta.labels;
  if (pod.finished || pod.of_daemon_set || (pod.grace_ends && now >= *pod.grace_ends)) return false;
  if (value_in(labels, "qos.coreweave.com/graceful-interruptible") == "true") return true;
  const kube::Namespace* space = namespaces.find(pod.meta.id.space);
  return value_in(labels, "qos.coreweave.cloud/interruptable") != "true" && !is_managed(pod.meta) &&
         (space == nullptr || !is_managed(space->meta));
}

std::vector<NodeChange> plan_nodes(const api::Cluster& cluster, const ClusterView& view,
                                   const World& world) {
  std::vector<NodeChange> changes;
  for (const kube::Node& node : view.nodes) {
    // By our own record, since a tenant can put any label on any Node.
    const api::Machine* machine = world.machines.find(node.meta.id.name);
    if (machine == nullptr || machine->status.holder.cluster_id() != cluster.meta.id) {
      if (node.meta.labels.contains(api::Cluster::machine_label) && !node.meta.deleting)
        changes.push_back({node.meta, true});
      continue;
    }
    NodeChange change{.node = node.meta};
    if (const Json patch = patch_for(node, *machine, cluster, world); !patch.is_null())
      change.patch = serialise(patch);
    if (value_in(node.true_conditions, "PhaseState") != name(machine->status.state))
      change.phase = name(machine->status.state);
    if (!change.patch.empty() || !change.phase.empty()) changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace nimbus::controller
