#include "controller/machines/tracking.h"

#include "controller/machines/enrolment.h"

namespace nimbus::controller {
namespace {

bool is_lost(State state) { return api::is_parked(state) || state == State::reboot_failed; }

void track_return(const MachineContext& context, api::MachineStatus& status, State state) {
  api::Return& returning = status.returning;
  // One that cannot be proven clean stays its tenant's charge, or a tenant could spoil every spare.
  const bool is_settled = state == State::rma || (api::is_parked(state) && status.host.is_clean());
  if (api::is_at_rest(state) || is_settled) returning = {};
  if (api::is_parked(state)) returning.suspicion.clear();
  if (state != State::release || !status.holder.is_a_tenant()) return;
  returning.tenant = status.holder.tenant;
  returning.is_spot = context.machine.spec.pool && context.machine.spec.pool->is_spot;
}

void track_loss(const MachineContext& context, api::MachineStatus& status, State state) {
  api::Loss& loss = status.loss;
  const api::PoolClaim* claim = context.machine.pool_claim();
  const bool was_in_service = !is_lost(status.state) && status.state != State::release;
  const bool is_retested = state == State::release && status.is_suspect();
  if (claim != nullptr && was_in_service && (is_lost(state) || is_retested))
    loss = {claim->cluster, claim->pool_uid, !status.disruption.faults.empty(), "", context.now};
  if (!api::is_at_rest(state)) return;
  loss.was_faulty = false;
  if (loss.profile.empty() ||
      (state == State::production &&
       (status.state == State::reboot_failed || loss.profile == status.boot.image)))
    loss = {};
}

void track_former_pool(const MachineContext& context, api::MachineStatus& status, State state) {
  const api::PoolClaim* claim = context.machine.pool_claim();
  const bool is_retested = state == State::release && status.is_suspect();
  if (state == State::delivery)
    status.former_pool = {};
  else if (claim != nullptr && (api::is_parked(state) || is_retested) &&
           status.former_pool.path.empty())
    status.former_pool = {claim->pool_path(), context.now};
}

void note_run_of(const std::string& name, MachineContext& context) {
  const api::Dpu* dpu = context.world.dpus.find(name);
  if (dpu != nullptr && context.status().dpus.contains(name))
    context.status().dpus.at(name).stale_run = dpu->status.run;
}

}  // namespace

void track_move(MachineContext& context, State to) {
  track_loss(context, context.status(), to);
  track_former_pool(context, context.status(), to);
  track_return(context, context.status(), to);
}

void track_replacement(MachineContext& context) {
  api::MachineStatus& status = context.status();
  api::FormerPool& former = status.former_pool;
  if (former.path.empty() || !former.replaced_by.empty() || api::is_at_rest(status.state)) return;
  for (const api::Machine& other : context.world.machines)
    if (other.replaces(context.machine)) former.replaced_by = other.meta.id.name;
}

// A BMC may list fewer while its host is off, and a tenant can hide one. So none is taken to have
// gone until an admin says so.
void track_drives(MachineContext& context) {
  if (const redfish::Inventory* inventory = context.inventory(api::the_host))
    for (const auto& [path, identity] : inventory->drives) context.status().drives[path] = identity;
}

void track_use(MachineContext& context) {
  if (context.status().holder.is_a_tenant()) context.status().host.mark_as_used();
}

void track_dpus(MachineContext& context) {
  auto before = std::exchange(context.status().dpus, {});
  for (const api::MachineDpu& listed : context.machine.spec.dpus) {
    api::DpuRecord& record = context.status().dpus[listed.name] = before[listed.name];
    if (const api::Dpu* dpu = context.world.dpus.find(listed.name);
        dpu != nullptr && dpu->status.enrolment != record.enrolment)
      if (std::string user = user_enrolled_by(record.enrolment, context.world); !user.empty())
        record.user = std::move(user);
    const bool forwards = !dpu_problem(listed.name, context.world, context.now);
    const std::string run = forwards ? context.world.dpus.find(listed.name)->status.run : "";
    if (std::exchange(record.run, run) != run) record.steady_since = context.now;
  }
}

void note_stale_run(MachineContext& context) { note_run_of(context.step().part, context); }

void note_stale_runs(MachineContext& context) {
  for (const api::MachineDpu& listed : context.machine.spec.dpus) note_run_of(listed.name, context);
}

std::string unproven_dpu(const MachineContext& context, Duration proof) {
  for (const auto& [name, record] : context.status().dpus)
    if (record.run.empty() || context.now < record.steady_since + proof)
      return fmt::format("{} has not forwarded for {} s without a break", name, proof / 1s);
  return {};
}

}  // namespace nimbus::controller
