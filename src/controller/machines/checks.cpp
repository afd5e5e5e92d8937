#include "controller/machines/checks.h"

#include "base/text.h"
#include "controller/machines/fabric_checks.h"
#include "controller/machines/verification.h"
#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

using Finding = std::optional<Check>;

template <class... Args>
Check drifted(const char* reason, fmt::format_string<Args...> message, Args&&... args) {
  return {false, reason, fmt::format(message, std::forward<Args>(args)...)};
}

Check unknown(std::string reason, std::string message) {
  return {std::nullopt, std::move(reason), std::move(message)};
}

Finding without_inventory(const MachineContext& context) {
  if (!context.observed.readings.contains(context.name())) return std::nullopt;
  return unknown("BmcUnreachable", context.missing_inventory());
}

Finding check_node_addresses(const MachineContext& context) {
  const kube::Node* node = context.node();
  const auto primary = primary_binding(context.machine, context.world);
  if (node == nullptr || !primary) return std::nullopt;
  const config::Interface& interface = primary->binding.interface();
  if (const auto* own = interface.address(Family::v4);
      own != nullptr && std::ranges::count(node->addresses, own->address.text()) == 0)
    return drifted(api::drift::wrong_addresses, "its Node has the address {}, not {}",
                   join(node->addresses), own->address);
  for (const std::string& block : node->pod_blocks)
    if (std::ranges::count(interface.routed, block, &Prefix::text) == 0)
      return drifted(api::drift::wrong_addresses, "its Node's Pod block {} is not routed to it",
                     block);
  return std::nullopt;
}

Finding check_network(const MachineContext& context) {
  const auto& settings = context.status().profile.network;
  for (const api::MachineDpu& listed : context.machine.spec.dpus) {
    const auto trouble = dpu_problem(listed.name, context.world, context.now);
    // With only its operator silent, a DPU goes on forwarding.
    if (trouble && trouble->reason == "DpuSilent")
      return unknown(trouble->reason, trouble->message);
    if (trouble) return Check{false, trouble->reason, trouble->message};
    const config::Tuning& running = context.world.dpus.find(listed.name)->status.tuning;
    if (settings && !context.status().update && running != settings->dataplane)
      return drifted("WrongSettings", "the data plane of {} runs with other settings", listed.name);
  }
  if (Finding wrong = check_node_addresses(context)) return wrong;
  if (settings != context.zone.spec.network)
    return Check{true, "AwaitingRollout", "it has the settings that it was given"};
  return Check{true, "InForce", "its DPUs forward with the Zone's settings"};
}

Finding check_cluster(const MachineContext& context) {
  const api::Holder& holder = context.status().holder;
  if (holder.cluster.empty()) return Check{true, "NoCluster", "it is not meant to be in a cluster"};
  const std::string cluster = holder.cluster_id().text();
  if (!context.observed.clusters.contains(holder.cluster_id())) return std::nullopt;
  if (context.view() == nullptr)
    return unknown("ClusterUnreachable", fmt::format("Cluster {} cannot be seen", cluster));
  const kube::Node* node = context.node();
  if (node == nullptr) return drifted(api::drift::node_missing, "it is not a Node of {}", cluster);
  if (!node->ready.ok)
    return drifted(api::drift::node_not_ready, "its Node in {} is not Ready: {}", cluster,
                   node->ready.message);
  return Check{true, "Joined", fmt::format("it is a Ready Node of {}", cluster)};
}

// As its data plane reports them. Nothing while the DPU is still being told of a change.
Finding check_ports(const api::Dpu& dpu) {
  if (!dpu.has_applied(dpu.meta.generation) || dpu.status.run.empty()) return std::nullopt;
  redfish::Facts wanted;
  for (const api::Binding& binding : dpu.spec.bindings)
    if (!binding.releasing) wanted[binding.interface().link_name()] = binding.vpc.name;
  for (const auto& [port, vpc] : dpu.status.port_vpcs) wanted.try_emplace(port, "in no VPC");
  const std::string difference = first_difference(wanted, dpu.status.port_vpcs);
  if (difference.empty()) return std::nullopt;
  return drifted("WrongVpc", "on {}, {}", dpu.meta.id.name, difference);
}

