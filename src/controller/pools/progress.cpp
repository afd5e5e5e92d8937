// Counts a pool's Nodes, and tells what has changed since its status was last written.
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

using Removal = api::Disruption::Removal;

void count_members(Pool& pool) {
  api::NodePool::Status& status = pool.status;
  status.booting.clear();
  status.nodes.clear();
  for (const Member& member : pool.members)
    (member.is_booting() ? status.booting : status.nodes).push_back(member.name());
  status.observed_generation = pool.object.meta.generation;
  status.target = pool.spec().target;
  status.in_progress = static_cast<int>(status.booting.size() + pool.orders.size());
  status.current = pool.count(&Member::has_joined);
  status.prefilling =
      pool.count([](const Member& member) { return member.disruption.is_prefilling(); });
  status.racks.reset();
  if (!pool.spec().is_of_racks()) return;
  status.racks = {pool.target() / api::NodePool::rack_size, 0,
                  status.queued / api::NodePool::rack_size};
  for (const auto& [name, rack] : racks_of(pool))
    if (std::ranges::any_of(rack, &Member::has_joined)) ++status.racks->current;
}

void tell_of_members(Pool& pool) {
  const api::NodePool::Status& before = pool.object.status;
  const auto tell = [&](bool is_well, const char* reason, const std::set<std::string>& names) {
    if (!names.empty()) pool.events.push_back({is_well, reason, excerpt(join(names), 1000)});
  };
  std::set<std::string> left(before.booting.begin(), before.booting.end());
  left.insert(before.nodes.begin(), before.nodes.end());
  std::set<std::string> assigned;
  for (const Member& member : pool.members)
    if (left.erase(member.name()) == 0) assigned.insert(member.name());
  std::set<std::string> failed;
  for (const std::string& name : before.booting)
    if (const api::Machine* machine = pool.site.world.machines.find(name);
        machine != nullptr &&
        (machine->status.state == api::State::fail || machine->status.is_suspect()) &&
        machine->status.loss.pool_uid == pool.object.meta.uid &&
        std::ranges::count(pool.status.booting, name) == 0)
      failed.insert(name);
  tell(true, "CWNodeAssigned", assigned);
  tell(false, "CWNodeDeliverFail", failed);
  tell(true, "CWNodeDeletionRequestSuccess", left);
  tell(true, "CWNodeDeleted", left);
  if (before.target != pool.status.target && !pool.is_frozen())
    pool.events.push_back(
        is_ready(before.target < pool.status.target ? "CWNodePoolScaledUp" : "CWNodePoolScaledDown",
                 fmt::format("from {} Nodes to {}", before.target, pool.status.target)));
}

// What holds up a Node that is on its way out; empty if nothing does.
std::string obstacle_to_removal(const Pool& pool) {
  for (const Member& member : pool.members) {
    const api::MachineStatus& status = member.machine->status;
    if (member.is_leaving() && !status.progress.blocker.empty())
      return fmt::format("{} is {}", member.name(), status.progress.message);
  }
  return {};
}

void report_target(Pool& pool) {
  if (const std::string obstacle = obstacle_to_removal(pool); !obstacle.empty())
    pool.report("Draining", not_ready("Blocked", "{}", obstacle), {"CWNodePoolNodesRemoveError"});
  else
    pool.status.conditions.erase("Draining");
  if (pool.object.meta.deleting) {
    pool.report("AtTarget", not_ready("PendingDelete", "it is being deleted"));
    if (pool.members.empty())
      return pool.report("NodesRemoved", is_ready("Complete", "it has no Nodes"),
                         {"CWNodePoolNodesRemoved"});
    return pool.report("NodesRemoved", not_ready("Pending", "its Nodes are being drained"),
                       {"CWNodePoolRemoveNodes"});
  }
  if (pool.is_frozen())
    return pool.report("AtTarget", not_ready("InternalError", "its spec cannot be read"));
  const int nodes = pool.count(
      [](const Member& member) { return member.has_joined() && !member.disruption.is_replaced(); });
  if (nodes == pool.target())
    return pool.report("AtTarget", is_ready("TargetMet", fmt::format("it has {} Nodes", nodes)));
  if (nodes < pool.target())
    return pool.report("AtTarget",
                       not_ready("UnderTarget", "it has {} of {} Nodes", nodes, pool.target()));
  const int going = pool.count([](const Member& member) {
    return member.is_leaving() || (member.disruption.removal != Removal::none &&
                                   (member.is_idle() || member.disruption.removal == Removal::now));
  });
  pool.report("AtTarget",
              going == 0 ? not_ready("OverTarget", "No nodes eligible for removal right now")
                         : not_ready("OverTarget", "removing {} of its {} Nodes", going, nodes),
              {"CWNodePoolRemoveNodes"});
}

}  // namespace

void report_progress(Pool& pool) {
  count_members(pool);
  tell_of_members(pool);
  report_target(pool);
}

}  // namespace nimbus::controller
