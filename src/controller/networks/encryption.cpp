#include "controller/networks/encryption.h"
#include "api/members.h"

namespace nimbus::controller {

using Mode = config::EncryptionMode;

config::Member member_of(const api::Dpu& dpu, const api::Binding& binding) {
  config::Member member{dpu.spec.vtep, binding.interface().announced()};
  if (binding.vpc.encryption.is_on()) member.public_keys = dpu.status.public_keys;
  return member;
}

Agreement::Agreement(const World& world) {
  for (const LiveBinding& live : world.live_bindings_in_scope())
    members_[live.binding.vpc_uid].push_back(live);
}

std::optional<Name> Agreement::laggard(const std::string& vpc_uid, Mode mode) const {
  if (!members_.contains(vpc_uid)) return std::nullopt;
  std::vector<config::Member> members;
  for (const auto& [dpu, binding] : members_.at(vpc_uid))
    members.push_back(member_of(dpu, binding));
  const std::string digest = api::keys_digest(mode, members);
  for (const auto& [dpu, binding] : members_.at(vpc_uid)) {
    if (binding.vpc.encryption.mode != mode || !dpu.has_applied(binding.since))
      return binding.attachment;
    if (mode == Mode::none) continue;
    const auto seen = dpu.status.keys_in_force.find(vpc_uid);
    if (dpu.status.public_keys.empty() || seen == dpu.status.keys_in_force.end() ||
        seen->second != digest)
      return binding.attachment;
  }
  return std::nullopt;
}

Mode Agreement::next_mode(const api::Vpc& vpc) const {
  const Mode mode = vpc.status.encryption;
  const Mode wanted = vpc.spec.encryption;
  if (!members_.contains(vpc.meta.uid)) return wanted;
  if (mode == wanted || laggard(vpc.meta.uid, mode)) return mode;
  return static_cast<Mode>(static_cast<int>(mode) + (mode < wanted ? 1 : -1));
}

void plan_key_pairs(const World& world, DpuPlan& plan) {
  const Agreement agreement(world);
  std::map<std::pair<std::string, Mode>, bool> agreed;  // All of a VPC's members ask the same.
  for (const api::Dpu& dpu : world.dpus_in_scope()) {
    if (dpu.status.public_keys.size() < 2 || !plan.specs.contains(dpu.meta.id.name)) continue;
    const auto is_known_in = [&](const api::Binding& binding) {
      const Mode mode = binding.vpc.encryption.mode;
      if (binding.releasing || mode == Mode::none) return true;
      if (!world.is_in_scope(binding.attachment)) return false;
      const auto [answer, is_new] = agreed.try_emplace({binding.vpc_uid, mode});
      if (is_new) answer->second = !agreement.laggard(binding.vpc_uid, mode);
      return answer->second;
    };
    if (std::ranges::all_of(dpu.spec.bindings, is_known_in))
      plan.specs.at(dpu.meta.id.name).settled_key = dpu.status.public_keys.back();
  }
}

}  // namespace nimbus::controller
