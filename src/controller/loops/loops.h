// The controller's loops, and the little that they share besides the caches.
#pragma once

#include <list>

#include "controller/model/cluster_changes.h"
#include "controller/networks/memberships.h"
#include "controller/runtime/batch.h"
#include "controller/runtime/jobs/jobs.h"

namespace nimbus::controller {

struct ClusterAccess {
  std::string kubeconfig;
  std::string add_ons;  // Of a hosted one, as a JSON list.

  bool operator==(const ClusterAccess&) const = default;
};

struct Loops {
  Loops(Writer& its_writer, const Dependencies& its_dependencies);
  Loops(Loops&&) = delete;
  ~Loops();

  Writer& writer;
  const Dependencies& dependencies;
  // The machines loop keeps what jobs find here, and the clusters and fabrics loops what they see.
  Observed observed;
  // From the pools loop, for the clusters loop to send after the changes to that cluster's Nodes.
  std::map<Name, std::vector<PoolChange>> pool_changes;
  // From the hosting loop, for the clusters loop to call each hosted Cluster by.
  std::map<Name, ClusterAccess> hosted;
  // The RuleSets that running passes rely on, and all that any has since deletions were planned.
  std::list<std::set<std::string>> rule_sets_in_use;
  std::set<std::string> rule_sets_to_spare;

  std::unique_ptr<Loop> networks, rule_sets, access, traces, machines, clusters, pools, fabrics,
      reports, tenants, hosting, power, usage, fleet_work;

  std::array<Loop*, 14> all() const;
  std::vector<api::Problem> problems() const;
};

std::unique_ptr<Loop> make_networks_loop(Loops& loops);
std::unique_ptr<Loop> make_rule_sets_loop(Loops& loops);
std::unique_ptr<Loop> make_access_loop(Loops& loops);
std::unique_ptr<Loop> make_traces_loop(Loops& loops);
std::unique_ptr<Loop> make_machines_loop(Loops& loops);
std::unique_ptr<Loop> make_clusters_loop(Loops& loops);
std::unique_ptr<Loop> make_pools_loop(Loops& loops);
std::unique_ptr<Loop> make_fabrics_loop(Loops& loops);
std::unique_ptr<Loop> make_reports_loop(Loops& loops);
std::unique_ptr<Loop> make_tenants_loop(Loops& loops);
std::unique_ptr<Loop> make_hosting_loop(Loops& loops);
std::unique_ptr<Loop> make_power_loop(Loops& loops);
std::unique_ptr<Loop> make_usage_loop(Loops& loops);
std::unique_ptr<Loop> make_fleet_work_loop(Loops& loops);

// Steps that belong to one loop's subject, and run in another's pass.

// For the policies in `world`. They are not deleted for as long as the result lasts.
[[nodiscard]] std::shared_ptr<const void> store_rule_sets(Loops& loops, Pass& pass,
                                                          const World& world);
// Each operator that has a role gets the Memberships that the plan needs, or loses all with its
// DPU.
void store_operator_rules(Pass& pass, const DpuPlan& plan);
// Those of the VPCs in scope and, if asked, those of the Zones. Returns the attachments that are
// left out of one, because it cannot be written.
Refusals store_memberships(Pass& pass, const std::function<World()>& read_world,
                           NewcomerPace& newcomers, bool of_zones_too);
// Moves it on, and records the events that follow from that.
void store_machine_status(Batch& batch, const api::Machine& machine, const World& world,
                          const Observed& observed, const Orders& orders, WallTime now);

// For the leader's metrics.
void count_objects(const World& world, const std::vector<api::Problem>& problems,
                   metrics::Observation& seen);

// Keeps a Machine or a Cluster until its tenant has nothing left on it.
inline constexpr const char* release_finalizer = "nimbus.dev/release";

}  // namespace nimbus::controller
