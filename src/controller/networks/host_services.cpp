#include "controller/networks/host_services.h"

#include "controller/addresses/quotas.h"

namespace nimbus::controller {
namespace {

config::Bandwidth internet_bandwidth_of(const std::string& tenant, const api::Zone& zone,
                                        const World& world) {
  if (!zone.spec.internet) return {};
  const kube::ResourceQuota* quotas = world.quotas.find(Name{tenant, quota::object_name});
  if (quotas == nullptr || !quotas->hard.contains(quota::internet_mbps))
    return zone.spec.internet->default_bandwidth;
  const auto mbps = static_cast<unsigned>(
      std::clamp<int64_t>(quotas->hard.at(quota::internet_mbps), 1, limits::max_mbps));
  return {mbps, mbps};
}

void clear_services(api::Binding& binding) {
  config::Interface& interface = binding.interface();
  binding.vpc.domains.clear();
  binding.vpc.host_announced.clear();
  interface.name.clear();
  interface.bgp.reset();
  interface.bandwidth = interface.internet_bandwidth = {};
}

}  // namespace

Refusals plan_host_services(const World& world, DpuPlan& plan) {
  std::set<Ip4> of_level_1;
  for (auto& [name, spec] : plan.specs) {
    const api::Zone* zone = world.zone(spec.zone);
    if (world.config_level(name) == 1) of_level_1.insert(spec.vtep);
    if (zone != nullptr) spec.flow_logs = zone->spec.flow_logs;
    if (spec.is_edge() || of_level_1.contains(spec.vtep)) spec.flow_logs.reset();
  }
  Refusals refusals;
  change_live_bindings(world, plan, [&](api::Dpu::Spec& dpu, api::Binding& binding) {
    const api::VpcAttachment& attachment = *world.attachments.find(binding.attachment);
    const api::Vpc& vpc = *world.vpcs.find(attachment.vpc_id());
    const api::Zone* zone = world.zone(dpu.zone);
    const bool is_too_old = of_level_1.contains(dpu.vtep);
    if (is_too_old || zone != nullptr) clear_services(binding);
    if (is_too_old && attachment.spec.bandwidth != config::Bandwidth())
      refusals[binding.attachment] = dpu_too_old(dpu.machine, "spec.bandwidth");
    if (is_too_old || zone == nullptr) return;

    config::Interface& interface = binding.interface();
    binding.vpc.domains = {vpc.meta.id.name + ".internal", vpc.domain()};
    binding.vpc.host_announced = vpc.host_announced();
    if (!binding.vpc.host_announced.empty())
      interface.bgp = {.imports = binding.vpc.host_announced};
    if (dpu.flow_logs) interface.name = binding.attachment.text();
    interface.bandwidth = attachment.spec.bandwidth;
    interface.internet_bandwidth =
        internet_bandwidth_of(binding.attachment.namespace_name, *zone, world);
  });
  return refusals;
}

}  // namespace nimbus::controller