Finding check_vpcs(const MachineContext& context) {
  if (const api::Cluster* cluster = context.cluster()) {
    const auto primary = primary_binding(context.machine, context.world);
    if (!primary || primary->binding.vpc.name != cluster->vpc_id().text())
      return drifted("NotAttached", "it is not in {}, the VPC of its cluster",
                     cluster->vpc_id().text());
  }
  for (const api::MachineDpu& listed : context.machine.spec.dpus)
    if (const api::Dpu* dpu = context.world.dpus.find(listed.name))
      if (Finding wrong = check_ports(*dpu)) return wrong;
  return Check{true, "Attached", "its ports are in the VPCs that it is attached to, and no other"};
}

Finding check_versions_on(const MachineContext& context, const std::string& part) {
  const std::string wrong = wrong_version_on(context, part);
  return wrong.empty() ? Finding() : drifted("WrongVersion", "{}", wrong);
}

Check has_its_versions(const MachineContext& context, const char* if_current) {
  const api::FirmwareBaseline* baseline = context.world.baseline_of(context.machine);
  if (baseline != nullptr && context.status().profile.firmware != baseline->spec.components)
    return {true, "AwaitingRollout", "it has the versions that it was given"};
  return {true, "Current", if_current};
}

Finding check_dpu_firmware(const MachineContext& context) {
  for (const api::MachineDpu& dpu : context.machine.spec.dpus) {
    if (context.inventory(dpu.name) == nullptr) return without_inventory(context);
    if (Finding wrong = check_versions_on(context, dpu.name)) return wrong;
  }
  return has_its_versions(context, "its DPUs have the baseline's versions");
}

Finding check_dpu_config(const MachineContext& context) {
  for (const api::MachineDpu& dpu : context.machine.spec.dpus) {
    const redfish::Inventory* inventory = context.inventory(dpu.name);
    if (inventory == nullptr) return without_inventory(context);
    const redfish::Facts wanted = context.wanted_settings(dpu.name);
    if (const std::string wrong = first_difference(wanted, inventory->staged); !wrong.empty())
      return drifted(api::drift::setting_changed, "on {}, {}", dpu.name, wrong);
    if (const std::string wrong = first_difference(wanted, inventory->settings); !wrong.empty())
      return drifted(api::drift::needs_restart, "until {} restarts, {}", dpu.name, wrong);
  }
  return Check{true, "Configured", "its DPUs have the settings of its instance type"};
}

Finding check_part(const MachineContext& context, const std::string& part) {
  const redfish::Inventory& inventory = *context.inventory(part);
  if (!inventory.faults.empty())
    return drifted("FailingSensor", "on {}, {}", describe_part(part), inventory.faults.front());
  const char* secure_boot = redfish::setting::secure_boot;
  const redfish::Facts enabled{{secure_boot, "Enabled"}};
  for (const redfish::Facts* found : {&inventory.settings, &inventory.staged})
    if (context.wanted_settings(part).contains(secure_boot) &&
        !first_difference(enabled, *found).empty())
      return drifted("SecureBootOff", "secure boot is off on {}", describe_part(part));
  return std::nullopt;
}

Finding check_hardware(const MachineContext& context) {
  if (!context.missing_inventory().empty()) return without_inventory(context);
  if (!context.inventory(api::the_host)->is_up)
    return unknown("PoweredOff", "a host that is off or starting does not show all its parts");
  for (const auto& [part, bmc] : context.machine.bmcs())
    if (Finding wrong = check_part(context, part)) return wrong;
  redfish::Facts certified = context.status().certified_parts;
  if (certified.empty()) return Check{true, "Healthy", "its parts have yet to be certified"};
  const redfish::Facts found = parts_in(context);
  for (const auto& [place, identity] : found) certified.try_emplace(place, "absent");
  if (const std::string changed = first_difference(certified, found); !changed.empty())
    return drifted("PartChanged", "{}", changed);
  return Check{true, "Intact", "it has the parts that were certified, and they are healthy"};
}

