#include "controller/machines/fabric_checks.h"

#include "controller/model/backend.h"

namespace nimbus::controller {
namespace {

// One of a Machine's Fabrics. Either pointer is null if nothing has been read.
struct OnFabric {
  std::string name;
  const FabricView* view = nullptr;
  const MachineOnFabric* found = nullptr;
};

OnFabric look_at(const std::string& fabric, const api::Machine& machine, const Observed& observed) {
  const auto view = observed.fabrics.find(fabric);
  if (view == observed.fabrics.end()) return {fabric};
  const auto found = view->second.machines.find(machine.meta.id.name);
  const bool is_there =
      found != view->second.machines.end() && found->second.uid == machine.meta.uid;
  return {fabric, &view->second, is_there ? &found->second : nullptr};
}

std::vector<OnFabric> fabrics_of(const api::Machine& machine, const World& world,
                                 const Observed& observed) {
  std::vector<OnFabric> all;
  for (const api::Fabric* fabric : managed_fabrics_of(machine, world))
    all.push_back(look_at(fabric->meta.id.name, machine, observed));
  return all;
}

std::vector<std::string> wanted_vpc_uids(const api::Machine& machine, const World& world) {
  std::vector<std::string> uids;
  for (const api::Vpc* vpc : partitioned_vpcs_of(machine, world)) uids.push_back(vpc->meta.uid);
  return uids;
}

Check manager_away(const OnFabric& on) {
  return {std::nullopt, api::membership::manager_away,
          fmt::format("waiting for the manager of Fabric {}: {}", on.name, on.view->problem)};
}

Check applying(const OnFabric& on) {
  return {std::nullopt, api::membership::applying,
          fmt::format("waiting for Fabric {} to be read", on.name)};
}

Check not_covered(const api::Machine& machine, const std::string& port) {
  const std::string message = fmt::format(
      "no Fabric covers {}, so other tenants could reach it; create one with a manager, or declare "
      "one with a tenancy",
      port);
  if (machine.is_managed() && machine.status.predates_lockdown())
    return {std::nullopt, Check::awaiting_release, message};
  return {false, "NoFabric", message};
}

void list_declared_ports(api::Machine& machine) {
  std::vector<api::FabricPort>& ports = machine.status.fabric_ports;
  const std::vector<api::Guid>& declared = machine.spec.fabric_ports;
  // Those that an agent has reported have a name.
  std::erase_if(ports, [&](const api::FabricPort& port) {
    return port.name.empty() && std::ranges::count(declared, port.guid) == 0;
  });
  for (const api::Guid guid : declared)
    if (std::ranges::count(ports, guid, &api::FabricPort::guid) == 0) ports.push_back({guid});
}

}  // namespace

void track_fabric_ports(api::Machine& machine, const World& world, const Observed& observed) {
  list_declared_ports(machine);
  std::vector<api::FabricPort>& ports = machine.status.fabric_ports;
  for (const auto& [fabric, view] : observed.fabrics) {
    const MachineOnFabric* found = look_at(fabric, machine, observed).found;
    for (api::FabricPort& port : ports) {
      if (found == nullptr) break;
      const auto seen = std::ranges::find(found->ports, port.guid, &api::FabricPort::guid);
      // One that has been moved to another Fabric is up there, and down here.
      if (seen == found->ports.end() || (port.fabric != fabric && seen->lid == 0)) continue;
      const std::string name = port.name;
      (port = *seen).name = name;
    }
  }
  const std::vector<OnFabric> fabrics = fabrics_of(machine, world, observed);
  const auto most = std::ranges::max_element(fabrics, {}, [&](const OnFabric& on) {
    return std::ranges::count(ports, on.name, &api::FabricPort::fabric);
  });
  api::BackendStatus& backend = machine.status.backend;
  if (most == fabrics.end())
    backend = {};
  else if (most->found != nullptr)
    backend = {most->name, most->found->superpod, most->found->leafgroup, backend.vpc_uids};
}

std::optional<Check> check_fabric_membership(const api::Machine& machine, const World& world,
                                             const Observed& observed) {
  const auto unmanaged = unmanaged_fabrics_of(machine, world);
  if (const std::string port = unmanaged_port_of(machine, world);
      !port.empty() && unmanaged.empty())
    return not_covered(machine, port);
  const std::vector<std::string> wanted = wanted_vpc_uids(machine, world);
  std::optional<Check> passing;
  for (const OnFabric& on : fabrics_of(machine, world, observed)) {
    if (on.view == nullptr && wanted == machine.status.backend.vpc_uids &&
        machine.status.checks[Check::fabric_membership].reason == "Isolated")
      return std::nullopt;
    if (on.view != nullptr && !on.view->problem.empty()) return manager_away(on);
    if (on.view != nullptr && !on.view->hazard.empty())
      return Check{false, "UnsafeFabric",
                   fmt::format("Fabric {} is not Ready: {}", on.name, on.view->hazard)};
    if (on.found == nullptr || on.found->vpc_uids != wanted) return applying(on);
    if (!on.found->membership.passes()) return on.found->membership;
    if (!passing) passing = on.found->membership;
  }
  if (passing) return passing;
  if (unmanaged.empty()) return Check{true, "NoPorts", "it has no back-end ports"};
  return Check{
      true, "Unmanaged",
      fmt::format("Fabric {} is declared to need no partitions", unmanaged[0]->meta.id.name)};
}

std::optional<Check> check_fabric_links(const api::Machine& machine, const World& world,
                                        const Observed& observed) {
  Check passing{true, "NotManaged", "it has no ports on a Fabric with a manager"};
  for (const OnFabric& on : fabrics_of(machine, world, observed)) {
    if (on.found == nullptr) return std::nullopt;
    if (!on.found->links.passes()) return on.found->links;
    passing = on.found->links;
  }
  return passing;
}

void track_partitions(api::Machine& machine, const World& world, const Observed& observed) {
  const std::vector<OnFabric> fabrics = fabrics_of(machine, world, observed);
  if (fabrics.empty()) return;
  const std::vector<std::string> wanted = wanted_vpc_uids(machine, world);
  std::vector<std::string>& confirmed = machine.status.backend.vpc_uids;
  std::erase_if(confirmed, [&](const auto& uid) { return std::ranges::count(wanted, uid) == 0; });
  if (std::ranges::all_of(fabrics, [&](const OnFabric& on) {
        return on.found != nullptr && on.found->is_confirmed && on.found->vpc_uids == wanted;
      }))
    confirmed = wanted;
}

// Findings from before this step was stored may be followed by a change that was planned for its
// last holder.
std::string unconfirmed_removal(const api::Machine& machine, const World& world,
                                const Observed& observed) {
  for (const OnFabric& on : fabrics_of(machine, world, observed)) {
    if (on.view != nullptr && !on.view->problem.empty()) return manager_away(on).message;
    if (on.found == nullptr || on.found->serial != machine.status.progress.serial ||
        !on.found->vpc_uids.empty())
      return applying(on).message;
    if (!on.found->is_confirmed)
      return fmt::format("leaving its partitions on Fabric {}: {}", on.name,
                         on.found->membership.message);
  }
  return {};
}

std::string unconfirmed_partitions(const api::Machine& machine, const World& world) {
  const Check& check = machine.status.checks[Check::fabric_membership];
  if (!check.passes()) return check.message;
  const bool is_in_all = managed_fabrics_of(machine, world).empty() ||
                         machine.status.backend.vpc_uids == wanted_vpc_uids(machine, world);
  return is_in_all ? "" : "joining its InfiniBand partitions";
}

// An unsafe Fabric can still take ports out of partitions, so it holds up only a delivery.
std::optional<WallTime> fabrics_usable_since(const api::Machine& machine, const World& world,
                                             const Observed& observed) {
  WallTime since;
  for (const OnFabric& on : fabrics_of(machine, world, observed)) {
    if (on.view == nullptr || !on.view->problem.empty() ||
        (!on.view->hazard.empty() && machine.status.state == State::delivery))
      return std::nullopt;
    since = std::max(since, on.view->since);
  }
  return since;
}

}  // namespace nimbus::controller
