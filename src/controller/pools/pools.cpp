#include "controller/pools/pools.h"

#include <deque>

#include "controller/clusters/signals.h"
#include "controller/pools/autoscaler.h"
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

constexpr const char* nodes_finalizer = "nimbus.dev/remove-nodes";
// Half of these are told that there are too many. Any more are passed over.
constexpr size_t max_planned = 2 * api::NodePool::max_in_a_cluster;

// What is wrong with it, the cause before its effects.
Ready readiness_of(const Pool& pool) {
  const kube::Conditions& conditions = pool.status.conditions;
  for (const char* type : {"Validated", profile_boots, "WithinCordonLimit", within_test_limit,
                           "Draining", "Quota", "Capacity"})
    if (const auto found = conditions.find(type); found != conditions.end() && !found->second.holds)
      return {false, found->second.reason, found->second.message};
  // Its Quota holds though its request was trimmed, and UnderTarget alone would look like progress.
  if (pool.is_trimmed && std::ssize(pool.members) < pool.target())
    return {false, "QuotaExceeded", conditions.at("Quota").message};
  if (const auto found = conditions.find("AtTarget");
      found != conditions.end() && !found->second.holds)
    return {false, found->second.reason, found->second.message};
  return is_ready("TargetMet", "it has its Nodes");
}

// The Machines that it has lost or is about to, in whose place none has been ordered.
std::vector<std::string> awaiting_replacement(const Pool& pool) {
  std::vector<const api::Machine*> machines;
  for (const api::Machine* lost : pool.site.lost)
    if (const api::MachineStatus& status = lost->status;
        status.loss.pool_uid == pool.object.meta.uid && lost->pool_claim() == nullptr &&
        !api::is_at_rest(status.state) && status.former_pool.replaced_by.empty())
      machines.push_back(lost);
  for (const Member& member : pool.members)
    if (member.disruption.is_prefilling()) machines.push_back(member.machine);
  std::vector<std::string> names;
  for (const api::Machine* machine : machines)
    if (pool.count([&](const Member& member) { return member.machine->replaces(*machine); }) == 0)
      names.push_back(machine->meta.id.name);
  return names;
}

WallTime queued_since(const Pool& pool) {
  for (const api::PoolSummary& summary : pool.site.cluster.status.pools)
    if (summary.uid == pool.object.meta.uid && summary.queued > 0) return summary.queued_since;
  return pool.site.now;
}

// One write a pass. The finalizer goes last, when the status says that no Node is left.
std::optional<PoolChange> change_for(const Pool& pool, const std::map<std::string, int>& targets) {
  const api::NodePool& object = pool.object;
  PoolChange change{object.meta};
  std::vector<std::string> finalizers = object.meta.finalizers;
  const bool has_finalizer = std::erase(finalizers, nodes_finalizer) > 0;
  if (!has_finalizer && !object.meta.deleting) {
    finalizers.emplace_back(nodes_finalizer);
    change.finalizers = finalizers;
    change.events = {is_ready("CWNodePoolCreated", "Nimbus has taken it up")};
  } else if (pool.status != object.status) {
    change.status = pool.status;
    change.events = pool.events;
  } else if (!object.staging_request.empty()) {
    change.drops_staging_request = true;
    change.events = pool.staging_refusal;
  } else if (targets.contains(object.meta.uid)) {
    change.target = targets.at(object.meta.uid);
  } else if (has_finalizer && object.meta.deleting && pool.members.empty()) {
    change.finalizers = finalizers;
    change.events = {is_ready("CWNodePoolDeleted", "its Nodes have gone")};
  } else {
    return std::nullopt;
  }
  return change;
}

