#include "controller/vpc/firewalls.h"

#include "controller/vpc/status.h"

namespace nimbus::controller {
namespace {

using api::FirewallPolicy;
using Policies = std::vector<const FirewallPolicy*>;

class Selections {
 public:
  explicit Selections(const World& world) : world_(world) {
    for (const FirewallPolicy& policy : world.policies) by_vpc_[policy.vpc_id()].push_back(&policy);
    for (auto& [vpc, policies] : by_vpc_)
      std::ranges::sort(policies, {}, [](const FirewallPolicy* policy) {
        return std::tie(policy->spec.priority, policy->meta.id);
      });
  }

  // In the order in which they are tried.
  Policies of(const api::Binding& binding) {
    const api::VpcAttachment* attachment = world_.attachments.find(binding.attachment);
    if (attachment == nullptr) return {};
    Policies selecting = by_vpc_[attachment->vpc_id()];
    std::erase_if(selecting, [&](const FirewallPolicy* policy) {
      return !policy->spec.selector.selects(attachment->meta.labels);
    });
    return selecting;
  }

 private:
  const World& world_;
  std::map<Name, Policies> by_vpc_;
};

std::optional<Ready> find_flaw(const FirewallPolicy& policy, const World& world) {
  const std::string& name = policy.meta.id.name;
  if (!policy.spec.flaw.empty())
    return not_ready("InvalidRule", "policy {}: {}", name, policy.spec.flaw);
  if (const auto fits = policy.spec.load.check(); !fits)
    return not_ready("TooManyRules", "policy {} has {}", name, fits.error());
  if (world.rule_sets.find(policy.spec.rules.id) == nullptr)
    return not_ready("NotStored",
                     "the rules of policy {} could not be stored; if it is very large, split it",
                     name);
  return std::nullopt;
}

std::optional<Ready> find_flaw(const Policies& policies, const api::Binding& binding,
                               const World& world) {
  config::PolicyLoad load;
  for (const FirewallPolicy* policy : policies) {
    if (auto flaw = find_flaw(*policy, world)) return flaw;
    load += policy->spec.load;
  }
  if (const auto fits = load.check(); !fits)
    return not_ready("TooManyRules", "the policies of attachment {} add up to {}",
                     binding.attachment.name, fits.error());
  return std::nullopt;
}

Ready with_consequence(Ready flaw, const api::Binding& binding) {
  const bool is_closed = binding.interface().policies == std::vector{api::RuleSet::deny_all().id};
  flaw.message += fmt::format("; until that is mended, {} {}", binding.attachment.name,
                              is_closed ? "is closed to all traffic" : "keeps its earlier rules");
  return flaw;
}

// Nothing if it is in force there.
std::optional<Ready> find_delay(const FirewallPolicy& policy, const api::Binding& binding,
                                const api::Dpu& dpu) {
  if (std::ranges::count(binding.interface().policies, policy.spec.rules.id) == 0)
    return not_ready("Applying", "waiting for the DPU of {}", dpu.spec.machine);
  if (dpu.has_applied(binding.since)) return std::nullopt;
  return binding_readiness(binding, dpu);
}

}  // namespace

std::map<std::string, const config::Policy*> plan_rule_sets(const World& world) {
  std::map<std::string, const config::Policy*> wanted;
  for (const FirewallPolicy& policy : world.policies) {
    wanted[api::RuleSet::deny_all().id] = &api::RuleSet::deny_all();
    if (policy.spec.flaw.empty() && policy.spec.load.check())
      wanted[policy.spec.rules.id] = &policy.spec.rules;
  }
  return wanted;
}

Refusals plan_firewalls(const World& world, DpuPlan& plan) {
  Refusals refusals;
  Selections selections(world);
  change_live_bindings(world, plan, [&](api::Dpu::Spec&, api::Binding& binding) {
    const Policies policies = selections.of(binding);
    std::vector<std::string>& ids = binding.interface().policies;
    if (const auto flaw = find_flaw(policies, binding, world)) {
      const auto is_lost = [&](const std::string& id) {
        return world.rule_sets.find(id) == nullptr;
      };
      if (ids.empty() || std::ranges::any_of(ids, is_lost)) ids = {api::RuleSet::deny_all().id};
      refusals[binding.attachment] = with_consequence(*flaw, binding);
      return;
    }
    ids.clear();
    for (const FirewallPolicy* policy : policies) ids.push_back(policy->spec.rules.id);
  });
  return refusals;
}

std::map<Name, FirewallPolicy::Status> plan_policy_statuses(const World& world) {
  std::map<Name, FirewallPolicy::Status> statuses;
  for (const FirewallPolicy& policy : world.policies) {
    Ready& ready = statuses[policy.meta.id].ready =
        find_flaw(policy, world)
            .value_or(is_ready("InForce", "every attachment that it selects has its rules"));
    if (ready.ok && world.vpcs.find(policy.vpc_id()) == nullptr)
      ready = vpc_not_found(policy.vpc_id());
  }

  Selections selections(world);
  for (const auto& [dpu, binding] : world.live_bindings()) {
    const Policies policies = selections.of(binding);
    const std::optional<Ready> flaw = find_flaw(policies, binding, world);
    for (const FirewallPolicy* policy : policies) {
      FirewallPolicy::Status& status = statuses[policy->meta.id];
      ++status.attachments;
      const std::optional<Ready> delay = find_delay(*policy, binding, dpu);
      if (delay && (flaw || status.ready.ok))
        status.ready = flaw ? with_consequence(*flaw, binding) : *delay;
    }
  }
  return statuses;
}

}  // namespace nimbus::controller
