#include "controller/networks/dpus.h"

#include <set>

#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

// The nth address of a Zone's VTEP prefix goes with its nth AS number.
class Identities {
 public:
  explicit Identities(const World& world) {
    for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus)) taken_.insert(dpu->spec.vtep);
    for (const api::Zone& zone : world.zones) {
      for (const api::ForeignVtep& foreign : zone.spec.foreign_vteps)
        taken_.insert(foreign.member.vtep);
      for (const api::Border& border : zone.borders()) taken_.insert(border.vtep);
    }
  }

  std::optional<api::Dpu::Spec> next_in(const api::Zone& zone) {
    const api::Zone::Spec& spec = zone.spec;
    for (uint32_t& nth = next_[zone.meta.id.name]; nth <= spec.dpu_asns.last - spec.dpu_asns.first;
         ++nth) {
      const Ip vtep = spec.vtep_prefix.first() + nth + 1;
      if (!spec.vtep_prefix.contains(vtep)) break;
      if (taken_.insert(vtep.v4()).second)
        return api::Dpu::Spec{.zone = zone.meta.id.name,
                              .vtep = vtep.v4(),
                              .asn = spec.dpu_asns.first + nth,
                              .route_target_asn = spec.route_target_asn};
    }
    return std::nullopt;
  }

 private:
  std::set<Ip4> taken_;
  std::map<std::string, uint32_t> next_;
};

bool is_edge_of(const api::Border& border, const std::string& name, const api::Dpu::Spec& spec) {
  return spec.is_edge() && border.name == name && border.vtep == spec.vtep && border.edge &&
         border.edge->asn == spec.asn;
}

bool is_in_the_way(const std::string& name, const api::Dpu::Spec& spec, const api::Border& border,
                   const api::Zone& zone) {
  return (spec.vtep == border.vtep || (border.edge && name == border.name)) &&
         !(is_edge_of(border, name, spec) && spec.zone == zone.meta.id.name);
}

void add_edges(const api::Zone& zone, const World& world, DpuPlan& plan) {
  for (const api::Border& border : zone.borders()) {
    if (!border.edge || world.dpus.find(border.name) != nullptr) continue;
    const auto is_stored_rival = [&](const api::Dpu* dpu) {
      return is_in_the_way(dpu->meta.id.name, dpu->spec, border, zone);
    };
    const auto is_planned_rival = [&](const auto& item) {
      return is_in_the_way(item.first, item.second, border, zone);
    };
    if (std::ranges::none_of(world.with_unconfirmed(world.dpus), is_stored_rival) &&
        std::ranges::none_of(plan.specs, is_planned_rival))
      plan.specs[border.name] = {.zone = zone.meta.id.name,
                                 .vtep = border.vtep,
                                 .asn = border.edge->asn,
                                 .route_target_asn = zone.spec.route_target_asn};
  }
}

bool is_listed(const api::Dpu& dpu, const World& world) {
  if (const api::Zone* zone = world.zone(dpu.spec.zone); zone != nullptr && dpu.spec.is_edge())
    return std::ranges::any_of(zone->borders(), [&](const api::Border& border) {
      return is_edge_of(border, dpu.meta.id.name, dpu.spec);
    });
  const api::Machine* machine = world.machines.find(dpu.spec.machine);
  return machine != nullptr && api::zone_object_name(machine->spec.zone) == dpu.spec.zone &&
         std::ranges::count(machine->spec.dpus, dpu.meta.id.name, &api::MachineDpu::name) > 0;
}

