#include "controller/pools/autoscaler.h"

#include "api/node_marks.h"
#include "controller/clusters/pods.h"
#include "controller/clusters/pool_metadata.h"
#include "controller/machines/nodes.h"

namespace nimbus::controller {
namespace {

// The scheduler needs a moment to try its Pods on a Node that has just joined.
constexpr Duration settling_time = 10s;
// The rest get their turn once these have been scheduled.
constexpr size_t max_pods_at_once = 1000;

struct Bin {
  const kube::Node* node;
  kube::Resources room;
  bool is_needed = false;
};

// Whether Pods that cannot be scheduled on it now may be shortly.
bool is_starting(const Member& member, const Site& site) {
  if (member.state() != api::State::production) return false;
  const WallTime since = member.machine->status.since;
  if (site.now < since + settling_time) return true;
  return member.node != nullptr &&
         (awaits_devices(*member.machine, *member.node, site.zone, site.now) ||
          (std::ranges::any_of(member.node->taints, is_start_up_taint) &&
           site.now < since + site.zone.spec.lifecycle.timers.boot));
}

// Those that feature discovery sets. What a person has put on a Node, a new one will not have.
bool is_of_hardware(const std::string& label) {
  const std::string domain = split(label, '/').front();
  return domain.ends_with("nvidia.com") || domain.ends_with("amd.com") ||
         domain == "feature.node.kubernetes.io";
}

void keep_common(std::optional<kube::Labels>& common, const kube::Labels& labels) {
  if (!common) common = labels;
  std::erase_if(*common,
                [&](const auto& one) { return value_in(labels, one.first) != one.second; });
}

// Those that every Machine of the type would have; and those that all the pool's Nodes have been
// given by others, such as a GPU's operator.
kube::Labels labels_of_new_node(const Pool& pool) {
  const Site& site = pool.site;
  std::optional<kube::Labels> of_machines;
  for (const api::Machine& machine : site.world.machines)
    if (machine.spec.instance_type == pool.spec().instance_type &&
        site.world.zone(machine.spec.zone) == &site.zone)
      keep_common(of_machines, all_node_labels(machine, site.zone));
  const api::Machine any{.spec = {.instance_type = pool.spec().instance_type}};
  kube::Labels labels = of_machines.value_or(all_node_labels(any, site.zone));

  std::optional<kube::Labels> of_nodes;
  for (const Member& member : pool.members) {
    if (!member.is_serving() || member.node == nullptr || is_starting(member, site)) continue;
    kube::Labels given = member.node->meta.labels;
    std::erase_if(given, [](const auto& one) { return !is_of_hardware(one.first); });
    keep_common(of_nodes, given);
  }
  labels.merge(of_nodes.value_or(kube::Labels()));
  return labels;
}

// The instance type says what devices a new Node will have. The pool's own Nodes tell best how much
// of the rest is left for Pods.
kube::Node model_of(const Pool& pool) {
  const Site& site = pool.site;
  const api::InstanceType& type = site.zone.instance_type(pool.spec().instance_type);
  kube::Node model{.allocatable = type.devices()};
  for (const Member& member : pool.members)
    if (member.is_serving() && member.node != nullptr)
      for (const auto& [name, amount] : member.node->allocatable)
        model.allocatable[name] = std::max(model.allocatable[name], amount);
  model.allocatable.insert(type.resources.begin(), type.resources.end());
  PoolMetadata::of(pool.spec()).apply_to(model);
  std::erase_if(model.taints, is_start_up_taint);
  for (const auto& [key, value] : labels_of_new_node(pool)) model.meta.labels[key] = value;
  model.meta.labels.insert({{"kubernetes.io/os", "linux"},
                            {"kubernetes.io/arch", type.architecture},
                            {api::node::state_label, "production"},
                            {"node.coreweave.cloud/reserved", site.cluster.meta.id.namespace_name},
                            {api::NodePool::name_label, pool.object.meta.id.name},
                            {api::NodePool::uid_label, pool.object.meta.uid}});
  return model;
}

class Scaler {
 public:
  explicit Scaler(Pool& pool)
      : pool_(pool), model_(std::make_unique<kube::Node>(model_of(pool))), target_(pool.target()) {
    int settled = 0;
    for (const Member& member : pool.members) {
      if (!member.is_serving()) continue;
      const bool is_new = is_starting(member, pool.site);
      const bool is_open = member.node != nullptr && !member.node->unschedulable;
      // One that is back from a reboot, or still has its first taint, will take Pods shortly.
      if (member.state() != api::State::production || (is_new && !is_open)) continue;
      ++settled;
      if (!is_open || !(member.is_idle() || is_new)) continue;
      Bin& bin = bins_.emplace_back(Bin{is_new ? model_.get() : member.node, model_->allocatable});
      // A device that has not come by now is not coming.
      for (const auto& [name, amount] : bin.node->allocatable) bin.room[name] = amount;
    }
    coming_ = std::max(target_ - settled, 0);
    // Over its target, it gets a Node back by raising that; it need not wait for one to boot.
    if (settled > target_)
      bins_.resize(bins_.size() - std::min(bins_.size(), size_t(settled - target_)));
  }

