// Runs random histories of pools against the real planners: pool-histories [COUNT [FIRST_SEED]].
// SimulatedPools checks the rules at each write. Here the mishaps then stop, and all must converge.
#include "api/node_marks.h"
#include "controller/clusters/signals.h"
#include "controller/pools/placement.h"
#include "simulated_pools.h"

namespace nimbus::controller {
namespace {

constexpr std::array conditions{"NeedsTriage",          "NeedsTriage",
                                "GPUFallenOffBus",      "GPUFault",
                                "InfiniBandLinkFault",  "GPUECCUncorrectableError",
                                "DNSFailure",           "AdminSafeReboot",
                                "AdminImmediateReboot", "AdminMaintenanceMode"};
constexpr int rack_size = api::NodePool::rack_size;

class History {
 public:
  explicit History(uint32_t seed) : cloud_(seed), has_racks_(seed % 40 == 0) {
    for (int n = 0; n < (has_racks_ ? 0 : 4 + below(4)); ++n)
      cloud_.add_machine(fmt::format("m{}", n), {{"fabric", below(8) == 0 ? "far" : "near"},
                                                 {"rack", std::to_string(n / 2)}});
    for (int n = 0; has_racks_ && n < 2; ++n) cloud_.add_rack(fmt::format("r{}", n));
    for (const auto& [name, tenant] : cloud_.tenants)
      cloud_.edit(cloud_.world.clusters, {name, name}, [&](api::Cluster& cluster) {
        cluster.spec.quota = {
            {gpu_type, 2 + below(6)}, {gpu_type, below(3), true}, {rack_type, 36}};
        cluster.spec.reservation = {{gpu_type, below(6) == 0 ? 1 : 0}};
        cluster.spec.max_cordoned_percent = below(2) == 0 ? 25 : 100;
      });
    // A watch that lags for long enough fails three boots, which disables a profile for this long.
    cloud_.edit(cloud_.world.zones, {.name = "z"},
                [](api::Zone& zone) { zone.spec.lifecycle.timers.repeat = 10min; });
    cloud_.restart();
    change_pools("acme");
  }

  void run() {
    cloud_.lost_percent = static_cast<unsigned>(below(3) * 12);
    for (int pass = 0; pass < 70; ++pass) {
      cause_mishap(below(4) == 0 ? "globex" : "acme");
      cloud_.tick();
    }
    end_mishaps();
    std::string error;
    for (int pass = 0; pass < 300; ++pass) {
      const int writes = cloud_.writes;
      cloud_.tick();
      repair_all();
      error = cloud_.writes != writes ? "it is still writing" : unconverged();
      if (error.empty()) return;
    }
    for (const api::Machine& machine : cloud_.world.machines)
      error += fmt::format(
          "\n  {} is in {} for '{}': {} {}", machine.meta.id.name, name(machine.status.state),
          machine.spec.tenant,
          machine.status.steps.empty() ? machine.status.cause : machine.status.steps.front().text(),
          machine.status.progress.message);
    fail("it does not converge: {}", error);
  }

  const std::vector<std::string>& events() const { return cloud_.events; }

 private:
  int below(int bound) { return static_cast<int>(cloud_.random() % static_cast<unsigned>(bound)); }
  int any_target() { return has_racks_ ? below(3) * rack_size : below(5); }

  // Empty if there is none.
  template <class T>
  Name any_of(const Objects<T>& objects) {
    int place = below(static_cast<int>(objects.size()) + 1);
    for (const T& object : objects)
      if (place-- <= 0) return object.meta.id;
    return {};
  }

  void change_pools(const std::string& tenant) {
    const std::string name = fmt::format("p{}", below(4) / 3);
    if (cloud_.pool(name, tenant) == nullptr) {
      api::NodePool::Spec spec{has_racks_ ? rack_type : gpu_type,
                               has_racks_ ? rack_size : 1 + below(4), !has_racks_ && below(8) == 0};
      spec.autoscaling = !has_racks_ && below(6) == 0;
      spec.max_nodes = 3;
      spec.drains_busy = below(3) == 0;
      spec.only_cordons = below(8) == 0;
      spec.prefill = {below(3) > 0, 40s, 1 + below(2)};
      return cloud_.add_pool(name, spec, tenant);
    }
    const int choice = below(14);
    if (choice == 0) return cloud_.delete_pool(name, tenant);
    if (choice == 1) return cloud_.tenants.at(tenant).truth.pools.erase({.name = name});
    cloud_.edit_pool(
        name,
        [&](api::NodePool::Spec& spec) {
          if (choice == 2) spec.prefill.enabled ^= true;
          if (choice == 3) spec.labels = {{"edit", std::to_string(below(3))}};
          if (choice > 3) spec.target = any_target();
        },
        tenant);
  }

