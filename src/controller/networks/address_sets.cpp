#include "controller/networks/address_sets.h"

#include "controller/networks/reserved_prefixes.h"

namespace nimbus::controller {
namespace {

// What a peer does not export may be some other peer's address in `vpc`.
std::vector<Prefix> prefixes_seen_in(const std::string& vpc, const api::Binding& binding) {
  if (binding.vpc.name == vpc) return binding.interface().prefixes();
  const auto peering = std::ranges::find(binding.vpc.peers, vpc, &config::Peer::name);
  if (peering == binding.vpc.peers.end()) return {};
  return intersection(binding.interface().prefixes(), peering->exports);
}

std::vector<config::Member> selected_by(const kube::Selector& selector, const Name& vpc,
                                        const std::vector<LiveBinding>& bindings,
                                        const World& world) {
  std::vector<config::Member> members;
  const std::string vpc_name = vpc.text();
  for (const auto& [dpu, binding] : bindings) {
    const api::VpcAttachment* attachment = world.attachments.find(binding.attachment);
    if (attachment == nullptr || !selector.selects(attachment->meta.labels) ||
        binding.attachment.namespace_name != vpc.namespace_name)
      continue;
    if (auto prefixes = prefixes_seen_in(vpc_name, binding); !prefixes.empty())
      members.push_back({dpu.spec.vtep, std::move(prefixes)});
  }
  return members;
}

}  // namespace

std::map<std::string, api::Membership::Spec> plan_address_sets(const World& world) {
  std::map<std::string, api::Membership::Spec> sets;
  const std::vector<LiveBinding> bindings = world.live_bindings_in_scope();
  for (const api::FirewallPolicy* policy : world.in_scope(world.policies)) {
    if (!policy->spec.load.check()) continue;
    for (const auto& [name, selector] : policy->spec.peer_selectors) {
      const auto [set, is_new] = sets.try_emplace(api::Membership::address_set_group(name));
      if (!is_new) continue;
      set->second.vpc = policy->vpc_id();
      set->second.members = selected_by(selector, policy->vpc_id(), bindings, world);
    }
  }
  // A DPU waits for each set that its rules name, and those may be a policy's earlier ones.
  for (const auto& [dpu, binding] : bindings)
    for (const std::string& name : binding.address_sets)
      if (Name& vpc = sets[api::Membership::address_set_group(name)].vpc; vpc == Name())
        vpc = {binding.attachment.namespace_name, split(binding.vpc.name, '/').back()};
  return sets;
}

std::vector<std::string> address_sets_in(const std::vector<std::string>& rule_sets,
                                         const World& world) {
  std::set<std::string> names;
  for (const std::string& id : rule_sets)
    if (const api::RuleSet* set = world.rule_sets.find(id))
      names.insert(set->address_sets.begin(), set->address_sets.end());
  return {names.begin(), names.end()};
}

}  // namespace nimbus::controller
