#include "controller/clusters/attachments.h"

#include "controller/clusters/pool_metadata.h"
#include "controller/model/frozen.h"
#include "controller/networks/status.h"

namespace nimbus::controller {
namespace {

Name attachment_to(const std::string& further_vpc, const api::Machine& machine) {
  return {machine.status.holder.tenant,
          api::Cluster::attachment_of(machine.meta.id.name) + "." + further_vpc};
}

// Nothing while what it asks for is not known.
const api::NodePool* known_pool(const api::Machine& machine, const Observed& observed) {
  const ClusterView* view = observed.cluster(machine.status.holder.cluster_id());
  const api::NodePool* pool = view != nullptr ? view->pool_of(machine.pool_claim()) : nullptr;
  return pool != nullptr && pool->spec.parse_error.empty() ? pool : nullptr;
}

kube::Labels labels_from(const api::NodePool& pool) {
  api::NodePool::Spec spec{.labels = pool.spec.labels};
  for (const auto& label : pool.meta.labels)
    if (spec.labels.size() < limits::max_pool_entries) spec.labels.insert(label);
  kube::Labels labels = PoolMetadata::of(spec).labels;
  labels[api::NodePool::name_label] = pool.meta.id.name;
  return labels;
}

// A value that the tenant has set on the attachment itself stays.
api::VpcAttachment with_pool_labels(api::VpcAttachment attachment, const kube::Labels& wanted) {
  kube::Labels& labels = attachment.meta.labels;
  for (const auto& [key, value] : std::exchange(attachment.pool_labels, wanted))
    if (value_in(labels, key) == value) labels.erase(key);
  labels.insert(wanted.begin(), wanted.end());
  return attachment;
}

class NodeAttachments {
 public:
  NodeAttachments(const World& world, const Observed& observed) : world_(world) {
    for (const api::Machine& machine : world.machines_in_scope()) {
      const api::Holder& holder = machine.status.holder;
      if (!world.scope.includes(holder.tenant)) continue;
      const api::Cluster* cluster = world.clusters.find(holder.cluster_id());
      const bool is_a_node = cluster != nullptr && world.holds(holder.tenant, machine);
      const bool is_pooled = machine.spec.pool && machine.spec.pool->cluster == holder.cluster_id();
      const api::NodePool* pool = known_pool(machine, observed);
      if (is_frozen(machine, world) || is_unreadable(cluster) ||
          (is_a_node && is_pooled && pool == nullptr))
        unknown_.insert({holder.tenant, machine.meta.id.name});
      else if (is_a_node)
        want(machine, *cluster, pool);
    }
  }

  AttachmentPlan plan() {
    AttachmentPlan plan;
    for (const api::VpcAttachment* attachment : world_.in_scope(world_.attachments)) {
      const api::VpcAttachment& stored = *attachment;
      const auto wanted = wanted_.extract(stored.meta.id);
      if (stored.meta.deleting || is_unreadable(&stored) ||
          is_unreadable(world_.machines.find(stored.spec.machine)) ||
          unknown_.contains({stored.meta.id.namespace_name, stored.spec.machine}))
        continue;
      if (wanted && wanted.mapped().spec.vpc == stored.spec.vpc &&
          wanted.mapped().spec.machine == stored.spec.machine) {
        api::VpcAttachment changed = with_pool_labels(stored, wanted.mapped().pool_labels);
        if (changed.meta.labels != stored.meta.labels || changed.pool_labels != stored.pool_labels)
          plan.relabelled.push_back(std::move(changed));
      } else if (wanted || stored.meta.labels.contains(api::Cluster::machine_label)) {
        plan.unwanted.push_back(stored.meta);
      }
    }
    for (auto& [id, attachment] : wanted_) plan.missing.push_back(std::move(attachment));
    return plan;
  }

 private:
  void want(const api::Machine& machine, const api::Cluster& cluster, const api::NodePool* pool) {
    const std::string& name = machine.meta.id.name;
    kube::Labels& of_pool = labels_[pool];
    if (pool != nullptr && of_pool.empty()) of_pool = labels_from(*pool);
    const auto attachment = [&](const Name& id, const std::string& vpc) {
      return with_pool_labels(
          {{.id = id, .labels = {{api::Cluster::machine_label, name}}}, {vpc, name}}, of_pool);
    };
    const Name first{machine.status.holder.tenant, api::Cluster::attachment_of(name)};
    wanted_[first] = attachment(first, cluster.spec.vpc);
    if (pool == nullptr) return;
    for (const std::string& vpc : further_vpcs(*pool, cluster))
      if (const Name id = attachment_to(vpc, machine);
          world_.vpcs.find(Name{id.namespace_name, vpc}) != nullptr)
        wanted_.try_emplace(id, attachment(id, vpc));
  }

  const World& world_;
  std::map<const api::NodePool*, kube::Labels> labels_;
  std::map<Name, api::VpcAttachment> wanted_;
  std::set<Name> unknown_;  // Each a tenant and a Machine, whose attachments stay as they are.
};

}  // namespace

AttachmentPlan plan_node_attachments(const World& world, const Observed& observed) {
  return NodeAttachments(world, observed).plan();
}

std::vector<std::string> further_vpcs(const api::NodePool& pool, const api::Cluster& cluster) {
  std::set<std::string> names(pool.spec.vpcs.begin(), pool.spec.vpcs.end());
  names.erase(cluster.spec.vpc);
  return {names.begin(), names.end()};
}

std::string missing_pool_vpc(const api::Machine& machine, const World& world,
                             const Observed& observed) {
  if (machine.pool_claim() == nullptr || !machine.status.holder.is_a_tenant()) return {};
  const api::NodePool* pool = known_pool(machine, observed);
  const api::Cluster* cluster = world.clusters.find(machine.status.holder.cluster_id());
  if (pool == nullptr || cluster == nullptr) return "its pool cannot be seen";
  std::set<std::string> joined;
  for (const api::MachineDpu& listed : machine.spec.dpus)
    if (const api::Dpu* dpu = world.dpus.find(listed.name))
      for (const api::Binding& binding : dpu->spec.bindings)
        if (!binding.releasing && binding_readiness(binding, *dpu).ok)
          joined.insert(binding.vpc.name);
  for (const std::string& vpc : further_vpcs(*pool, *cluster)) {
    if (joined.contains(Name{machine.status.holder.tenant, vpc}.text())) continue;
    const api::VpcAttachment* attachment = world.attachments.find(attachment_to(vpc, machine));
    return fmt::format("joining VPC {}: {}", excerpt(vpc, 63),
                       attachment != nullptr ? attachment->status.ready.message : "not yet asked");
  }
  return {};
}

}  // namespace nimbus::controller
