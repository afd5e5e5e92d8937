#include "controller/vpc/memberships.h"

namespace nimbus::controller {

std::map<std::string, api::Membership::Spec> plan_memberships(const World& world) {
  using api::Membership;
  using Shards = std::map<unsigned, std::vector<config::Member>>;
  std::map<std::string, Shards> shards_of;  // By the VPC's UID.
  const auto add = [&](const std::string& vpc_uid, config::Member member) {
    shards_of[vpc_uid][Membership::shard_of(member.vtep)].push_back(std::move(member));
  };

  // A releasing member is left out at once, which cuts it off even if its DPU does not listen.
  for (const api::Dpu& dpu : world.dpus)
    for (const api::Binding& binding : dpu.spec.bindings)
      if (!binding.releasing) add(binding.vpc_uid, {dpu.spec.vtep, binding.interface().prefixes()});
  for (const api::Zone& zone : world.zones)
    for (const api::ForeignVtep& foreign : zone.spec.foreign_vteps)
      if (const api::Vpc* vpc = world.vpcs.find(foreign.vpc);
          vpc != nullptr && world.zone(vpc->spec.zone) == &zone)
        add(vpc->meta.uid, foreign.member);

  std::map<std::string, Membership::Spec> specs;
  for (const api::Vpc& vpc : world.vpcs) {
    if (vpc.meta.deleting) continue;
    Membership::Spec& head = specs[Membership::name_of(vpc.meta.uid, 0)];
    head.vpc = vpc.meta.id;
    for (auto& [shard, members] : shards_of[vpc.meta.uid]) {
      Membership::Spec& spec = specs[Membership::name_of(vpc.meta.uid, shard)];
      spec.vpc = vpc.meta.id;
      spec.members = std::move(members);
      if (shard != 0) head.other_shards.push_back(shard);
    }
  }
  return specs;
}

}  // namespace nimbus::controller
