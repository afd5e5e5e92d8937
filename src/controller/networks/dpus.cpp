#include "controller/networks/dpus.h"

#include <set>

#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

// The nth address of a Zone's VTEP prefix goes with its nth AS number.
class Identities {
 public:
  explicit Identities(const World& world) {
    for (const api::Dpu& dpu : world.dpus) taken_.insert(dpu.spec.vtep);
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

void add_edges(const api::Zone& zone, const World& world, DpuPlan& plan) {
  for (const api::Border& border : zone.borders()) {
    const auto rival = std::ranges::find_if(plan.specs, [&](const auto& item) {
      const auto& [name, spec] = item;
      return (spec.vtep == border.vtep || (border.edge && name == border.name)) &&
             !(is_edge_of(border, name, spec) && spec.zone == zone.meta.id.name);
    });
    if (rival != plan.specs.end())
      plan.zone_problems[zone.meta.id.name] =
          not_ready("BorderInUse",
                    "spec.internet.borders: DPU {} has the name or the VTEP of {}; choose another",
                    rival->first, border.name);
    else if (border.edge && world.dpus.find(border.name) == nullptr)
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

std::optional<Ready> add_dpu(const std::string& name, const api::Machine& machine,
                             const World& world, Identities& identities, DpuPlan& plan) {
  if (const auto held = plan.specs.find(name); held != plan.specs.end()) {
    if (held->second.machine == machine.meta.id.name && !held->second.retired) return std::nullopt;
    if (held->second.is_edge())
      return not_ready("DpuInUse", "spec.dpus: {} is the name of an edge; choose another", name);
    if (held->second.retired)
      return not_ready("DpuInUse", "spec.dpus: {} has yet to confirm that it has left Machine {}",
                       name, held->second.machine);
    return not_ready("DpuInUse", "spec.dpus: {} belongs to Machine {}; remove it there first", name,
                     held->second.machine);
  }
  if (world.dpus.find(name) != nullptr)
    return not_ready("DpuInUse", "spec.dpus: the old object of {} is being deleted", name);
  const api::Zone* zone = world.zone(machine.spec.zone);
  if (zone == nullptr) return zone_not_found(machine.spec.zone, world);
  auto spec = identities.next_in(*zone);
  if (!spec)
    return not_ready("ZoneFull",
                     "spec.zone: {} has no VTEP or AS number left for {}; widen its vtepPrefix or "
                     "dpuAsns",
                     machine.spec.zone, name);
  spec->machine = machine.meta.id.name;
  plan.specs[name] = *spec;
  return std::nullopt;
}

}  // namespace

DpuPlan plan_dpus(const World& world) {
  DpuPlan plan;
  for (const api::Dpu& dpu : world.dpus) {
    const bool is_retired = !is_listed(dpu, world);
    if (!is_retired && !dpu.spec.retired && !world.is_in_scope(dpu)) {
      // Its identity is listed for now, so that no newcomer is given it.
      plan.specs[dpu.meta.id.name] = {dpu.spec.machine, dpu.spec.zone, dpu.spec.vtep, dpu.spec.asn};
      plan.out_of_scope.insert(dpu.meta.id.name);
      continue;
    }
    api::Dpu::Spec spec = dpu.spec;
    spec.retired = is_retired;
    // It may never have run; but once it has, only its own word frees its VTEP.
    const bool never_ran = dpu.status.ready.reason.empty();
    const bool has_left = dpu.spec.retired && spec.bindings.empty() &&
                          (never_ran || dpu.has_applied(dpu.meta.generation));
    if (!spec.retired || !has_left) plan.specs[dpu.meta.id.name] = std::move(spec);
  }
  for (const api::Zone& zone : world.zones) add_edges(zone, world, plan);
  Identities identities(world);
  for (const api::Machine* machine : oldest_first(world.machines))
    for (const api::MachineDpu& dpu : machine->spec.dpus)
      if (const auto problem = add_dpu(dpu.name, *machine, world, identities, plan))
        plan.machine_problems.try_emplace(machine->meta.id.name, *problem);
  for (const std::string& name : plan.out_of_scope) plan.specs.erase(name);
  return plan;
}

}  // namespace nimbus::controller
