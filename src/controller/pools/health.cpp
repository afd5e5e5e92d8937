// Acts on no more faults at once than a pool's limit allows. When most of a pool reports the same
// fault, it is likelier that the signal is wrong, and cordoning them all would be the outage.
#include "controller/clusters/signals.h"
#include "controller/machines/nodes.h"
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

// A place is free only once the Node is seen to be uncordoned.
bool has_a_place(const Member& member) {
  return !member.stored().faults.empty() ||
         (member.node != nullptr && is_cordoned_for_a_fault(*member.node));
}

// Otherwise a bad signal would go through every spare, a few at a time. Deleting a pool does not
// shake its losses off: they then count against the cluster's other pools.
int recent_losses(const Pool& pool) {
  const Site& site = pool.site;
  const auto is_anothers = [&](const std::string& uid) {
    for (const api::NodePool& other : site.view.pools)
      if (other.meta.uid == uid) return uid != pool.object.meta.uid;
    return false;
  };
  return static_cast<int>(std::ranges::count_if(site.lost, [&](const api::Machine* machine) {
    return machine->status.loss.was_faulty && machine->pool_claim() == nullptr &&
           !is_anothers(machine->status.loss.pool_uid) &&
           site.now < machine->status.loss.since + site.zone.spec.lifecycle.timers.triage;
  }));
}

Signals::Response most_severe_of(const Signals& signals) {
  Signals::Response most_severe{};
  for (const auto& [name, response] : signals.faults) most_severe = std::max(most_severe, response);
  return most_severe;
}

}  // namespace

int cordon_limit(const Pool& pool) {
  const int size = pool.count(
      [](const Member& member) { return !member.is_booting() && !member.stored().is_replaced(); });
  return std::max(1, size * pool.site.cluster.spec.max_cordoned_percent / 100);
}

void limit_tests(Pool& pool, int64_t& room) {
  std::vector<Member*> due;
  for (Member& member : pool.members) {
    const bool may_be_idle = member.is_idle() || member.work->is_interruptible;
    if (member.state() == api::State::production &&
        !has_proven_fault(*member.machine, pool.site.world) &&
        (member.disruption.at_once() == api::State::triage ||
         (member.disruption.once_idle() == api::State::triage && may_be_idle)))
      due.push_back(&member);
  }
  std::ranges::sort(due, {}, [](const Member* member) {
    return std::pair(member->machine->status.steps.empty(), member->name());
  });
  int waiting = 0;
  for (Member* member : due) {
    member->may_retest = room-- > 0;
    if (member->may_retest) continue;
    ++waiting;
    // So that a pool which shrinks can still pick it.
    if (member->disruption.urgent == api::State::triage)
      member->disruption.pending = std::exchange(member->disruption.urgent, {});
  }
  if (waiting == 0)
    pool.status.conditions.erase(within_test_limit);
  else
    pool.report(within_test_limit, not_ready("LimitReached",
                                             "{} faulty Nodes wait, cordoned, as this tenant has "
                                             "as many Machines under test as it may",
                                             waiting));
}

void act_on_faults(Pool& pool) {
  const Site& site = pool.site;
  std::vector<std::pair<Member*, Signals>> heard;
  for (Member& member : pool.members) {
    if (pool.spec().parse_error.empty()) member.disruption.only_cordons = pool.spec().only_cordons;
    if (member.state() == api::State::production)
      heard.emplace_back(
          &member, read_signals(*member.machine, member.node, site.zone, site.world, site.now));
  }
  std::ranges::sort(heard, {}, [](const auto& one) {
    return std::pair(-static_cast<int>(most_severe_of(one.second)), one.first->name());
  });

  const int limit = cordon_limit(pool);
  int room = limit - pool.count(has_a_place) - recent_losses(pool);
  for (auto& [member, signals] : heard) {
    const bool had_a_place = !member->stored().faults.empty();
    respond(member->disruption, std::move(signals), had_a_place || room > 0,
            site.zone.spec.lifecycle.timers, site.now);
    if (!had_a_place && !member->disruption.faults.empty()) --room;
  }

  const int held = pool.count([](const Member& member) { return !member.disruption.held.empty(); });
  if (held == 0)
    return pool.report("WithinCordonLimit", is_ready("WithinLimit", "no fault is held back"));
  pool.report("WithinCordonLimit",
              not_ready("LimitReached",
                        "faults may take {} of its Nodes out at a time, so the limit is holding "
                        "back the cordons of {} more",
                        limit, held),
              {"CWNodePoolCordonLimitReached"});
}

}  // namespace nimbus::controller
