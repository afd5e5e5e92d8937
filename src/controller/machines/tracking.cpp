#include "controller/machines/tracking.h"

#include "controller/machines/enrolment.h"
#include "controller/model/health.h"

namespace nimbus::controller {

// A BMC may list fewer while its host is off, and a tenant can hide one. So a drive is taken to
// have gone only if a host runs without it after an erasure, or after one has failed for the lack
// of it.
void track_drives(MachineContext& context) {
  const redfish::Inventory* inventory = context.inventory(api::the_host);
  if (inventory == nullptr) return;
  api::MachineStatus& status = context.status();
  const bool has_failed_to_erase = status.failed_step == api::Action::erase;
  if (inventory->is_up && (status.is_at(api::Action::certify) || has_failed_to_erase))
    status.drives.clear();
  for (const auto& [path, identity] : inventory->drives) status.drives[path] = identity;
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

void note_stale_run(MachineContext& context) {
  const std::string& name = context.step().part;
  const api::Dpu* dpu = context.world.dpus.find(name);
  if (dpu != nullptr && context.status().dpus.contains(name))
    context.status().dpus.at(name).stale_run = dpu->status.run;
}

std::string unproven_dpu(const MachineContext& context, Duration proof) {
  for (const auto& [name, record] : context.status().dpus)
    if (record.run.empty() || context.now < record.steady_since + proof)
      return fmt::format("{} has not forwarded for {} s without a break", name, proof / 1s);
  return {};
}

}  // namespace nimbus::controller