class PoolPlanner {
 public:
  PoolPlanner(const World& world, const Observed& observed, WallTime now)
      : world_(world), quotas_(world), capacity_(world, observed, quotas_) {
    for (const api::Cluster* cluster : oldest_first(world.clusters)) {
      const ClusterView* view = observed.cluster(cluster->meta.id);
      const api::Zone* zone = world.zone_of(*cluster);
      if (view == nullptr || zone == nullptr || is_unreadable(zone) ||
          cluster->meta.id.namespace_name == api::system_namespace)
        continue;
      Tenancy& tenancy =
          tenancies_.try_emplace(cluster->meta.id, Site{*cluster, *zone, *view, world, now})
              .first->second;
      for (const api::NodePool* object : oldest_first(view->pools))
        if (tenancy.pools.size() < max_planned) add_pool(tenancy, *object);
    }
    for (const api::Machine& machine : world.machines) add_machine(machine);
  }

  PoolPlan run() {
    for (auto& [id, tenancy] : tenancies_) {
      size_t older = 0;
      const int64_t max_under_test = quotas_.of(id.namespace_name, quota::machines_under_test);
      int64_t room = max_under_test - under_test_[id.namespace_name];
      for (Pool* pool : tenancy.pools) {
        validate(*pool, older++);
        stage_profile(*pool);
        act_on_faults(*pool);
        limit_tests(*pool, room);
        roll_out(*pool);
        start_prefills(*pool);
      }
      under_test_[id.namespace_name] = max_under_test - room;
      tenancy.targets = autoscale(tenancy.pools);
    }
    for (Pool* pool : in_order_of_queue()) {
      shrink(*pool);
      advance_prefills(*pool);
      grow(*pool, capacity_);
      report_progress(*pool);
    }
    for (const auto& [id, tenancy] : tenancies_) conclude(tenancy);
    plan_.orders = plan_orders(world_, capacity_);
    return std::move(plan_);
  }

 private:
  struct Tenancy {
    Site site;
    std::vector<Pool*> pools;  // Oldest first.
    std::map<std::string, int> targets;
  };

  Pool& add_pool(Tenancy& tenancy, const api::NodePool& object) {
    return *tenancy.pools.emplace_back(
        &pools_.emplace_back(Pool{tenancy.site, object, {}, object.status}));
  }

  // One that has vanished, its finalizer having been taken away, is one that is being deleted.
  Pool& pool_of(Tenancy& tenancy, const api::Machine& machine) {
    const api::PoolClaim& claim = *machine.pool_claim();
    for (Pool* pool : tenancy.pools)
      if (pool->object.meta.uid == claim.pool_uid) return *pool;
    if (const api::NodePool* object = tenancy.site.view.pool_of(&claim))
      return add_pool(tenancy, *object);
    return add_pool(tenancy,
                    vanished_.emplace_back(api::NodePool{{.uid = claim.pool_uid, .deleting = true},
                                                         {machine.spec.instance_type}}));
  }

  void add_machine(const api::Machine& machine) {
    if (machine.status.is_suspect()) ++under_test_[machine.status.returning.tenant];
    if (const auto loser = tenancies_.find(machine.status.loss.cluster); loser != tenancies_.end())
      loser->second.site.lost.push_back(&machine);
    const api::PoolClaim* claim = machine.pool_claim();
    const auto found =
        tenancies_.find(claim != nullptr ? claim->cluster : machine.status.holder.cluster_id());
    if (found == tenancies_.end()) return;
    const Site& site = found->second.site;
    const std::string& name = machine.meta.id.name;
    // Until it is the tenant's, a Node of its name is not this Machine.
    const bool is_there = machine.status.holder.cluster_id() == found->first;
    const kube::Node* node = is_there ? site.view.nodes.find(name) : nullptr;
    api::Disruption disruption = machine.status.disruption;
    if (claim != nullptr)
      return pool_of(found->second, machine)
          .members.push_back(
              {&machine, node, node != nullptr ? site.view.work_on(name) : nullptr, disruption});
    if (machine.status.state != api::State::production) return;
    disruption = {
        .faults = disruption.faults, .flaps = disruption.flaps, .reboots = disruption.reboots};
    respond(disruption, read_signals(machine, node, site.zone, world_, site.now), true,
            site.zone.spec.lifecycle.timers, site.now);
    plan_.disruptions[name] = std::move(disruption);
  }

