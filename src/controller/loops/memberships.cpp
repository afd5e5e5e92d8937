// The step that stores Memberships, which a recovery needs as well as the networks loop.
#include "controller/loops/loops.h"

namespace nimbus::controller {

Refusals store_memberships(Pass& pass, const std::function<World()>& read_world,
                           NewcomerPace& newcomers, bool of_zones_too) {
  MembershipPlan wanted;
  const NewcomerPace pace = newcomers;
  store_shared(pass, [&](Batch& batch) {
    const World world = read_world();
    const Objects<api::Membership> stored = pass.snapshot()->memberships;
    wanted = plan_memberships(world, stored, of_zones_too);
    (newcomers = pace).hold_back(wanted, stored, pass.writer.fibers.now());
    for (const auto& [name, spec] : wanted)
      batch.publish({.name = name}, stored.find(name), spec,
                    is_ready("Published", "the DPUs that it concerns may read it"));
    for (const api::Membership& one : stored)
      if ((is_of_a_zone(one.spec) ? of_zones_too : world.is_in_scope(one.spec.vpc)) &&
          !wanted.contains(one.meta.id.name))
        batch.remove(one);
  });

  Refusals refusals;
  for (const auto& [name, spec] : wanted)
    if (pass.failures.keeps_failing(api::Membership::kind, {.name = name}, "spec"))
      refusals.merge(
          find_unpublished(name, spec, pass.snapshot()->memberships.find(name), read_world()));
  return refusals;
}

}  // namespace nimbus::controller