  // As the scheduler would.
  void land_pods(const std::string& tenant) {
    for (const kube::Node& node : cloud_.tenants.at(tenant).truth.nodes) {
      if (node.unschedulable || !node.taints.empty() || below(has_racks_ ? 30 : 2) != 0) continue;
      const std::array<kube::Labels, 4> kinds{
          {{}, {}, {{"budget", ""}}, {{"qos.coreweave.com/graceful-interruptible", "true"}}}};
      cloud_.add_pod(fmt::format("job-{}", cloud_.random()), node.meta.id.name,
                     kinds.at(size_t(below(4))), tenant);
    }
  }

  void trouble_node(const std::string& tenant) {
    auto& nodes = cloud_.tenants.at(tenant).truth.nodes;
    const Name id = any_of(nodes);
    if (id.name.empty() || cloud_.machine(id.name).status.holder.tenant != tenant) return;
    const int choice = below(16);
    if (choice == 0) return nodes.erase(id);
    if (choice > 12) cloud_.broken.insert(id.name);
    if (choice == 1) return cloud_.set_condition(id.name, "Ready", false);
    if (choice == 2)
      return cloud_.set_condition(id.name, api::node::pending_phase, true, "production-powerreset");
    if (choice == 3)
      return cloud_.edit(nodes, id, [](kube::Node& node) { node.meta.labels.clear(); });
    cloud_.set_condition(id.name, conditions.at(size_t(below(conditions.size()))), choice > 6);
  }

  void forge_node(const std::string& tenant) {
    const Name id = any_of(cloud_.world.machines);
    const api::NodePool* pool = cloud_.pool("p0", tenant);
    auto& nodes = cloud_.tenants.at(tenant).truth.nodes;
    if (id.name.empty() || pool == nullptr || nodes.find(id) != nullptr ||
        cloud_.machine(id.name).spec.tenant == tenant)
      return;
    nodes.put({.meta = {.id = id,
                        .labels = {{api::NodePool::uid_label, pool->meta.uid},
                                   {api::Cluster::machine_label, id.name}}},
               .ready = {true}});
  }

  // The platform team gives a spare to a tenant by hand, while a pool may be about to take it.
  void give_by_hand(const std::string& tenant) {
    const Name id = any_of(cloud_.world.machines);
    if (id.name.empty() || has_racks_ || !cloud_.machine(id.name).spec.tenant.empty()) return;
    cloud_.edit(cloud_.world.machines, id, [&](api::Machine& machine) {
      machine.spec.tenant = machine.spec.cluster = tenant;
    });
  }

  void cause_mishap(const std::string& name) {
    SimulatedPools::Tenant& tenant = cloud_.tenants.at(name);
    for (bool* trouble : {&tenant.is_down, &tenant.nodes_lag, &tenant.pods_lag, &tenant.pools_lag,
                          &cloud_.machines_lag})
      *trouble = *trouble ? below(4) > 0 : below(trouble == &tenant.is_down ? 40 : 12) == 0;
    if (below(3) == 0) land_pods(name);
    if (below(2) == 0) tenant.truth.pods.erase(any_of(tenant.truth.pods));
    if (below(7) == 0) change_pools(name);
    if (below(has_racks_ ? 2 : 4) == 0) trouble_node(name);
    if (below(30) == 0) forge_node(name);
    if (below(100) == 0) give_by_hand(name);
    if (below(30) == 0) cloud_.restart();
    if (below(15) == 0) repair_all();
    if (below(30) == 0) {
      cloud_.add_pod(fmt::format("waiting-{}", cloud_.random()), "", {}, name);
      cloud_.edit(tenant.truth.pods, any_waiting(tenant),
                  [](kube::Pod& pod) { pod.unmet = {{{"cpu", 8000}}}; });
    }
  }

  static Name any_waiting(const SimulatedPools::Tenant& tenant) {
    for (const kube::Pod& pod : tenant.truth.pods)
      if (pod.node.empty() && !pod.unmet) return pod.meta.id;
    return {};
  }

  void repair_all() {
    for (const api::Machine& machine : Objects<api::Machine>(cloud_.world.machines))
      if (api::is_parked(machine.status.state) && machine.status.steps.empty() &&
          !machine.spec.pool)
        cloud_.repair(machine.meta.id.name);
  }