Check not_until_release() {
  return unknown(Check::awaiting_release,
                 "an earlier release of Nimbus delivered it; this is done at its release");
}

Finding check_host_firmware(const MachineContext& context) {
  if (context.status().predates_lockdown()) return not_until_release();
  if (context.inventory(api::the_host) == nullptr) return without_inventory(context);
  if (Finding wrong = check_versions_on(context, api::the_host)) return wrong;
  return has_its_versions(context, "its host has the baseline's versions");
}

Finding check_lockdown(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (status.predates_lockdown()) return not_until_release();
  if (context.inventory(api::the_host) == nullptr) return without_inventory(context);
  const redfish::Lockdown& found = context.inventory(api::the_host)->lockdown;
  if (!found.open.empty()) {
    // We lift it ourselves for a change, and that is no fault.
    if (std::ranges::count(status.steps, api::Step{Action::lock}) > 0 &&
        !status.checks[Check::lockdown].fails())
      return unknown("Lifted", "it will be locked once it has been changed");
    return drifted(api::drift::unlocked, "not in force on its BMC: the lock of {}",
                   first_few(found.open));
  }
  if (found.gaps.empty()) return Check{true, "Locked", "its host has no way into its BMC"};
  const std::string& type = context.machine.spec.instance_type;
  // To withdraw the acceptance takes no Node from a tenant.
  if (context.zone.instance_type(type).accepts_partial_lockdown || status.holder.is_a_tenant())
    return Check{true, "AcceptedByAdmin", "its BMC cannot lock " + join(found.gaps)};
  return drifted(api::drift::partial_lockdown,
                 "its BMC cannot lock {}; to accept that, set acceptPartialLockdown for '{}' in "
                 "the Zone's instanceTypes",
                 join(found.gaps), type);
}

Finding check_attested(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (status.predates_lockdown()) return not_until_release();
  if (!status.host.mismatch.empty()) return drifted("Mismatch", "{}", status.host.mismatch);
  if (status.holder.is_a_tenant()) return Check{true, "Verified", "it passed before its delivery"};
  if (status.host.attested == WallTime())
    return unknown("Pending", "its TPM has yet to give a quote");
  return Check{true, "Verified", "its TPM's quote matches its baseline"};
}

Finding check_membership(const MachineContext& context) {
  return check_fabric_membership(context.machine, context.world, context.observed);
}

Finding check_links(const MachineContext& context) {
  return check_fabric_links(context.machine, context.world, context.observed);
}

}  // namespace

void record_finding(std::optional<Check> found, Check& stored, WallTime now) {
  if (!found) return;
  const bool is_same = !stored.reason.empty() && found->ok == stored.ok;
  found->since = is_same ? stored.since : now;
  found->message = excerpt(found->message, 1000);
  stored = std::move(*found);
}

api::Checks run_checks(const MachineContext& context) {
  constexpr std::array in_order{check_network,       check_cluster,    check_vpcs,
                                check_dpu_firmware,  check_dpu_config, check_hardware,
                                check_host_firmware, check_lockdown,   check_attested,
                                check_membership,    check_links,      check_verification};
  api::Checks checks = context.status().checks;
  for (size_t i = 0; i < checks.size(); ++i)
    record_finding(in_order.at(i)(context), checks[i], context.now);
  return checks;
}

std::string wrong_version_on(const MachineContext& context, const std::string& part) {
  for (const api::Component& component : context.outdated_in(part))
    return fmt::format(
        "on {}, {}", describe_part(part),
        first_difference({{component.id, component.version}}, context.inventory(part)->firmware));
  return {};
}

redfish::Facts parts_in_host(const redfish::Facts& reported) {
  redfish::Facts parts;
  for (const auto& [place, identity] : reported) parts[place + " in the host"] = identity;
  return parts;
}

redfish::Facts parts_in(const MachineContext& context) {
  redfish::Facts parts = parts_in_host(context.status().host.parts);
  for (const auto& [part, bmc] : context.machine.bmcs())
    for (const auto& [place, identity] : context.inventory(part)->parts)
      parts[fmt::format("{} of {}", place, describe_part(part))] = identity;
  return parts;
}

}  // namespace nimbus::controller