  bool absorbs(const kube::Demands& pod) {
    for (Bin& bin : bins_)
      if (pod.allow(bin.node->meta.labels, bin.node->taints) && pod.take_from(bin.room))
        return bin.is_needed = true;
    if (coming_ == 0 || !opens_bin_for(pod)) return false;
    --coming_;
    return true;
  }

  bool grows_for(const kube::Demands& pod) {
    if (target_ >= pool_.spec().max_nodes || !opens_bin_for(pod)) return false;
    ++target_;
    return true;
  }

  void conclude(std::map<std::string, int>& targets) {
    for (const Member& member : pool_.members)
      if (has_expired(member)) pool_.expired.insert(member.name());
    const int staying = pool_.count(&Member::is_serving) - static_cast<int>(pool_.expired.size());
    const bool is_wanted = std::ranges::any_of(bins_, &Bin::is_needed);
    if (!is_wanted && !pool_.expired.empty())
      target_ = std::min(target_, std::max(staying, pool_.spec().min_nodes));
    if (target_ != pool_.target()) targets[pool_.object.meta.uid] = target_;
  }

 private:
  bool opens_bin_for(const kube::Demands& pod) {
    Bin bin{model_.get(), model_->allocatable, true};
    if (!pod.allow(model_->meta.labels, model_->taints) || !pod.take_from(bin.room)) return false;
    bins_.push_back(std::move(bin));
    return true;
  }

  bool has_expired(const Member& member) const {
    if (member.state() != api::State::production || member.node == nullptr || !member.is_idle())
      return false;
    const auto active = member.node->conditions.find(api::node::active);
    return active != member.node->conditions.end() && !active->second.holds &&
           pool_.site.now >= active->second.since + pool_.site.cluster.spec.idle_period;
  }

  Pool& pool_;
  std::unique_ptr<kube::Node> model_;
  int target_;
  int coming_ = 0;
  std::vector<Bin> bins_;
};

void make_room_for(const kube::Demands& pod, std::vector<Scaler>& scalers) {
  for (Scaler& scaler : scalers)
    if (scaler.absorbs(pod)) return;
  for (Scaler& scaler : scalers)
    if (scaler.grows_for(pod)) return;
}

}  // namespace

std::map<std::string, int> autoscale(const std::vector<Pool*>& pools) {
  std::vector<Scaler> scalers;
  for (Pool* pool : pools)
    if (pool->site.cluster.spec.autoscales && pool->spec().autoscaling &&
        pool->spec().max_nodes > 0 && pool->takes_machines && !pool->object.meta.deleting)
      scalers.emplace_back(*pool);
  if (scalers.empty()) return {};

  // A Node that came for an add-on alone would be idle, go, and be ordered again.
  Objects<kube::Pod> waiting;
  for (const kube::Pod& pod : pools.front()->site.view.pods)
    if (pod.unmet && !pod.meta.deleting && !pod.is_tied_to_node() && !pod.is_add_on &&
        !is_a_verification(pod))
      waiting.put(pod);
  auto pods = oldest_first(waiting);
  pods.resize(std::min(pods.size(), max_pods_at_once));
  for (const kube::Pod* pod : pods) make_room_for(*pod->unmet, scalers);

  std::map<std::string, int> targets;
  for (Scaler& scaler : scalers) scaler.conclude(targets);
  return targets;
}

}  // namespace nimbus::controller
