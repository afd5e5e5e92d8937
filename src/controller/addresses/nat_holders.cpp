#include "controller/addresses/nat_holders.h"

#include "api/members.h"

namespace nimbus::controller {

void NatHolders::load() const {
  is_loaded_ = true;
  for (const api::Dpu& dpu : world_.dpus) {
    for (const api::Binding& binding : dpu.spec.bindings) {
      for (const config::NatBlock& block : binding.nat_blocks())
        groups_[{dpu.spec.zone, block.address}].listed.push_back({dpu.spec.vtep, block});
      if (dpu.status.ready.reason.empty()) continue;
      for (const config::NatBlock& block : binding.interface().nat_blocks())
        groups_[{dpu.spec.zone, block.address}].users.push_back({dpu, binding});
    }
  }
}

const NatHolders::Group& NatHolders::group_of(const std::string& zone, Ip4 address) const {
  static const Group none;
  if (!is_loaded_) load();
  const auto found = groups_.find({zone, address});
  return found == groups_.end() ? none : found->second;
}

bool NatHolders::can_all_learn(const std::string& zone, Ip4 address) const {
  return std::ranges::none_of(group_of(zone, address).users, [&](const LiveBinding& user) {
    return dpu_problem(user.dpu.meta.id.name, world_, now_).has_value();
  });
}

bool NatHolders::is_in_use(const std::string& zone, Ip4 address, Ip4 newcomer) const {
  return std::ranges::any_of(group_of(zone, address).users, [&](const LiveBinding& user) {
    return user.dpu.spec.vtep != newcomer;
  });
}

std::set<std::string> NatHolders::unaware(const std::string& zone, Ip4 address, Ip4 newcomer,
                                          WallTime since) const {
  const Group& group = group_of(zone, address);
  const std::string digest = api::nat_digest(group.listed);
  const auto knows = [&, text = address.text()](const api::Dpu& dpu) {
    if (dpu.status.config_level > 1) return value_in(dpu.status.nat_holders, text) == digest;
    // The previous release tells only that its operator is still there to learn.
    const kube::Lease* heartbeat =
        world_.heartbeats.find({api::heartbeat_namespace, dpu.meta.id.name});
    return heartbeat != nullptr && heartbeat->renewed > since + 1s;
  };
  std::set<std::string> names;
  for (const auto& [dpu, binding] : group.users)
    if (dpu.spec.vtep != newcomer && !knows(dpu)) names.insert(dpu.meta.id.name);
  return names;
}

}  // namespace nimbus::controller