  // A pool also has the place of any of its tenant's that it outranks, so priority moves no one
  // else.
  std::vector<Pool*> in_order_of_queue() {
    const auto rivals = [](const Pool* pool) {
      return std::tie(pool->site.cluster.meta.id.namespace_name, pool->site.zone.meta.id.name,
                      pool->spec().instance_type, pool->spec().is_spot);
    };
    std::vector<Pool*> pools;
    for (Pool& pool : pools_) pools.push_back(&pool);
    std::map<const Pool*, WallTime> places;
    for (const Pool* pool : pools) places[pool] = queued_since(*pool);
    std::ranges::sort(pools, {}, [&](const Pool* pool) {
      return std::tuple(rivals(pool), pool->spec().priority, WallTime::max() - places[pool]);
    });
    WallTime of_lower = WallTime::max();
    for (size_t i = 1; i < pools.size(); ++i) {
      if (rivals(pools[i]) != rivals(pools[i - 1]))
        of_lower = WallTime::max();
      else if (pools[i]->spec().priority > pools[i - 1]->spec().priority)
        of_lower = places[pools[i - 1]];
      places[pools[i]] = std::min(places[pools[i]], of_lower);
    }
    std::ranges::sort(pools, {}, [&](const Pool* pool) {
      return std::tuple(places[pool], pool->site.cluster.meta.id.namespace_name,
                        -int64_t{pool->spec().priority}, queued_since(*pool),
                        pool->site.cluster.meta.id, pool->object.meta.created,
                        pool->object.meta.uid);
    });
    return pools;
  }

  void claim_orders(const Pool& pool) {
    if (pool.orders.empty()) return;
    const api::Meta& meta = pool.object.meta;
    const std::vector<std::string> replaced = awaiting_replacement(pool);
    for (size_t i = 0; i < pool.orders.size(); ++i)
      plan_.claims[pool.orders[i]->meta.id.name] = {pool.site.cluster.meta.id,
                                                    meta.id.name,
                                                    meta.uid,
                                                    meta.generation,
                                                    pool.spec().is_spot,
                                                    pool.site.now,
                                                    i < replaced.size() ? replaced[i] : ""};
  }

  void conclude(const Tenancy& tenancy) {
    const Name& cluster = tenancy.site.cluster.meta.id;
    std::vector<api::PoolSummary>& summaries = plan_.summaries[cluster];
    for (const Pool* pool : tenancy.pools) {
      const api::Meta& meta = pool->object.meta;
      const api::NodePool::Status& status = pool->status;
      for (const Member& member : pool->members) {
        plan_.disruptions[member.name()] = member.disruption;
        if (!member.may_retest) plan_.awaiting_tests.insert(member.name());
      }
      claim_orders(*pool);
      if (meta.id.name.empty()) continue;
      if (auto change = change_for(*pool, tenancy.targets))
        plan_.changes[cluster].push_back(std::move(*change));
      if (summaries.size() < api::NodePool::max_in_a_cluster)
        summaries.push_back({meta.id.name, excerpt(meta.uid, 64), pool->spec().instance_type,
                             pool->target(), status.current, status.queued,
                             status.queued > 0 ? queued_since(*pool) : WallTime(),
                             readiness_of(*pool)});
    }
  }

  const World& world_;
  Quotas quotas_;
  Capacity capacity_;
  std::map<std::string, int64_t> under_test_;  // By tenant.
  std::map<Name, Tenancy> tenancies_;
  std::deque<api::NodePool> vanished_;
  std::deque<Pool> pools_;
  PoolPlan plan_;
};

}  // namespace

PoolPlan plan_pools(const World& world, const Observed& observed, WallTime now) {
  // To the microsecond, as it will be read back.
  return PoolPlanner(world, observed, std::chrono::floor<std::chrono::microseconds>(now)).run();
}

}  // namespace nimbus::controller
