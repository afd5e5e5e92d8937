#include "controller/runtime/restore_guard.h"

namespace nimbus::controller {
namespace {

// A Lease that says when a controller last had no doubt.
const Name checkpoint{api::system_namespace, "nimbus-checkpoint"};
constexpr Duration checkpoint_interval = 5s;

// After an outage, operators need a moment to be back. Calling them all would cost far more.
constexpr Duration confirmation_timeout = 15s;

void write_checkpoint(const kube::Client& client) {
  kube::seize_lease(client, checkpoint, checkpoint.name, checkpoint_interval);
}

}  // namespace

RestoreGuard::Verdict RestoreGuard::judge(WallTime now) {
  const World world = caches_.world();
  const auto recoveries = caches_.recoveries.snapshot();
  const api::Recovery* recovery = recoveries.find(api::Recovery::only_name);
  if (recovery != nullptr && recovery->meta.uid == ended_uid_) recovery = nullptr;
  const auto [has_relisted, has_seen_rollback] = caches_.take_news();
  if (has_relisted) ended_uid_.clear();
  if (has_relisted || (recovery != nullptr && !doubting_since_)) doubting_since_ = Clock::now();
  has_relisted_ |= has_relisted;
  has_seen_rollback_ |= has_seen_rollback;
  // What was looked at above may be from before that list.
  if (has_relisted) {
    earlier_heartbeats_.reset();
    return Verdict::wait;
  }
  if (doubting_since_ && !earlier_heartbeats_) earlier_heartbeats_ = world.heartbeats;

  Verdict verdict = Verdict::go_on;
  if (doubting_since_)
    verdict = recovery != nullptr ? recover(*recovery, world, now) : await_confirmation(world);
  if (verdict == Verdict::go_on) trust(world);
  writer_.flush();
  return verdict;
}

bool RestoreGuard::has_waited() const {
  return doubting_since_ && Clock::now() >= *doubting_since_ + confirmation_timeout;
}

// A restore ends every watch. So a standby whose watch saw the checkpoint written, and is still
// up to date, need wait for no DPU.
bool RestoreGuard::has_watched_all_along() const {
  const auto listed = leases_.watched_since();
  const auto before = leases_.snapshot();
  const kube::Lease* last = before.find(checkpoint);
  if (has_relisted_ || !listed || last == nullptr || *listed >= last->meta.version) return false;
  const auto leader = writer_.client().get(kube::Lease::kind, leader_lease());
  const auto after = leases_.snapshot();
  const kube::Lease* watched = after.find(leader_lease());
  return leader && watched != nullptr && leases_.watched_since() == listed &&
         watched->meta.version == kube::resource_version(*leader);
}

bool RestoreGuard::is_vouched_for(const World& world) const {
  const auto stored = writer_.client().get(kube::Lease::kind, checkpoint);
  if (!stored) return true;
  const kube::Lease last = kube::Lease::read(*stored);
  return !has_seen_rollback_ &&
         controller::is_vouched_for(world, *earlier_heartbeats_, last.renewed, has_waited());
}

RestoreGuard::Verdict RestoreGuard::await_confirmation(const World& world) {
  const bool is_hopeless = has_seen_rollback_ || has_waited() || are_most_ahead(world);
  if (has_watched_all_along() || is_vouched_for(world)) return Verdict::go_on;
  if (!is_hopeless) return Verdict::wait;
  log::warning("holding all changes, as the management cluster may have been restored");
  writer_.create(caches_.recoveries, {.name = api::Recovery::only_name},
                 {{"spec", Json::object()}});
  return Verdict::hold;
}

RestoreGuard::Verdict RestoreGuard::recover(const api::Recovery& recovery, const World& world,
                                            WallTime now) {
  const RecoveryPlan plan = plan_recovery(recovery, world, now);
  if (!plan.is_over && (recovery.spec.proceed || !is_vouched_for(world))) {
    writer_.store_status(caches_.recoveries, recovery, plan.status);
    store(plan, world);
    return plan.is_reverting ? Verdict::revert : Verdict::hold;
  }
  log::info("the DPUs and the management cluster agree, so changes go on");
  write_checkpoint(writer_.client());
  writer_.client().remove(api::Recovery::kind, {.id = recovery.meta.id});
  ended_uid_ = recovery.meta.uid;
  return Verdict::go_on;
}

void RestoreGuard::store(const RecoveryPlan& plan, const World& world) {
  for (const auto& [name, status] : plan.statuses)
    writer_.store_status(caches_.machines, *world.machines.find(name), status);
  for (const auto& [name, holder] : plan.assignments) {
    log::warning("{} goes to {}: {}", name, holder.is_a_tenant() ? holder.tenant : "no tenant",
                 plan.status.doubtful_machines.at(name));
    writer_.store_change(caches_.machines, *world.machines.find(name),
                         api::Machine::assignment_patch(holder.cluster_id(), std::nullopt));
  }
  for (const auto& [name, spec] : plan.specs)
    writer_.store_spec(caches_.dpus, *world.dpus.find(name), spec.to_json());
  for (const auto& [name, spec] : plan.records)
    writer_.store_record(caches_.address_records, name, world.address_records.find(name), spec);
  for (const auto& [name, call] : plan.calls)
    writer_.annotate(caches_.dpus, {.name = name}, api::Dpu::recovery_annotation, call);
}

void RestoreGuard::trust(const World& world) {
  doubting_since_.reset();
  earlier_heartbeats_.reset();
  has_relisted_ = has_seen_rollback_ = false;
  if (Clock::now() >= next_checkpoint_) {
    next_checkpoint_ = Clock::now() + checkpoint_interval;
    writer_.queue(
        {kube::Lease::kind, checkpoint, "spec", [this] { write_checkpoint(writer_.client()); }});
  }
  for (const api::Dpu& dpu : world.dpus)
    if (!dpu.recovery.empty())
      writer_.annotate(caches_.dpus, dpu.meta.id, api::Dpu::recovery_annotation, "");
}

}  // namespace nimbus::controller
