// Keeps a Node that is marked for triage until its pool can do without it.
//
//   Queued → AwaitingReplacement ⇄ AwaitingIdleTimeout → TimeoutExceeded
//
// A replacement is not tied to one Node: any Node over the target lets the oldest prefill go on.
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

using Prefill = api::Disruption::Prefill;

// The furthest on, then the oldest, goes first.
std::vector<Member*> prefills_of(Pool& pool) {
  std::vector<Member*> members;
  for (Member& member : pool.members)
    if (member.disruption.prefill != Prefill::none && member.is_serving())
      members.push_back(&member);
  std::ranges::sort(members, {}, [](const Member* member) {
    return std::tuple(-static_cast<int>(member->disruption.prefill),
                      member->disruption.prefill_since, member->name());
  });
  return members;
}

void move_to(Prefill stage, api::Disruption& disruption, WallTime now) {
  if (std::exchange(disruption.prefill, stage) != stage)
    disruption.prefill_since = stage == Prefill::none ? WallTime() : now;
}

}  // namespace

void start_prefills(Pool& pool) {
  const WallTime now = pool.site.now;
  // Those that end in this pass keep their place until that has been stored.
  int room = pool.spec().prefill.max_nodes -
             pool.count([](const Member& member) { return member.disruption.is_prefilling(); });
  for (Member& member : pool.members) {
    api::Disruption& disruption = member.disruption;
    if (!member.is_serving() || pool.is_frozen()) continue;
    if (disruption.pending != api::State::triage || pool.object.meta.deleting)
      move_to(Prefill::none, disruption, now);
    else if (!disruption.is_prefilling())
      move_to(pool.starts_prefills ? Prefill::queued : Prefill::none, disruption, now);
  }
  for (Member* member : prefills_of(pool))
    if (member->disruption.prefill == Prefill::queued && room-- > 0)
      move_to(Prefill::awaiting_replacement, member->disruption, now);
}

void advance_prefills(Pool& pool) {
  if (pool.is_frozen()) return;
  const WallTime now = pool.site.now;
  const Duration timeout = std::min<Duration>(pool.spec().prefill.timeout.value_or(24h), 24h);
  int over = pool.count([](const Member& member) {
    return member.is_serving() && member.has_joined() &&
           member.disruption.urgent != api::State::triage &&
           member.disruption.removal == api::Disruption::Removal::none;
  }) - pool.target();
  for (Member* member : prefills_of(pool)) {
    api::Disruption& disruption = member->disruption;
    if (!disruption.is_prefilling() || disruption.urgent == api::State::triage) continue;
    if (member->has_joined() && over-- <= 0)
      move_to(Prefill::awaiting_replacement, disruption, now);
    else if (!disruption.is_replaced())
      move_to(Prefill::awaiting_idle, disruption, now);
    else if (now >= disruption.prefill_since + timeout && !member->is_idle())
      move_to(Prefill::timed_out, disruption, now);
  }
}

}  // namespace nimbus::controller
