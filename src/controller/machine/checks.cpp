#include "controller/machine/checks.h"

#include "base/text.h"

namespace nimbus::controller {
namespace {

using api::Check;
using Finding = std::optional<Check>;

template <class... Args>
Check drifted(const char* reason, fmt::format_string<Args...> message, Args&&... args) {
  return {false, reason, fmt::format(message, std::forward<Args>(args)...)};
}

Check unknown(std::string reason, std::string message) {
  return {std::nullopt, std::move(reason), std::move(message)};
}

Finding without_survey(const Situation& situation) {
  if (!situation.observed.readings.contains(situation.name())) return std::nullopt;
  return unknown("BmcUnreachable", situation.unsurveyed());
}

Finding check_node_addresses(const Situation& situation) {
  const kube::Node* node = situation.node();
  const auto primary = primary_binding(situation.machine, situation.world);
  if (node == nullptr || !primary) return std::nullopt;
  const config::Interface& interface = primary->binding.interface();
  if (const auto* own = interface.address(Family::v4);
      own != nullptr && std::ranges::count(node->addresses, own->address.text()) == 0)
    return drifted(drift::wrong_addresses, "its Node has the address {}, not {}",
                   join(node->addresses), own->address);
  for (const std::string& block : node->pod_blocks)
    if (std::ranges::count(interface.routed, block, &Prefix::text) == 0)
      return drifted(drift::wrong_addresses, "its Node's Pod block {} is not routed to it", block);
  return std::nullopt;
}

Finding check_network(const Situation& situation) {
  const auto& settings = situation.status().profile.network;
  for (const api::MachineDpu& listed : situation.machine.spec.dpus) {
    const auto trouble = trouble_of(listed.name, situation.world, situation.now);
    // With only its operator silent, a DPU goes on forwarding.
    if (trouble && trouble->reason == "DpuSilent")
      return unknown(trouble->reason, trouble->message);
    if (trouble) return Check{false, trouble->reason, trouble->message};
    const config::Tuning& running = situation.world.dpus.find(listed.name)->status.tuning;
    if (settings && !situation.status().update && running != settings->dataplane)
      return drifted("WrongSettings", "the data plane of {} runs with other settings", listed.name);
  }
  if (Finding wrong = check_node_addresses(situation)) return wrong;
  if (settings != situation.zone.spec.network)
    return Check{true, "AwaitingRollout", "it has the settings that it was given"};
  return Check{true, "InForce", "its DPUs forward with the Zone's settings"};
}

Finding check_cluster(const Situation& situation) {
  const api::Holder& holder = situation.status().holder;
  if (holder.cluster.empty()) return Check{true, "NoCluster", "it is not meant to be in a cluster"};
  const std::string cluster = holder.cluster_id().text();
  if (!situation.observed.clusters.contains(holder.cluster_id())) return std::nullopt;
  if (situation.view() == nullptr)
    return unknown("ClusterUnreachable", fmt::format("Cluster {} cannot be seen", cluster));
  const kube::Node* node = situation.node();
  if (node == nullptr) return drifted(drift::node_missing, "it is not a Node of {}", cluster);
  if (!node->ready.ok)
    return drifted(drift::node_not_ready, "its Node in {} is not Ready: {}", cluster,
                   node->ready.message);
  return Check{true, "Joined", fmt::format("it is a Ready Node of {}", cluster)};
}

// As its data plane reports them. Nothing while the DPU is still being told of a change.
Finding check_ports(const api::Dpu& dpu) {
  if (!dpu.has_applied(dpu.meta.generation) || dpu.status.run.empty()) return std::nullopt;
  redfish::Facts wanted;
  for (const api::Binding& binding : dpu.spec.bindings)
    if (!binding.releasing) wanted[binding.interface().port] = binding.vpc.name;
  for (const auto& [port, vpc] : dpu.status.port_vpcs) wanted.try_emplace(port, "in no VPC");
  const std::string difference = first_difference(wanted, dpu.status.port_vpcs);
  if (difference.empty()) return std::nullopt;
  return drifted("WrongVpc", "on {}, {}", dpu.meta.id.name, difference);
}

Finding check_vpcs(const Situation& situation) {
  if (const api::Cluster* cluster = situation.cluster()) {
    const auto primary = primary_binding(situation.machine, situation.world);
    if (!primary || primary->binding.vpc.name != cluster->vpc_id().text())
      return drifted("NotAttached", "it is not in {}, the VPC of its cluster",
                     cluster->vpc_id().text());
  }
  for (const api::MachineDpu& listed : situation.machine.spec.dpus)
    if (const api::Dpu* dpu = situation.world.dpus.find(listed.name))
      if (Finding wrong = check_ports(*dpu)) return wrong;
  return Check{true, "Attached", "its ports are in the VPCs that it is attached to, and no other"};
}

Finding check_dpu_firmware(const Situation& situation) {
  for (const api::MachineDpu& dpu : situation.machine.spec.dpus) {
    const redfish::Survey* survey = situation.survey(dpu.name);
    if (survey == nullptr) return without_survey(situation);
    for (const api::Component& component : situation.outdated_in(dpu.name))
      return drifted("WrongVersion", "on {}, {}", dpu.name,
                     first_difference({{component.id, component.version}}, survey->firmware));
  }
  const api::FirmwareBaseline* baseline = situation.world.baseline_of(situation.machine);
  if (baseline != nullptr && situation.status().profile.firmware != baseline->spec.components)
    return Check{true, "AwaitingRollout", "it has the versions that it was given"};
  return Check{true, "Current", "its DPUs have the baseline's versions"};
}

Finding check_dpu_config(const Situation& situation) {
  for (const api::MachineDpu& dpu : situation.machine.spec.dpus) {
    const redfish::Survey* survey = situation.survey(dpu.name);
    if (survey == nullptr) return without_survey(situation);
    const redfish::Facts wanted = situation.wanted_settings(dpu.name);
    if (const std::string wrong = first_difference(wanted, survey->staged); !wrong.empty())
      return drifted(drift::setting_changed, "on {}, {}", dpu.name, wrong);
    if (const std::string wrong = first_difference(wanted, survey->settings); !wrong.empty())
      return drifted(drift::needs_restart, "until {} restarts, {}", dpu.name, wrong);
  }
  return Check{true, "Configured", "its DPUs have the settings of its instance type"};
}

Finding check_part(const Situation& situation, const std::string& part) {
  const redfish::Survey& survey = *situation.survey(part);
  if (!survey.faults.empty())
    return drifted("FailingSensor", "on {}, {}", describe_part(part), survey.faults.front());
  const char* secure_boot = redfish::setting::secure_boot;
  const redfish::Facts enabled{{secure_boot, "Enabled"}};
  for (const redfish::Facts* found : {&survey.settings, &survey.staged})
    if (situation.wanted_settings(part).contains(secure_boot) &&
        !first_difference(enabled, *found).empty())
      return drifted("SecureBootOff", "secure boot is off on {}", describe_part(part));
  return std::nullopt;
}

Finding check_hardware(const Situation& situation) {
  if (!situation.unsurveyed().empty()) return without_survey(situation);
  if (!situation.survey(api::the_host)->is_up)
    return unknown("PoweredOff", "a host that is off or starting does not show all its parts");
  for (const auto& [part, bmc] : situation.machine.bmcs())
    if (Finding wrong = check_part(situation, part)) return wrong;
  redfish::Facts certified = situation.status().certified_parts;
  if (certified.empty()) return Check{true, "Healthy", "its parts have yet to be certified"};
  const redfish::Facts found = parts_in(situation);
  for (const auto& [place, identity] : found) certified.try_emplace(place, "absent");
  if (const std::string changed = first_difference(certified, found); !changed.empty())
    return drifted("PartChanged", "{}", changed);
  return Check{true, "Intact", "it has the parts that were certified, and they are healthy"};
}

}  // namespace

api::Checks run_checks(const Situation& situation) {
  constexpr std::array in_order{check_network,      check_cluster,    check_vpcs,
                                check_dpu_firmware, check_dpu_config, check_hardware};
  api::Checks checks = situation.status().checks;
  for (size_t i = 0; i < checks.size(); ++i) {
    Finding found = in_order.at(i)(situation);
    if (!found) continue;
    const bool is_same = !checks[i].reason.empty() && found->ok == checks[i].ok;
    found->since = is_same ? checks[i].since : situation.now;
    found->message = excerpt(found->message, 1000);
    checks[i] = std::move(*found);
  }
  return checks;
}

std::optional<Ready> trouble_of(const std::string& name, const World& world, WallTime now) {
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

redfish::Facts parts_in(const Situation& situation) {
  redfish::Facts parts;
  for (const auto& [part, bmc] : situation.machine.bmcs())
    for (const auto& [place, identity] : situation.survey(part)->parts)
      parts[fmt::format("{} of {}", place, describe_part(part))] = identity;
  return parts;
}

}  // namespace nimbus::controller
