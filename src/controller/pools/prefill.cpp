// Keeps a Node that is marked for triage until its pool can do without it.
//
//   Queued → AwaitingReplacement ⇄ AwaitingIdleTimeout → TimeoutExceeded
//
// A replacement is not tied to one Node: any Node over the target lets the oldest prefill go on.
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

using Prefill = api::Duty::Prefill;

// The furthest on, then the oldest, goes first.
std::vector<Member*> prefills_of(Pool& pool) {
  std::vector<Member*> members;
  for (Member& member : pool.members)
    if (member.duty.prefill != Prefill::none && member.is_serving()) members.push_back(&member);
  std::ranges::sort(members, {}, [](const Member* member) {
    return std::tuple(-static_cast<int>(member->duty.prefill), member->duty.prefill_since,
                      member->name());
  });
  return members;
}

void move_to(Prefill stage, api::Duty& duty, WallTime now) {
  if (std::exchange(duty.prefill, stage) != stage)
    duty.prefill_since = stage == Prefill::none ? WallTime() : now;
}

}  // namespace

void start_prefills(Pool& pool) {
  const WallTime now = pool.site.now;
  // Those that end in this pass keep their place until that has been stored.
  int room = pool.spec().prefill.max_nodes -
             pool.count([](const Member& member) { return member.duty.is_prefilling(); });
  for (Member& member : pool.members) {
    api::Duty& duty = member.duty;
    if (!member.is_serving() || pool.is_frozen()) continue;
    if (duty.pending != api::State::triage || pool.object.meta.deleting)
      move_to(Prefill::none, duty, now);
    else if (!duty.is_prefilling())
      move_to(pool.starts_prefills ? Prefill::queued : Prefill::none, duty, now);
  }
  for (Member* member : prefills_of(pool))
    if (member->duty.prefill == Prefill::queued && room-- > 0)
      move_to(Prefill::awaiting_replacement, member->duty, now);
}

void advance_prefills(Pool& pool) {
  if (pool.is_frozen()) return;
  const WallTime now = pool.site.now;
  const Duration timeout = std::min<Duration>(pool.spec().prefill.timeout.value_or(24h), 24h);
  int over = pool.count([](const Member& member) {
    return member.is_serving() && member.has_joined() && member.duty.urgent != api::State::triage &&
           member.duty.removal == api::Duty::Removal::none;
  }) - pool.target();
  for (Member* member : prefills_of(pool)) {
    api::Duty& duty = member->duty;
    if (!duty.is_prefilling() || duty.urgent == api::State::triage) continue;
    if (member->has_joined() && over-- <= 0)
      move_to(Prefill::awaiting_replacement, duty, now);
    else if (!duty.is_replaced())
      move_to(Prefill::awaiting_idle, duty, now);
    else if (now >= duty.prefill_since + timeout && !member->is_idle())
      move_to(Prefill::timed_out, duty, now);
  }
}

}  // namespace nimbus::controller
