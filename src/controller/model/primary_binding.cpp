#include "controller/model/primary_binding.h"

namespace nimbus::controller {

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
