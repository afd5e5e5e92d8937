#include "controller/networks/firewalls.h"

#include "controller/networks/address_sets.h"
#include "controller/networks/status.h"

namespace nimbus::controller {
namespace {

using api::FirewallPolicy;
using Policies = std::vector<const FirewallPolicy*>;

class Selections {
 public:
  explicit Selections(const World& world) : world_(world) {
    for (const FirewallPolicy* policy : world.in_scope(world.policies))
      by_vpc_[policy->vpc_id()].push_back(policy);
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

std::optional<Ready> find_error(const FirewallPolicy& policy, const World& world) {
  const std::string& name = policy.meta.id.name;
  if (const auto& error = policy.meta.read_error; error && !error->is_only_in_status)
    return not_ready("InvalidRule", "policy {}: {}", name, error->message);
  if (!policy.spec.parse_error.empty())
    return not_ready("InvalidRule", "policy {}: {}", name, policy.spec.parse_error);
  if (const auto fits = policy.spec.load.check(); !fits)
    return not_ready("TooManyRules", "policy {} has {}", name, fits.error());
  if (world.rule_sets.find(policy.spec.rules.id) == nullptr)
    return not_ready("NotStored",
                     "the rules of policy {} could not be stored; if it is very large, split it",
                     name);
  return std::nullopt;
}

std::optional<Ready> find_error(const Policies& policies, const api::Binding& binding,
                                int config_level, const World& world) {
  config::PolicyLoad load;
  for (const FirewallPolicy* policy : policies) {
    if (auto error = find_error(*policy, world)) return error;
    load += policy->spec.load;
  }
  if (const auto fits = load.check(); !fits)
    return not_ready("TooManyRules", "the policies of attachment {} add up to {}",
                     binding.attachment.name, fits.error());
  if (load.selectors > 0 && config_level == 1)
    return dpu_too_old(binding.attachment.name, "rules that select by label");
  return std::nullopt;
}

// In order. Nothing if no policy lists that direction, so that all is allowed.
using Rules = std::optional<std::vector<const config::Rule*>>;

void append(Rules& rules, const config::Policy& policy, Direction way) {
  const auto& listed = policy.rules.at(index(way));
  if (!listed) return;
  if (!rules) rules.emplace();
  for (const config::Rule& rule : *listed) rules->push_back(&rule);
}

// True if each old Allow is still there, behind no Deny that it was not behind before.
bool allows_no_less(const Rules& before, const Rules& after) {
  if (!after || !before) return !after;
  auto next = after->begin();
  auto denial = before->begin();
  for (auto old = before->begin(); old != before->end(); ++old) {
    if (!(*old)->allows) continue;
    for (; next != after->end() && **next != **old; ++next) {
      if ((*next)->allows) continue;
      denial = std::find_if(denial, old, [&](const config::Rule* rule) { return *rule == **next; });
      if (denial == old) return false;
    }
    if (next++ == after->end()) return false;
  }
  return true;
}

// Those in which the rules that are in force may allow what `wanted` would deny.
std::vector<Direction> unsafe_directions(const std::vector<std::string>& in_force,
                                         const Policies& wanted, const World& world) {
  std::vector<Direction> unsafe;
  for (const Direction way : directions) {
    Rules before;
    Rules after;
    bool is_known = true;
    for (const std::string& id : in_force) append(before, world.rule_sets.find(id)->spec, way);
    for (const FirewallPolicy* policy : wanted) {
      append(after, policy->spec.rules, way);
      is_known &= policy->spec.parse_error.empty() && !policy->meta.read_error;
    }
    if (!is_known || !allows_no_less(before, after)) unsafe.push_back(way);
  }
  return unsafe;
}

// By the policies in force and those wanted, which many attachments have in common.
using UnsafeDirections =
    std::map<std::pair<std::vector<std::string>, Policies>, std::vector<Direction>>;

void fail_closed(config::Interface& interface, const Policies& wanted, int config_level,
                 const World& world, UnsafeDirections& known) {
  const std::vector closed{api::RuleSet::deny_all().id};
  const auto is_lost = [&](const std::string& id) {
    const api::RuleSet* set = world.rule_sets.find(id);
    return set == nullptr || is_unreadable(set);
  };
  if (interface.policies.empty() || std::ranges::any_of(interface.policies, is_lost) ||
      (config_level == 1 && !address_sets_in(interface.policies, world).empty()))
    interface.policies = closed;
  if (interface.policies == closed) return;
  const auto [found, is_new] = known.try_emplace({interface.policies, wanted});
  std::vector<Direction>& unsafe = found->second;
  if (is_new) unsafe = unsafe_directions(interface.policies, wanted, world);
  // The previous release cannot tell new connections from those that are open.
  if (config_level > 1)
    interface.refuses_new = unsafe;
  else if (!unsafe.empty())
    interface.policies = closed;
}

Ready with_consequence(Ready error, const api::Binding& binding) {
  const bool is_closed = binding.interface().policies == std::vector{api::RuleSet::deny_all().id};
  error.message += fmt::format("; until that is mended, {} {}", binding.attachment.name,
                               is_closed ? "is closed to all traffic" : "keeps its earlier rules");
  std::vector<std::string> ways;
  for (const Direction way : binding.interface().refuses_new) ways.emplace_back(name(way));
  if (!ways.empty())
    error.message += fmt::format(", and takes no new {} connections", join(ways, " or "));
  return error;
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
  for (const FirewallPolicy* policy : world.in_scope(world.policies)) {
    wanted[api::RuleSet::deny_all().id] = &api::RuleSet::deny_all();
    if (policy->spec.parse_error.empty() && policy->spec.load.check())
      wanted[policy->spec.rules.id] = &policy->spec.rules;
  }
  return wanted;
}

Refusals plan_firewalls(const World& world, DpuPlan& plan) {
  Refusals refusals;
  Selections selections(world);
  UnsafeDirections unsafe;
  std::map<Ip4, int> levels;
  for (const auto& [name, spec] : plan.specs) levels[spec.vtep] = world.config_level(name);
  change_live_bindings(world, plan, [&](api::Dpu::Spec& dpu, api::Binding& binding) {
    binding.interface().refuses_new.clear();
    const Policies policies = selections.of(binding);
    std::vector<std::string>& ids = binding.interface().policies;
    if (const auto error = find_error(policies, binding, levels[dpu.vtep], world)) {
      fail_closed(binding.interface(), policies, levels[dpu.vtep], world, unsafe);
      binding.address_sets = address_sets_in(ids, world);
      refusals[binding.attachment] = with_consequence(*error, binding);
      return;
    }
    ids.clear();
    std::set<std::string> sets;  // Not from the RuleSets, which may have yet to be stored.
    for (const FirewallPolicy* policy : policies) {
      ids.push_back(policy->spec.rules.id);
      for (const auto& [name, selector] : policy->spec.peer_selectors) sets.insert(name);
    }
    binding.address_sets.assign(sets.begin(), sets.end());
  });
  return refusals;
}

std::map<Name, FirewallPolicy::Status> plan_policy_statuses(const World& world) {
  std::map<Name, FirewallPolicy::Status> statuses;
  for (const FirewallPolicy* policy : world.in_scope(world.policies)) {
    Ready& ready = statuses[policy->meta.id].ready =
        find_error(*policy, world)
            .value_or(is_ready("InForce", "every attachment that it selects has its rules"));
    if (ready.ok && world.vpcs.find(policy->vpc_id()) == nullptr)
      ready = vpc_not_found(policy->vpc_id());
  }

  Selections selections(world);
  for (const auto& [dpu, binding] : world.live_bindings_in_scope()) {
    const Policies policies = selections.of(binding);
    const std::optional<Ready> error =
        find_error(policies, binding, world.config_level(dpu.meta.id.name), world);
    for (const FirewallPolicy* policy : policies) {
      FirewallPolicy::Status& status = statuses[policy->meta.id];
      ++status.attachments;
      const std::optional<Ready> delay = find_delay(*policy, binding, dpu);
      if (delay && (error || status.ready.ok))
        status.ready = error ? with_consequence(*error, binding) : *delay;
    }
  }
  for (auto& [id, status] : statuses)
    if (status.ready.ok && status.attachments == 0)
      status.ready =
          is_ready(api::selects_nothing,
                   "spec.attachmentSelector: it selects no attachment that is in the VPC");
  return statuses;
}

}  // namespace nimbus::controller
