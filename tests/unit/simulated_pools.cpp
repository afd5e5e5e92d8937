#include "simulated_pools.h"

#include "controller/clusters/pods.h"
#include "controller/machines/checks.h"
#include "controller/machines/lifecycle.h"
#include "controller/machines/nodes.h"
#include "controller/machines/programs.h"
#include "controller/machines/steps.h"
#include "controller/pools/pools.h"

namespace nimbus::controller {
namespace {

using api::Action;
using api::State;

const api::Holder onboarding{.tenant = api::system_namespace, .cluster = "onboarding"};

api::MachineStatus as_a_spare(WallTime now) {
  api::MachineStatus status{
      .ready = {true}, .state = State::ready, .since = now, .holder = onboarding};
  status.checks.fill({true});
  status.host = {.tpm = "enrolled", .attested = now, .erased = now, .has_uefi_password = true};
  status.bmc_passwords["HOST"] = {};
  return status;
}

}  // namespace

SimulatedPools::SimulatedPools(uint32_t seed) : random(seed) {
  api::Zone zone{meta({.name = "z"})};
  zone.spec.instance_types = {
      {.name = gpu_type, .resources = {{"cpu", 8000}, {"nvidia.com/gpu", 8000}}},
      {.name = rack_type}};
  zone.spec.lifecycle = {"onboarding", "first"};
  zone.spec.lifecycle.timers = {
      .grace = 30s, .bmc = 2min, .boot = 2min, .drain = 1min, .reboot_drain = 30s, .triage = 1min};
  world.zones.put(zone);
  add_image("first", {.gpu_driver = "570.1", .kubernetes = "1.34"});
  for (const Name& id : {onboarding.cluster_id(), Name{"acme", "acme"}, Name{"globex", "globex"}}) {
    world.namespaces.put({meta({.name = id.namespace_name})});
    world.vpcs.put({meta(id), {.zone = "z"}});
    world.clusters.put(
        {meta(id),
         {.vpc = id.name, .quota = {{gpu_type, 100}, {rack_type, 100}}, .idle_period = 1min},
         {{true}}});
    if (id.namespace_name != api::system_namespace) tenants[id.namespace_name];
  }
}

api::Meta SimulatedPools::meta(const Name& id) {
  ++version_;
  return {id, fmt::format("uid-{}", version_), version_, 1, fmt::format("{:08}", version_)};
}

void SimulatedPools::add_machine(const std::string& name, kube::Labels topology,
                                 const std::string& type) {
  world.machines.put({meta({.name = name}),
                      {.zone = "z",
                       .instance_type = type,
                       .bmc = api::BmcAccess{"bmc"},
                       .topology = std::move(topology)}});
  observed_.readings[name][api::the_host] = redfish::Inventory{};
  repair(name);
}

void SimulatedPools::add_machines(int count) {
  for (int n = 0; n < count; ++n) add_machine(fmt::format("m{:02}", world.machines.size()));
}

void SimulatedPools::add_rack(const std::string& name) {
  for (int n = 0; n < api::NodePool::rack_size; ++n)
    add_machine(fmt::format("{}-{:02}", name, n), {{"nvlinkDomain", name}}, rack_type);
}

void SimulatedPools::add_image(const std::string& name, api::NodeImage::Release release) {
  world.images.put({meta({.name = name}), {}, std::move(release)});
}

void SimulatedPools::repair(const std::string& machine) {
  edit(world.machines, {.name = machine}, [&](api::Machine& one) {
    const api::Progress progress = one.status.progress;
    one.status = as_a_spare(now);
    one.status.progress = progress;
  });
  unerased_.erase(machine);
  broken.erase(machine);
  boot(this->machine(machine));
}

void SimulatedPools::add_pool(const std::string& name, api::NodePool::Spec spec,
                              const std::string& tenant) {
  if (spec.instance_type.empty()) spec.instance_type = gpu_type;
  if (spec.profile_selector.train.empty()) spec.profile_selector.train = "stable";
  tenants.at(tenant).truth.pools.put({meta({.name = name}), std::move(spec)});
}

void SimulatedPools::delete_pool(const std::string& name, const std::string& tenant) {
  auto& pools = tenants.at(tenant).truth.pools;
  edit(pools, {.name = name}, [](api::NodePool& pool) { pool.meta.deleting = true; });
  if (pools.find(name)->meta.finalizers.empty()) pools.erase({.name = name});
}

void SimulatedPools::add_pod(const std::string& name, const std::string& node, kube::Labels labels,
                             const std::string& tenant) {
  kube::Pod pod{meta({"default", name}), node};
  pod.meta.labels = std::move(labels);
  tenants.at(tenant).truth.pods.put(pod);
}

void SimulatedPools::set_condition(const std::string& node, const std::string& type, bool holds,
                                   const std::string& reason) {
  edit(cluster_of(machine(node)).nodes, {.name = node}, [&](kube::Node& one) {
    // As a patch of these two fields alone would.
    kube::set_condition(one.conditions, type, {holds, reason, one.conditions[type].message}, now);
    if (type == "Ready") one.ready.ok = holds;
  });
}

ClusterView& SimulatedPools::cluster_of(const api::Machine& machine) {
  const api::Holder& holder = machine.status.holder;
  return holder.is_a_tenant() ? tenants.at(holder.tenant).truth : onboarding_;
}

const kube::Node* SimulatedPools::node(const std::string& name) const {
  const api::Holder& holder = machine(name).status.holder;
  return holder.is_a_tenant() ? tenants.at(holder.tenant).truth.nodes.find(name) : nullptr;
}

std::vector<const api::Machine*> SimulatedPools::claimed_by(const api::NodePool& pool) const {
  std::vector<const api::Machine*> claimed;
  for (const api::Machine& machine : world.machines)
    if (machine.pool_claim() != nullptr && machine.pool_claim()->pool_uid == pool.meta.uid)
      claimed.push_back(&machine);
  return claimed;
}

void SimulatedPools::tick(int passes) {
  for (; passes > 0; --passes) {
    now += step;
    observe();
    try {
      reconcile();
    } catch (const Unheard&) {
      restart();
    }
    for (const api::Machine& machine : Objects<api::Machine>(world.machines)) play_host(machine);
    for (auto& [name, tenant] : tenants) play_kubelets(tenant.truth);
  }
}

void SimulatedPools::settle() {
  for (int quiet = 0, passes = 0; quiet < 2; ++passes) {
    if (passes == 200) fail("it never comes to rest");
    const int before = writes;
    tick();
    quiet = writes == before ? quiet + 1 : 0;
  }
}

void SimulatedPools::restart() {
  observed_.since = now;
  observed_.attempts.clear();
  machines_seen = world.machines;
  for (auto& [name, tenant] : tenants) tenant.cache = tenant.truth;
}

void SimulatedPools::observe() {
  if (!machines_lag) machines_seen = world.machines;
  observed_.clusters[onboarding.cluster_id()] = onboarding_;
  for (auto& [name, tenant] : tenants) {
    if (!tenant.nodes_lag) tenant.cache.nodes = tenant.truth.nodes;
    if (!tenant.pods_lag) tenant.cache.pods = tenant.truth.pods;
    if (!tenant.pools_lag) tenant.cache.pools = tenant.truth.pools;
    tenant.cache.work = work_by_node(tenant.cache.pods, {}, now);
    observed_.clusters[{name, name}] = tenant.is_down ? ClusterView{"it is down"} : tenant.cache;
  }
}

void SimulatedPools::reconcile() {
  World seen = world;
  seen.machines = machines_seen;
  size_at_start_.clear();
  for (const api::Machine& machine : seen.machines)
    if (machine.pool_claim() != nullptr) ++size_at_start_[machine.pool_claim()->pool_uid];
  PoolPlan plan = plan_pools(seen, observed_, now);
  for (const auto& [id, summaries] : plan.summaries)
    edit(world.clusters, id, [&](api::Cluster& cluster) { cluster.status.pools = summaries; });
  for (api::Machine machine : seen.machines) {
    const std::string name = machine.meta.id.name;
    if (const auto claim = plan.claims.find(name); claim != plan.claims.end()) {
      std::tie(machine.spec.tenant, machine.spec.cluster) =
          std::tie(claim->second.cluster.namespace_name, claim->second.cluster.name);
      machine.spec.pool = claim->second;
      store(machine);
      continue;
    }
    const Orders orders{.disruption = plan.disruptions.contains(name)
                                          ? std::optional(plan.disruptions.at(name))
                                          : std::nullopt,
                        .may_retest = !plan.awaiting_tests.contains(name)};
    api::MachineStatus status = next_status(machine, seen, orders);
    if (std::exchange(machine.status, status) != status) store(machine);
  }

  seen.machines = machines_seen;
  for (api::Machine machine : seen.machines)
    if (const auto tidied = tidied_spec(machine, seen)) {
      machine.spec = *tidied;
      store(machine);
    }
  for (auto& [name, tenant] : tenants) {
    const Name id{name, name};
    if (tenant.is_down) continue;
    for (const NodeChange& change :
         plan_nodes(*seen.clusters.find(id), *observed_.cluster(id), seen, now))
      store(tenant, change);
    for (const PoolChange& change : plan.changes[id]) store(tenant, change);
  }
}

// Of the checks, only that of its Node is run; and with no DPU, none is waited for.
api::MachineStatus SimulatedPools::next_status(const api::Machine& machine, const World& seen,
                                               const Orders& orders) const {
  MachineContext context{machine, *seen.zone("z"), seen, observed_, now};
  api::MachineStatus& status = context.status();
  if (context.view() != nullptr) {
    const kube::Node* node = context.node();
    api::Check& check = status.checks[api::Check::cluster];
    const bool passes = node != nullptr && node->ready.ok;
    const char* failing = node == nullptr ? api::drift::node_missing : api::drift::node_not_ready;
    check = {passes, passes ? "" : failing, "", check.ok == passes ? check.since : now};
  }
  if (status.is_at(Action::attach) && status.holder != api::Holder()) {
    status.steps.erase(status.steps.begin());
    status.steps = start_host(status.holder) + status.steps;
    begin_step(context);
  }
  for (const Action by_its_dpu : {Action::serve_image, Action::await_boot_files})
    std::erase(status.steps, api::Step{by_its_dpu});
  advance(context, orders);
  status.ready.ok = std::ranges::all_of(status.checks, &api::Check::passes);
  return status;
}

SimulatedPools::Fate SimulatedPools::fate_of(const api::Meta& seen, const api::Meta* stored) {
  ++writes;
  if (stored == nullptr || stored->version != seen.version) return Fate::refused;
  if (random() % 100 >= lost_percent) return Fate::stored;
  return random() % 4 == 0 ? Fate::stored_unheard : Fate::refused;
}

void SimulatedPools::store(api::Machine wanted) {
  const api::Machine before = machine(wanted.meta.id.name);
  const Fate fate = fate_of(wanted.meta, &before.meta);
  if (fate == Fate::refused) return;
  wanted.meta.version = ++version_;
  world.machines.put(wanted);
  check_claims(before, wanted);
  check_departure(before, wanted);
  if (fate == Fate::stored_unheard) throw Unheard();
  machines_seen.put(std::move(wanted));
}

void SimulatedPools::store(Tenant& tenant, const NodeChange& change) {
  const Name& id = change.seen.meta.id;
  const kube::Node* stored = tenant.truth.nodes.find(id);
  const Fate fate = fate_of(change.seen.meta, stored != nullptr ? &stored->meta : nullptr);
  if (fate == Fate::refused) return;
  if (!change.wanted) return tenant.truth.nodes.erase(id);
  edit(tenant.truth.nodes, id, [&](kube::Node& node) { node = *change.wanted; });
  if (fate == Fate::stored) tenant.cache.nodes.put(*tenant.truth.nodes.find(id));
  for (const Events* some : {&change.events, &change.pool_events})
    for (const Ready& event : *some) events.push_back(event.reason);
}

void SimulatedPools::store(Tenant& tenant, const PoolChange& change) {
  const Name& id = change.pool.id;
  const api::NodePool* stored = tenant.truth.pools.find(id);
  const Fate fate = fate_of(change.pool, stored != nullptr ? &stored->meta : nullptr);
  if (fate == Fate::refused) return;
  edit(tenant.truth.pools, id, [&](api::NodePool& pool) {
    pool.meta.finalizers = change.finalizers.value_or(pool.meta.finalizers);
    pool.status = change.status.value_or(pool.status);
    pool.spec.target = change.target.value_or(pool.spec.target);
    if (change.target) ++pool.meta.generation;
    if (change.drops_staging_request) pool.staging_request.clear();
  });
  const api::NodePool& pool = *tenant.truth.pools.find(id);
  if (fate == Fate::stored) tenant.cache.pools.put(pool);
  if (pool.meta.deleting && pool.meta.finalizers.empty()) tenant.truth.pools.erase(id);
  for (const Ready& event : change.events) events.push_back(event.reason);
}

}  // namespace nimbus::controller
