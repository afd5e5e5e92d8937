#include "controller/machines/nodes.h"

#include "api/node_marks.h"
#include "controller/clusters/pool_metadata.h"
#include "controller/clusters/signals.h"
#include "controller/machines/node_conditions.h"
#include "controller/machines/remedies.h"
#include "controller/model/frozen.h"
#include "controller/networks/cluster_network.h"

namespace nimbus::controller {
namespace {

constexpr const char* image_label = "node.coreweave.cloud/ncore-image-tag";
constexpr const char* staged_annotation = "nimbus.dev/staged-profile";
constexpr const char* for_removal = "Removal";
constexpr const char* for_maintenance = "Maintenance";

// "us-east-05a" is in "US-EAST-05".
std::string region_of(const api::Zone& zone) {
  if (!zone.spec.region.empty()) return zone.spec.region;
  std::string region = upper_case(zone.meta.id.name);
  if (region.size() > 1 && region.back() >= 'A' && std::isdigit(region[region.size() - 2]) != 0)
    region.pop_back();
  return region;
}

const char* class_of(const api::InstanceType& type) {
  const auto is_a_gpu = [](const auto& one) {
    return one.first.ends_with("/gpu") && one.second > 0;
  };
  return std::ranges::any_of(type.resources, is_a_gpu) ? "gpu" : "cpu";
}

void set_or_erase(kube::Labels& entries, const char* key, const std::string& value) {
  if (value.empty())
    entries.erase(key);
  else
    entries[key] = value;
}

// A reboot takes a user's cordon over, and so ends it.
void plan_cordon(NodeChange& change, const api::Machine& machine) {
  if (has_users_cordon(change.seen) && !machine.status.is_at(api::Action::clear_requests)) return;
  kube::Node& node = *change.wanted;
  const std::string reason = cordon_reason(machine);
  set_or_erase(node.annotations, api::node::cordon_annotation, reason);
  node.unschedulable = !reason.empty();
  if (node.unschedulable && !change.seen.unschedulable)
    tell_both(change, true, "CWNodeCordoned", "is cordoned for " + reason);
  if (!node.unschedulable && change.seen.unschedulable)
    tell_both(change, true, "CWNodeUncordoned", "can take Pods again");
}

void plan_taints(NodeChange& change, const api::Machine& machine, const api::Zone* zone,
                 WallTime now) {
  const api::MachineStatus& status = machine.status;
  kube::Node& node = *change.wanted;
  const bool needs_triage =
      std::ranges::count(status.disruption.faults, api::node::needs_triage) > 0;
  // Tests may need devices, which the Pods of a device's operator must first set up.
  const bool takes_pods = api::is_at_rest(status.state) || status.is_at(api::Action::run_tests);
  const bool has_started = api::is_at_rest(status.state) &&
                           (zone == nullptr || !awaits_devices(machine, node, *zone, now));
  std::erase_if(node.taints, [&](const kube::Taint& taint) {
    return (taint.key == api::node::unverified_taint && takes_pods) ||
           (taint.key == api::node::starting_taint && has_started) ||
           (taint.key == api::node::triage_taint && !needs_triage);
  });
  if (needs_triage && !node.has_taint(api::node::triage_taint))
    node.taints.push_back({api::node::triage_taint, "", "NoSchedule"});
  if (!status.holder.is_a_tenant()) return;
  for (const kube::Taint& taint : node.taints)
    if (!change.seen.has_taint(taint.key))
      tell_both(change, true, "CWNodeTainted", "has the taint " + taint.id());
  for (const kube::Taint& taint : change.seen.taints)
    if (!node.has_taint(taint.key) && taint.key != api::node::unverified_taint &&
        taint.key != api::node::starting_taint)
      tell_both(change, true, "CWNodeUntainted", "has lost the taint " + taint.id());
}

void plan_labels(kube::Node& node, const api::Machine& machine, const World& world) {
  kube::Labels& labels = node.meta.labels;
  if (const api::Zone* zone = world.zone(machine.spec.zone))
    for (auto& [key, value] : all_node_labels(machine, *zone)) labels[key] = std::move(value);
  labels[api::node::state_label] = name(machine.status.state);
  if (machine.status.holder.is_a_tenant())
    labels["node.coreweave.cloud/reserved"] = machine.status.holder.tenant;
  const api::PoolClaim* claim = machine.pool_claim();
  set_or_erase(labels, api::NodePool::name_label, claim != nullptr ? claim->pool : "");
  set_or_erase(labels, api::NodePool::uid_label, claim != nullptr ? claim->pool_uid : "");
}

void plan_profile(NodeChange& change, const api::MachineStatus& status, const api::NodePool* pool) {
  // While it boots, it is offered what it does not run yet.
  if (!api::is_at_rest(status.state)) return;
  kube::Node& node = *change.wanted;
  const std::string& booted = status.boot.image;
  if (const std::string before = value_in(node.meta.labels, image_label);
      !before.empty() && before != booted &&
      value_in(node.annotations, staged_annotation) == booted)
    change.events.push_back(is_ready("CWReconfigureRebooted", "it has booted profile " + booted));
  set_or_erase(node.meta.labels, image_label, booted);

  const std::string staged = status.disruption.profile == booted ? "" : status.disruption.profile;
  const bool is_news = !staged.empty() && staged != value_in(node.annotations, staged_annotation);
  set_or_erase(node.annotations, staged_annotation, staged);
  if (!is_news || pool == nullptr) return;
  const auto revision = std::ranges::find(pool->status.revisions, staged, &api::NodeProfile::id);
  change.events.push_back(
      revision != pool->status.revisions.end() && revision->disabled
          ? not_ready("CWNodeConfigStagingFailed", "profile {} has failed to boot elsewhere",
                      staged)
          : is_ready("CWConfigStaged", "a reconfigure reboot will boot profile " + staged));
  change.pool_events.push_back(
      is_ready("CWNodeConfigStaged", node.meta.id.name + " has " + staged));
}

void plan_pod_blocks(kube::Node& node, const api::Machine& machine, const api::Cluster& cluster,
                     const World& world) {
  if (!node.pod_blocks.empty()) return;
  if (const auto primary = primary_binding(machine, world))
    for (const Prefix& block : pod_blocks(cluster, primary->binding.interface(), world))
      node.pod_blocks.push_back(block.text());
}

}  // namespace

kube::Labels node_labels(const api::Machine& machine, const api::Zone& zone) {
  const auto place = [&](const char* key) { return machine.location(key); };
  const std::string flavor = place("flavor").empty() ? "none" : place("flavor");
  kube::Labels labels{
      {api::Cluster::machine_label, machine.meta.id.name},
      {"topology.kubernetes.io/region", region_of(zone)},
      {"topology.kubernetes.io/zone", upper_case(zone.meta.id.name)},
      {"node.kubernetes.io/instance-type", machine.spec.instance_type},
      {"node.coreweave.cloud/type", machine.spec.instance_type},
      {"node.coreweave.cloud/class", class_of(zone.instance_type(machine.spec.instance_type))},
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

kube::Labels all_node_labels(const api::Machine& machine, const api::Zone& zone) {
  kube::Labels labels = node_labels(machine, zone);
  for (const auto& [key, value] : zone.instance_type(machine.spec.instance_type).labels)
    if (is_label_key(key) && key != api::Cluster::machine_label) labels[key] = value;
  return labels;
}

bool awaits_devices(const api::Machine& machine, const kube::Node& node, const api::Zone& zone,
                    WallTime now) {
  return !node.offers(zone.instance_type(machine.spec.instance_type).devices()) &&
         now < machine.status.since + zone.spec.lifecycle.timers.boot;
}

std::string cordon_reason(const api::Machine& machine) {
  const api::MachineStatus& status = machine.status;
  const api::Disruption& disruption = status.disruption;
  // Until it is first at rest, it has its taint.
  if (api::is_day_one(status.state) || status.state == State::delivery) return {};
  if (status.state == State::release) return status.holder.is_a_tenant() ? for_removal : "";
  std::vector<std::string_view> reasons(disruption.marks.begin(), disruption.marks.end());
  for (size_t i = 0; i < status.checks.size() && machine.pool_claim() == nullptr; ++i)
    if (api::calls_for_a_cordon(status.checks, i)) reasons.push_back(api::Check::names[i]);
  reasons.insert(reasons.end(), disruption.faults.begin(), disruption.faults.end());
  if (api::is_parked(status.state) || status.state == State::reboot_failed ||
      disruption.removal != api::Disruption::Removal::none)
    reasons.emplace_back(for_removal);
  else if (!api::is_at_rest(status.state) || is_disruptive(status.profile, status.target()))
    reasons.emplace_back(for_maintenance);
  else if (disruption.pending != State::unknown)
    reasons.emplace_back(api::node::pending_exit);
  return join(reasons, ",");
}

bool is_cordoned_for_a_fault(const kube::Node& node) {
  const auto is_a_fault = [](const std::string& reason) {
    return !reason.empty() && !reason.starts_with("Admin") && reason != for_removal &&
           reason != for_maintenance && reason != api::node::pending_exit;
  };
  return node.unschedulable &&
         std::ranges::any_of(split(value_in(node.annotations, api::node::cordon_annotation), ','),
                             is_a_fault);
}

std::vector<NodeChange> plan_nodes(const api::Cluster& cluster, const ClusterView& view,
                                   const World& world, WallTime now) {
  std::map<const api::NodePool*, PoolMetadata> metadata{{nullptr, {}}};
  for (const api::NodePool& pool : view.pools)
    if (pool.spec.parse_error.empty()) metadata[&pool] = PoolMetadata::of(pool.spec);

  std::vector<NodeChange> changes;
  for (const kube::Node& node : view.nodes) {
    // By our own record, since a tenant can put any label on any Node.
    const api::Machine* machine = world.machines.find(node.meta.id.name);
    if (machine != nullptr && is_frozen(*machine, world)) continue;
    if (machine == nullptr || machine->status.holder.cluster_id() != cluster.meta.id) {
      if (node.meta.labels.contains(api::Cluster::machine_label) && !node.meta.deleting)
        changes.push_back({node});
      continue;
    }
    const api::NodePool* pool = view.pool_of(machine->pool_claim());
    NodeChange change{.seen = node, .wanted = node};
    if (metadata.contains(pool)) metadata.at(pool).apply_to(*change.wanted);
    plan_labels(*change.wanted, *machine, world);
    plan_profile(change, machine->status, pool);
    plan_pod_blocks(*change.wanted, *machine, cluster, world);
    plan_taints(change, *machine, world.zone(machine->spec.zone), now);
    plan_cordon(change, *machine);
    // An event log is large, and every watcher of the Node would hold it.
    for (const char* message : {api::AgentRequest::annotation, api::AgentReply::annotation})
      if (machine->status.state == State::ready) change.wanted->annotations.erase(message);
    plan_conditions(change, *machine, view, world, now);
    if (change.wanted == node) continue;
    if (pool != nullptr) change.pool = pool->meta;
    changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace nimbus::controller
