// The planners of pools, Nodes and Machines' lives, over API servers and hosts that are only
// values. The controller sees them through caches that may lag, and any write may be lost. DPUs and
// Day 1 are left out: simulated_fleet.h has those.
#pragma once

#include <random>

#include "controller/model/cluster_changes.h"
#include "controller/model/observed.h"

namespace nimbus::controller {

inline constexpr const char* gpu_type = "gd-8xh100ib-i128";
inline constexpr const char* rack_type = "gb200-4x";

class SimulatedPools {
 public:
  static constexpr Duration step = 5s;

  // Tenants acme and globex, each with a Cluster of its name and a quota of 100.
  explicit SimulatedPools(uint32_t seed = 0);

  struct Tenant {
    ClusterView truth;
    ClusterView cache;
    bool is_down = false;
    // Which caches are not being told of others' writes.
    bool nodes_lag = false;
    bool pods_lag = false;
    bool pools_lag = false;
  };

  World world;
  Objects<api::Machine> machines_seen;
  bool machines_lag = false;
  std::map<std::string, Tenant> tenants;
  WallTime now = WallTime() + 24h;
  std::mt19937 random;
  unsigned lost_percent = 0;

  std::set<std::string> powered;     // Hosts.
  std::set<std::string> bad_images;  // A host that is offered one never joins.
  std::set<std::string> deaf_bmcs;
  std::set<std::string> broken;     // Hosts that fail their tests.
  std::set<std::string> tampered;   // Hosts that fail their attestation.
  std::vector<std::string> events;  // Their reasons.
  int writes = 0;

  void add_machine(const std::string& name, kube::Labels topology = {},
                   const std::string& type = gpu_type);
  void add_machines(int count);
  void add_rack(const std::string& name);
  void add_image(const std::string& name, api::NodeImage::Release release);
  // As its technician and Day 1 would.
  void repair(const std::string& machine);

  void add_pool(const std::string& name, api::NodePool::Spec spec,
                const std::string& tenant = "acme");
  void delete_pool(const std::string& name, const std::string& tenant = "acme");
  void add_pod(const std::string& name, const std::string& node, kube::Labels labels = {},
               const std::string& tenant = "acme");
  void set_condition(const std::string& node, const std::string& type, bool holds,
                     const std::string& reason = "ByHand");

  template <class T, class Change>
  void edit(Objects<T>& all, const Name& id, Change change) {
    T object = *all.find(id);
    change(object);
    object.meta.version = ++version_;
    all.put(std::move(object));
  }
  template <class Change>
  void edit_pool(const std::string& name, Change change, const std::string& tenant = "acme") {
    edit(tenants.at(tenant).truth.pools, {.name = name}, [&](api::NodePool& pool) {
      change(pool.spec);
      ++pool.meta.generation;
    });
  }

  // One pass of the controller, and one move of each host. Fails if a rule of pools is broken.
  void tick(int passes = 1);
  // Until nothing has been written for a few passes.
  void settle();
  void restart();

  const api::Machine& machine(const std::string& name) const { return *world.machines.find(name); }
  const api::NodePool* pool(const std::string& name, const std::string& tenant = "acme") const {
    return tenants.at(tenant).truth.pools.find(name);
  }
  // In whichever tenant's cluster holds its Machine.
  const kube::Node* node(const std::string& name) const;
  std::vector<const api::Machine*> claimed_by(const api::NodePool& pool) const;

 private:
  enum class Fate : uint8_t { stored, refused, stored_unheard };
  struct Unheard {};

  api::Meta meta(const Name& id);
  Fate fate_of(const api::Meta& seen, const api::Meta* stored);
  ClusterView& cluster_of(const api::Machine& machine);

  void observe();
  void reconcile();
  api::MachineStatus next_status(const api::Machine& machine, const World& seen,
                                 const Orders& orders) const;
  void store(api::Machine wanted);
  void store(Tenant& tenant, const NodeChange& change);
  void store(Tenant& tenant, const PoolChange& change);

  void check_claims(const api::Machine& before, const api::Machine& after);
  void check_departure(const api::Machine& before, const api::Machine& after);

  void play_host(const api::Machine& machine);
  Outcome play_job(const api::Machine& machine);
  Outcome play_clearing(const api::Machine& machine);
  void boot(const api::Machine& machine);
  void play_kubelets(ClusterView& cluster);

  uint64_t version_ = 0;
  Observed observed_;
  ClusterView onboarding_;
  std::map<std::string, int> size_at_start_;     // Of this pass, by the pool's UID.
  std::map<std::string, std::string> unerased_;  // By Machine: the tenant whose data it has.
};

}  // namespace nimbus::controller
