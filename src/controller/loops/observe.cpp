#include "controller/loops/observe.h"

namespace nimbus::controller {
namespace {

template <class T>
void count(const Objects<T>& objects, metrics::Observation& seen) {
  for (const T& object : objects)
    seen.add("nimbus_controller_objects", "Objects, by their Ready condition.",
             {{"kind", std::string(T::kind.name)},
              {"ready", object.status.ready.ok ? "true" : "false"},
              {"reason", object.status.ready.reason}},
             1);
}

}  // namespace

void count_objects(const World& world, const std::vector<api::Problem>& problems,
                   metrics::Observation& seen) {
  for (const api::Problem& problem : problems)
    seen.add("nimbus_controller_problem_objects", "Objects that it cannot read or write.",
             {{"kind", problem.kind}, {"name", problem.name}, {"reason", problem.reason}}, 1);
  count(world.zones, seen);
  count(world.machines, seen);
  count(world.dpus, seen);
  count(world.vpcs, seen);
  count(world.attachments, seen);
  count(world.policies, seen);
  count(world.public_ips, seen);
  count(world.clusters, seen);
  count(world.baselines, seen);
  for (const api::Cluster& cluster : world.clusters)
    for (const api::PoolSummary& pool : cluster.status.pools)
      for (const auto& [kind, nodes] :
           {std::pair("target", pool.target), {"current", pool.current}, {"queued", pool.queued}})
        seen.add("nimbus_controller_pool_nodes", "The Nodes of NodePools.",
                 {{"tenant", cluster.meta.id.namespace_name},
                  {"cluster", cluster.meta.id.name},
                  {"pool", pool.name},
                  {"count", kind}},
                 nodes);
  for (const api::Machine& machine : world.machines)
    seen.add("nimbus_controller_machines", "Machines, by their state.",
             {{"state", std::string(name(machine.status.state))}}, 1);
}

}  // namespace nimbus::controller