// Of two Machines that list one name, the older gets it.
void add_new_dpus(const World& world, DpuPlan& plan) {
  const auto is_new = [&](const api::MachineDpu& dpu) {
    return world.dpus.find(dpu.name) == nullptr && !plan.specs.contains(dpu.name);
  };
  std::vector<const api::Machine*> machines;
  for (const api::Machine& machine : world.machines)
    if (std::ranges::any_of(machine.spec.dpus, is_new) && world.zone(machine.spec.zone) != nullptr)
      machines.push_back(&machine);
  if (machines.empty()) return;

  Identities identities(world);
  for (const api::Machine* machine : oldest_first(machines)) {
    for (const api::MachineDpu& dpu : machine->spec.dpus) {
      auto spec = is_new(dpu) ? identities.next_in(*world.zone(machine->spec.zone)) : std::nullopt;
      if (!spec) continue;
      spec->machine = machine->meta.id.name;
      plan.specs[dpu.name] = *spec;
    }
  }
}

std::optional<Ready> find_conflict(const std::string& name, const api::Machine& machine,
                                   const World& world) {
  const api::Dpu* dpu = world.dpus.find(name);
  if (dpu == nullptr) {
    const api::Zone* zone = world.zone(machine.spec.zone);
    if (zone == nullptr) return zone_not_found(machine.spec.zone, world);
    World stored = world;  // The last identity may be on its way to this very DPU.
    stored.unconfirmed = nullptr;
    if (Identities(stored).next_in(*zone)) return std::nullopt;
    return not_ready("ZoneFull",
                     "spec.zone: {} has no VTEP or AS number left for {}; widen its vtepPrefix or "
                     "dpuAsns",
                     machine.spec.zone, name);
  }
  if (dpu->spec.is_edge())
    return not_ready("DpuInUse", "spec.dpus: {} is the name of an edge; choose another", name);
  if (!is_listed(*dpu, world))
    return not_ready("DpuInUse", "spec.dpus: {} has yet to confirm that it has left Machine {}",
                     name, dpu->spec.machine);
  if (dpu->spec.machine == machine.meta.id.name) return std::nullopt;
  return not_ready("DpuInUse", "spec.dpus: {} belongs to Machine {}; remove it there first", name,
                   dpu->spec.machine);
}

}  // namespace

DpuPlan plan_dpus(const World& world) {
  DpuPlan plan;
  for (const api::Dpu& dpu : world.dpus_in_scope()) {
    const bool is_retired = !is_listed(dpu, world);
    // It may never have run; but once it has, only its own word frees its VTEP.
    const bool never_ran = dpu.status.ready.reason.empty();
    const bool has_left = dpu.spec.retired && dpu.spec.bindings.empty() &&
                          (never_ran || dpu.has_applied(dpu.meta.generation));
    if (is_retired && has_left)
      plan.removed.insert(dpu.meta.id.name);
    else
      (plan.specs[dpu.meta.id.name] = dpu.spec).retired = is_retired;
  }
  if (!world.scope.includes(the_platform)) return plan;
  for (const api::Zone& zone : world.zones) add_edges(zone, world, plan);
  add_new_dpus(world, plan);
  return plan;
}

bool is_dpu_wanted(const std::string& name, const World& world) {
  for (const api::Zone& zone : world.zones)
    if (std::ranges::count(zone.borders(), name, &api::Border::name) > 0) return true;
  for (const api::Machine& machine : world.machines)
    if (std::ranges::count(machine.spec.dpus, name, &api::MachineDpu::name) > 0) return true;
  return false;
}

std::optional<Ready> find_dpu_conflict(const api::Machine& machine, const World& world) {
  for (const api::MachineDpu& dpu : machine.spec.dpus)
    if (auto conflict = find_conflict(dpu.name, machine, world)) return conflict;
  return std::nullopt;
}

std::optional<Ready> find_border_conflict(const api::Zone& zone, const World& world) {
  for (const api::Border& border : zone.borders())
    for (const api::Dpu& dpu : world.dpus)
      if (is_in_the_way(dpu.meta.id.name, dpu.spec, border, zone))
        return not_ready(
            "BorderInUse",
            "spec.internet.borders: DPU {} has the name or the VTEP of {}; choose another",
            dpu.meta.id.name, border.name);
  return std::nullopt;
}

}  // namespace nimbus::controller
