#include "controller/model/frozen.h"

namespace nimbus::controller {
namespace {

// Its operator writes the status, and can only harm its own DPU by that.
bool has_unreadable_spec(const api::Dpu* dpu) {
  return is_unreadable(dpu) && !dpu->meta.read_error->is_only_in_status;
}

// A tenant's object does not keep the Machine from being taken back.
bool rests_on_unreadable(const api::Binding& binding, const api::Machine& machine,
                         const std::set<Name>& with_unreadable_ip, const World& world) {
  const api::VpcAttachment* attachment = world.attachments.find(binding.attachment);
  if (binding.releasing || attachment == nullptr || attachment->meta.deleting ||
      !world.holds(binding.attachment.namespace_name, machine))
    return false;
  return is_unreadable(attachment) || is_unreadable(world.vpcs.find(attachment->vpc_id())) ||
         is_unreadable(world.clusters.find(machine.status.holder.cluster_id())) ||
         with_unreadable_ip.contains(binding.attachment);
}

}  // namespace

bool is_frozen(const api::Machine& machine, const World& world) {
  return is_unreadable(&machine) || is_unreadable(world.zone(machine.spec.zone)) ||
         is_unreadable(world.images.find(machine.status.boot.image)) ||
         std::ranges::any_of(machine.spec.dpus, [&](const api::MachineDpu& listed) {
           return has_unreadable_spec(world.dpus.find(listed.name));
         });
}

void keep_frozen_dpus(const World& world, DpuPlan& plan) {
  std::erase_if(plan.specs, [&](const auto& item) {
    return world.dpus.find(item.first) == nullptr &&
           is_unreadable(world.machines.find(item.second.machine));
  });
  std::set<Name> with_unreadable_ip;
  for (const api::PublicIp* ip : world.in_scope(world.public_ips))
    if (is_unreadable(ip) && !ip->meta.deleting) with_unreadable_ip.insert(ip->attachment_id());
  for (const api::Dpu& dpu : world.dpus_in_scope()) {
    const api::Machine* machine = world.machines.find(dpu.spec.machine);
    const auto is_in_doubt = [&](const api::Binding& binding) {
      return rests_on_unreadable(binding, *machine, with_unreadable_ip, world);
    };
    if (has_unreadable_spec(&dpu) || is_unreadable(world.zone(dpu.spec.zone)) ||
        (machine != nullptr &&
         (is_frozen(*machine, world) || std::ranges::any_of(dpu.spec.bindings, is_in_doubt)))) {
      plan.specs[dpu.meta.id.name] = dpu.spec;
      plan.removed.erase(dpu.meta.id.name);
    }
  }
}

}  // namespace nimbus::controller
