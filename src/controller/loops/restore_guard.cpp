#include "controller/loops/restore_guard.h"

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

void store(const RecoveryPlan& plan, const World& world, Batch& batch) {
  for (const auto& [name, status] : plan.statuses)
    batch.store_status(*world.machines.find(name), status);
  for (const auto& [name, holder] : plan.assignments) {
    log::warning("{} goes to {}: {}", name, holder.is_a_tenant() ? holder.tenant : "no tenant",
                 plan.status.doubtful_machines.at(name));
    const api::Machine& machine = *world.machines.find(name);
    batch.store_spec(machine, machine.assigned_to(holder.cluster_id()));
  }
  for (const auto& [name, spec] : plan.specs) batch.store_dpu(name, world.dpus.find(name), spec);
  for (const auto& [name, spec] : plan.records)
    batch.store_record(name, world.address_records.find(name), spec);
  for (const auto& [name, call] : plan.calls)
    batch.annotate(*world.dpus.find(name), api::Dpu::recovery_annotation, call);
}

}  // namespace

RestoreGuard::Verdict RestoreGuard::judge(Pass& pass) {
  const auto snapshot = pass.snapshot();
  const World& world = snapshot->world;
  const api::Recovery* recovery = snapshot->recoveries.find(api::Recovery::only_name);
  if (recovery != nullptr && recovery->meta.uid == ended_uid_) recovery = nullptr;
  const auto [has_relisted, has_seen_rollback] = writer_.caches.take_news();
  if (has_relisted) ended_uid_.clear();
  if (has_relisted || (recovery != nullptr && !doubting_since_)) doubting_since_ = now();
  if (doubting_since_) writer_.caches.is_vouched_for = false;
  has_relisted_ |= has_relisted;
  has_seen_rollback_ |= has_seen_rollback;
  // What was looked at above may be from before that list.
  if (has_relisted) {
    earlier_heartbeats_.reset();
    return Verdict::wait;
  }
  if (doubting_since_ && !earlier_heartbeats_) earlier_heartbeats_ = world.heartbeats;

  Batch batch(pass);
  Verdict verdict = Verdict::go_on;
  if (doubting_since_)
    verdict =
        recovery != nullptr ? recover(*recovery, world, batch) : await_confirmation(world, batch);
  if (verdict == Verdict::go_on) trust(world, batch);
  batch.flush();
  return verdict;
}

bool RestoreGuard::has_waited() const {
  return doubting_since_ && now() >= *doubting_since_ + confirmation_timeout;
}

// A restore ends every watch. So a standby whose watch saw the checkpoint written, and is still
// up to date, need wait for no DPU.
bool RestoreGuard::has_watched_all_along() const {
  const auto listed = leases_.watched_since();
  const auto before = leases_.snapshot();
  const kube::Lease* last = before.find(checkpoint);
  if (has_relisted_ || !listed || last == nullptr || *listed >= last->meta.version) return false;
  const auto leader = writer_.client.get(kube::Lease::kind, leader_lease());
  const auto after = leases_.snapshot();
  const kube::Lease* watched = after.find(leader_lease());
  return leader && watched != nullptr && leases_.watched_since() == listed &&
         watched->meta.version == kube::resource_version(*leader);
}

bool RestoreGuard::is_vouched_for(const World& world) const {
  const auto stored = writer_.client.get(kube::Lease::kind, checkpoint);
  if (!stored) return true;
  const kube::Lease last = kube::Lease::read(*stored);
  return !has_seen_rollback_ &&
         controller::is_vouched_for(world, *earlier_heartbeats_, last.renewed, has_waited());
}

RestoreGuard::Verdict RestoreGuard::await_confirmation(const World& world, Batch& batch) {
  const bool is_hopeless = has_seen_rollback_ || has_waited() || are_most_ahead(world);
  if (has_watched_all_along() || is_vouched_for(world)) return Verdict::go_on;
  if (!is_hopeless) return Verdict::wait;
  log::warning("holding all changes, as the management cluster may have been restored");
  batch.create<api::Recovery>({.name = api::Recovery::only_name}, {{"spec", Json::object()}});
  return Verdict::hold;
}

RestoreGuard::Verdict RestoreGuard::recover(const api::Recovery& recovery, const World& world,
                                            Batch& batch) {
  const RecoveryPlan plan = plan_recovery(recovery, world, writer_.fibers.wall_time());
  if (!plan.is_over && (recovery.spec.proceed || !is_vouched_for(world))) {
    batch.store_status(recovery, plan.status);
    store(plan, world, batch);
    return plan.is_reverting ? Verdict::revert : Verdict::hold;
  }
  log::info("the DPUs and the management cluster agree, so changes go on");
  write_checkpoint(writer_.client);
  writer_.client.remove(api::Recovery::kind, {.id = recovery.meta.id});
  ended_uid_ = recovery.meta.uid;
  return Verdict::go_on;
}

void RestoreGuard::trust(const World& world, Batch& batch) {
  writer_.caches.is_vouched_for = true;
  doubting_since_.reset();
  earlier_heartbeats_.reset();
  has_relisted_ = has_seen_rollback_ = false;
  if (now() >= next_checkpoint_) {
    next_checkpoint_ = now() + checkpoint_interval;
    batch.add(
        {kube::Lease::kind, checkpoint, "spec", [this] { write_checkpoint(writer_.client); }});
  }
  for (const api::Dpu& dpu : world.dpus)
    if (!dpu.recovery.empty()) batch.annotate(dpu, api::Dpu::recovery_annotation, "");
}

}  // namespace nimbus::controller
