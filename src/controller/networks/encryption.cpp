#include "controller/networks/encryption.h"

#include "api/members.h"
#include "controller/networks/direct_connects.h"

namespace nimbus::controller {

using Mode = config::EncryptionMode;

config::Member member_of(const api::Dpu& dpu, const api::Binding& binding) {
  const config::Interface& interface = binding.interface();
  config::Member member{dpu.spec.vtep, interface.is_to_a_router() ? prefixes_behind(interface)
                                                                  : interface.announced()};
  if (binding.vpc.needs_keys()) member.public_keys = dpu.status.public_keys;
  return member;
}

Agreement::Agreement(const World& world) {
  for (const auto& bindings : {world.live_bindings_in_scope(), world.live_links_in_scope()})
    for (const LiveBinding& live : bindings) members_[live.binding.vpc_uid].push_back(live);
}

bool Agreement::is_known_to_peers(const config::Vpc& vpc) const {
  if (!vpc.has_encrypted_peers()) return true;
  const std::string& uid = vpc.encryption.id;
  std::vector<config::Member> members;
  for (const auto& [dpu, binding] : members_.at(uid)) members.push_back(member_of(dpu, binding));
  const std::string digest = api::keys_digest(Mode::required, members);
  const auto knows = [&](const LiveBinding& live) {
    const config::Peer* peering = live.binding.vpc.peer(vpc.vni);
    const bool needs_them = live.binding.vpc_uid == uid ? live.binding.vpc.has_encrypted_peers()
                                                        : peering && peering->is_encrypted();
    return !needs_them ||
           value_in(live.dpu.status.keys_in_force, api::peered_keys_name(uid)) == digest;
  };
  return std::ranges::all_of(
      members_, [&](const auto& item) { return std::ranges::all_of(item.second, knows); });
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

bool is_rotating_beyond_its_tenant(const api::Dpu& dpu) {
  return dpu.status.public_keys.size() > 1 &&
         dpu.spec.settled_key != dpu.status.public_keys.back() &&
         std::ranges::any_of(dpu.spec.all_bindings(), [&](const api::Binding* binding) {
           return dpu.spec.is_edge() || binding->vpc.has_encrypted_peers();
         });
}

void plan_key_pairs(const World& scoped, DpuPlan& plan) {
  bool concerns_others = false;
  for (const api::Dpu& dpu : scoped.dpus_in_scope())
    concerns_others |= is_rotating_beyond_its_tenant(dpu);
  const World world = concerns_others ? scoped.unscoped() : scoped;
  const Agreement agreement(world);
  std::map<std::pair<std::string, Mode>, bool> agreed;  // All of a VPC's members ask the same.
  for (const api::Dpu& dpu : scoped.dpus_in_scope()) {
    if (dpu.status.public_keys.size() < 2 || !plan.specs.contains(dpu.meta.id.name)) continue;
    const auto is_known_in = [&](const api::Binding* binding) {
      const Mode mode = binding->vpc.encryption.mode;
      if (binding->releasing || !binding->vpc.needs_keys()) return true;
      if (!world.is_in_scope(binding->attachment)) return false;
      const auto [answer, is_new] = agreed.try_emplace({binding->vpc_uid, mode});
      if (is_new)
        answer->second = (mode == Mode::none || !agreement.laggard(binding->vpc_uid, mode)) &&
                         agreement.is_known_to_peers(binding->vpc);
      return answer->second;
    };
    if (std::ranges::all_of(dpu.spec.all_bindings(), is_known_in))
      plan.specs.at(dpu.meta.id.name).settled_key = dpu.status.public_keys.back();
  }
}

}  // namespace nimbus::controller
