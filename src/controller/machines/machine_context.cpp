#include "controller/machines/machine_context.h"

#include "controller/model/backend.h"
#include "redfish/bmc.h"

namespace nimbus::controller {

const redfish::Inventory* MachineContext::inventory(const std::string& part) const {
  const auto reading = observed.readings.find(name());
  if (reading == observed.readings.end()) return nullptr;
  const auto found = reading->second.find(part);
  return found != reading->second.end() && found->second ? &*found->second : nullptr;
}

std::string MachineContext::missing_inventory() const {
  const auto reading = observed.readings.find(name());
  for (const auto& [part, bmc] : machine.bmcs()) {
    if (reading == observed.readings.end() || !reading->second.contains(part))
      return "reading its BMCs";
    if (const auto& found = reading->second.at(part); !found) return found.error().what();
  }
  return {};
}

api::Holder MachineContext::wanted_holder() const {
  api::Holder wanted = status().claim;
  if (machine.meta.deleting || machine.has_released_claim() || !world.is_current(wanted)) return {};
  wanted.cluster = machine.spec.cluster;
  const api::Cluster* cluster = world.clusters.find(wanted.cluster_id());
  const bool is_gone = !wanted.cluster.empty() && (cluster == nullptr || cluster->meta.deleting);
  return is_gone ? api::Holder() : wanted;
}

std::string MachineContext::obstacle_to(const api::Holder& holder) const {
  std::string obstacle =
      holder.is_a_tenant() ? tenancy_obstacle(machine, holder.tenant, world) : "";
  if (!obstacle.empty() || holder.cluster.empty()) return obstacle;
  const api::Cluster* cluster = world.clusters.find(holder.cluster_id());
  if (cluster == nullptr) return fmt::format("there is no Cluster {}", holder.cluster_id().text());
  const api::Vpc* vpc = world.vpcs.find(cluster->vpc_id());
  if (!cluster->status.ready.ok || vpc == nullptr)
    return fmt::format("Cluster {} is not Ready: {}", holder.cluster_id().text(),
                       cluster->status.ready.message);
  if (world.zone(vpc->spec.zone) != &zone)
    return fmt::format("Cluster {} is in Zone {}", holder.cluster_id().text(), vpc->spec.zone);
  return {};
}

std::string MachineContext::image() const {
  const api::BootOffer& boot = status().boot;
  // A Node at rest has rebooted by itself, and has loaded what it was being served.
  const bool is_settled = !boot.fallback.empty() ||
                          (api::is_at_rest(status().state) && !status().holder.cluster.empty());
  return is_settled && world.images.find(boot.image) != nullptr ? boot.image
                                                                : image_for(status().holder);
}

std::string MachineContext::image_for(const api::Holder& holder) const {
  if (machine.pool_claim() != nullptr && holder.is_a_tenant()) {
    const std::string& booted = status().boot.image;
    const bool keeps_it = holder == status().holder && !api::is_reconfiguring(status().state) &&
                          world.images.find(booted) != nullptr;
    return keeps_it ? booted : status().disruption.profile;
  }
  const api::Cluster* its_cluster = world.clusters.find(holder.cluster_id());
  std::string chosen = its_cluster != nullptr ? its_cluster->spec.image : "";
  if (const auto primary = primary_binding(machine, world); primary && its_cluster == nullptr)
    if (const auto* attachment = world.attachments.find(primary->binding.attachment))
      chosen = attachment->spec.image;
  return chosen.empty() ? zone.spec.lifecycle.image : chosen;
}

// An instance type may add to them, but not give the host its DPU.
redfish::Facts MachineContext::wanted_settings(const std::string& part) const {
  redfish::Facts wanted;
  if (zone.spec.lifecycle.secure_boot) wanted[redfish::setting::secure_boot] = "Enabled";
  if (part == api::the_host) return wanted;
  wanted.merge(redfish::settings_of_every_dpu());
  const redfish::Facts& of_type = zone.instance_type(machine.spec.instance_type).dpu_settings;
  wanted.insert(of_type.begin(), of_type.end());
  return wanted;
}

std::vector<api::Component> MachineContext::components_of(const std::string& part) const {
  auto components = status().target().firmware.value_or(std::vector<api::Component>());
  std::erase_if(components, [&](const api::Component& component) {
    return (component.target == api::Component::Target::host) != (part == api::the_host);
  });
  return components;
}

std::vector<api::Component> MachineContext::outdated_in(const std::string& part) const {
  auto components = components_of(part);
  std::erase_if(components, [&](const api::Component& component) {
    return first_difference({{component.id, component.version}}, inventory(part)->firmware).empty();
  });
  return components;
}

std::string first_difference(const redfish::Facts& wanted, const redfish::Facts& found) {
  for (const auto& [name, value] : wanted) {
    if (!found.contains(name)) return fmt::format("{} is missing", name);
    if (found.at(name) != value)
      return fmt::format("{} is {}, not {}", name, found.at(name), value);
  }
  return {};
}

}  // namespace nimbus::controller
