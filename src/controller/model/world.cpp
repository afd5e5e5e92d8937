#include "controller/model/world.h"

namespace nimbus::controller {

std::optional<Ready> dpu_problem(const std::string& name, const World& world, WallTime now) {
  const api::Dpu* dpu = world.dpus.find(name);
  const kube::Lease* heartbeat = world.heartbeats.find({api::heartbeat_namespace, name});
  if (dpu == nullptr || dpu->status.ready.reason.empty() || heartbeat == nullptr)
    return not_ready("DpuSilent", "the operator of {} has not reported yet", name);
  if (!heartbeat->is_live(now))
    return not_ready("DpuSilent", "the operator of {} has been silent since {}", name,
                     timestamp(heartbeat->renewed));
  const Ready& ready = dpu->status.ready;
  if (ready.ok || ready.reason == api::dpu_reason::applying) return std::nullopt;
  return not_ready("DpuNotReady", "{}: {}", name, ready.message);
}

std::optional<LiveBinding> primary_binding(const api::Machine& machine, const World& world) {
  for (const api::MachineDpu& listed : machine.spec.dpus)
    if (const api::Dpu* dpu = world.dpus.find(listed.name);
        dpu != nullptr && dpu->spec.machine == machine.meta.id.name)
      for (const api::Binding& binding : dpu->spec.bindings)
        if (!binding.releasing && binding.interface().primary &&
            world.holds(binding.attachment.namespace_name, machine))
          return LiveBinding{*dpu, binding};
  return std::nullopt;
}

}  // namespace nimbus::controller