  void end_mishaps() {
    cloud_.lost_percent = 0;
    cloud_.machines_lag = false;
    for (auto& [name, tenant] : cloud_.tenants) {
      tenant = {tenant.truth};
      tenant.truth.pods = {};
      for (const kube::Node& node : Objects<kube::Node>(tenant.truth.nodes))
        cloud_.edit(tenant.truth.nodes, node.meta.id, [](kube::Node& mended) {
          mended.ready.ok = true;
          for (const char* type : conditions) mended.conditions.erase(type);
        });
    }
  }

  // Whether its quota, or a lack of spares that it may have, keeps it under its target.
  bool is_starved(const api::NodePool& pool, const std::string& tenant) const {
    int held = 0;
    int reserved = 0;
    Machines spares;
    Machines neighbours;
    for (const api::Machine& machine : cloud_.world.machines) {
      if (machine.spec.tenant.empty()) spares.push_back(&machine);
      if (machine.spec.tenant != tenant) continue;
      neighbours.push_back(&machine);
      held += (machine.spec.pool && machine.spec.pool->is_spot) == pool.spec.is_spot ? 1 : 0;
    }
    for (const api::Cluster& cluster : cloud_.world.clusters)
      for (const api::Allowance& one : cluster.spec.reservation)
        reserved += has_racks_ ? 0 : one.nodes;
    for (const api::NodePool& other : cloud_.tenants.at(tenant).truth.pools)
      if (&other != &pool && other.spec.is_spot == pool.spec.is_spot) held += other.status.queued;
    const int minimum = has_racks_ ? rack_size : 1;
    for (const api::Allowance& quota : cloud_.world.clusters.find(Name{tenant, tenant})->spec.quota)
      if (quota.instance_type == pool.spec.instance_type && quota.is_spot == pool.spec.is_spot &&
          held + minimum > quota.nodes)
        return true;
    return std::ssize(spares) < reserved + minimum || on_fabric_of(neighbours, spares).empty();
  }

  std::string unsettled_machine() const {
    for (const api::Machine& machine : cloud_.world.machines) {
      const std::string& name = machine.meta.id.name;
      const kube::Node* node = cloud_.node(name);
      if (machine.status.state !=
              (machine.spec.tenant.empty() ? api::State::ready : api::State::production) ||
          !machine.status.steps.empty())
        return fmt::format("{} is in {}", name, api::name(machine.status.state));
      if (machine.spec.tenant.empty()) continue;
      if (node == nullptr || node->unschedulable || !node->taints.empty())
        return name + " takes no Pods";
      if (machine.spec.pool &&
          cloud_.tenants.at(machine.spec.tenant).truth.pool_of(machine.pool_claim()) == nullptr)
        return name + " has no pool";
    }
    return {};
  }

  std::string unconverged() const {
    for (const auto& [name, tenant] : cloud_.tenants) {
      for (const api::NodePool& pool : tenant.truth.pools) {
        const auto held = std::ssize(cloud_.claimed_by(pool));
        if (pool.meta.deleting || pool.status.current != held || held > pool.spec.target ||
            (has_racks_ && held % rack_size != 0) ||
            (held < pool.spec.target && !is_starved(pool, name)))
          return fmt::format("{}'s pool {} holds {} for a target of {}", name, pool.meta.id.name,
                             held, pool.spec.target);
      }
      for (const kube::Node& node : tenant.truth.nodes)
        if (cloud_.node(node.meta.id.name) != &node &&
            node.meta.labels.contains(api::Cluster::machine_label))
          return node.meta.id.name + " is a stray Node of " + name;
    }
    return unsettled_machine();
  }

  SimulatedPools cloud_;
  bool has_racks_;
};

}  // namespace
}  // namespace nimbus::controller

int main(int argc, char** argv) {
  using namespace nimbus;
  const auto number = [&](int place, uint32_t usual) {
    return argc > place ? parse_number<uint32_t>(argv[place]).value_or(usual) : usual;
  };
  const uint32_t count = number(1, 2000);
  const uint32_t first = number(2, 0);
  std::map<std::string, int> events;
  int failures = 0;
  for (uint32_t seed = first; seed < first + count && failures < 10; ++seed) {
    try {
      controller::History history(seed);
      history.run();
      for (const std::string& reason : history.events()) ++events[reason];
    } catch (const Failure& problem) {
      fmt::print("seed {}: {}\n", seed, problem.what());
      ++failures;
    }
  }
  fmt::print("{} histories of pools: {} Nodes joined, {} cordoned and {} removed; {} failed\n",
             count, events["CWNodeRegistered"] / 2, events["CWNodeCordoned"] / 2,
             events["CWNodeMarkedPrepareForTerminate"] / 2, failures);
  return failures == 0 ? 0 : 1;
}
