// Picks what an oversized pool gives up. The choice is made anew at each pass, so a Node that turns
// out to be busy, or to be needed again, is simply not picked the next time.
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

using Removal = api::Disruption::Removal;
using Unit = std::vector<Member*>;  // One Node, or a rack: what goes together.

constexpr int max_down_in_a_rack = 2;

template <class Test>
bool any_in(const Unit& unit, Test test) {
  return std::ranges::any_of(unit,
                             [&](const Member* member) { return std::invoke(test, *member); });
}

bool is_busy(const Unit& unit) { return any_in(unit, std::not_fn(&Member::is_idle)); }

// An autoscaler has chosen it, and has seen to its Pods.
bool is_chosen(const Member& member, const Pool& pool) {
  const kube::Node* node = member.node;
  return node != nullptr &&
         (node->has_taint("ToBeDeletedByClusterAutoscaler") ||
          value_in(node->meta.labels, "compute.coreweave.com/remove-node") == "true" ||
          pool.expired.contains(member.name()));
}

bool is_broken(const Unit& rack) {
  const auto up = std::ranges::count_if(rack, [](const Member* member) {
    return !member->is_leaving() && member->disruption.pending != api::State::triage &&
           member->disruption.urgent != api::State::triage;
  });
  // While it is being delivered, it may only be that not all its claims have been stored yet.
  return api::NodePool::rack_size - up > max_down_in_a_rack &&
         any_in(rack, std::not_fn(&Member::is_booting));
}

void give_up_unit(const Unit& unit, Removal removal) {
  for (Member* member : unit)
    member->disruption.removal = member->is_booting() && member->is_idle() ? Removal::now : removal;
}

// The greatest goes first.
auto eagerness_of(const Unit& unit, const Pool& pool) {
  const auto was_picked = [](const Member& member) {
    return member.stored().removal != Removal::none;
  };
  const auto is_cordoned = [](const Member& member) {
    return member.node != nullptr && member.node->unschedulable;
  };
  return std::tuple(pool.spec().is_of_racks() &&
                        (is_broken(unit) || any_in(unit, &Member::is_leaving)) &&
                        any_in(unit, was_picked),
                    pool.spec().is_of_racks() && is_broken(unit),
                    any_in(unit, [&](const Member& member) { return is_chosen(member, pool); }),
                    !any_in(unit, &Member::is_serving), !is_busy(unit), any_in(unit, was_picked),
                    any_in(unit, is_cordoned), unit.front()->machine->spec.pool->since);
}

// Returns those that stay.
std::vector<Unit> give_up_surplus(std::vector<Unit> units, int wanted, const Pool& pool) {
  int surplus = static_cast<int>(units.size()) - wanted;
  if (surplus <= 0) return units;
  std::ranges::sort(units, std::greater(), [&](const Unit& unit) {
    return std::pair(eagerness_of(unit, pool), unit.front()->name());
  });
  std::erase_if(units, [&](const Unit& unit) {
    const auto [has_begun, is_unfit, is_marked, is_booting, is_idle, was_picked, is_cordoned,
                since] = eagerness_of(unit, pool);
    if (surplus == 0 || !(is_idle || pool.spec().drains_busy || is_marked || has_begun || is_unfit))
      return false;
    give_up_unit(unit, !is_idle && pool.spec().drains_busy ? Removal::now : Removal::when_idle);
    --surplus;
    return true;
  });
  return units;
}

void shrink_racks(Pool& pool) {
  std::vector<Unit> racks;
  for (auto& [name, rack] : racks_of(pool))
    if (any_in(rack, std::not_fn(&Member::is_leaving))) racks.push_back(std::move(rack));
  for (const Unit& rack : give_up_surplus(racks, pool.target() / api::NodePool::rack_size, pool))
    if (is_broken(rack) && !pool.spec().only_cordons) give_up_unit(rack, Removal::now);
}

}  // namespace

std::map<std::string, std::vector<Member*>> racks_of(Pool& pool) {
  std::map<std::string, Unit> racks;
  for (Member& member : pool.members) racks[rack_of(*member.machine)].push_back(&member);
  return racks;
}

bool is_draining(const std::vector<Member*>& rack) {
  return any_in(rack,
                [](const Member& member) { return member.disruption.removal != Removal::none; });
}

void shrink(Pool& pool) {
  std::vector<Unit> nodes;
  for (Member& member : pool.members) {
    if (member.is_leaving()) continue;
    member.disruption.removal = pool.object.meta.deleting ? Removal::now : Removal::none;
    // One that is being prefilled is over the target on purpose, and is about to go anyway.
    if (!member.disruption.is_prefilling() && member.disruption.urgent != api::State::triage)
      nodes.push_back({&member});
  }
  if (pool.object.meta.deleting || pool.is_frozen()) return;
  if (pool.spec().is_of_racks()) return shrink_racks(pool);
  give_up_surplus(std::move(nodes), pool.target(), pool);
}

}  // namespace nimbus::controller
