#include "dpu_operator/rule_sets.h"

#include <set>

#include "api/firewall.h"
#include "base/log.h"

namespace nimbus::dpu_operator {

bool RuleSets::fetch(const std::string& name) {
  try {
    const auto object = client_.get(api::RuleSet::kind, {.name = name});
    if (!object) fail("it does not exist");
    fetched_[name] = api::RuleSet::read(*object).spec;
    return true;
  } catch (const Failure& failure) {
    if (failure.is(ErrorKind::bad_field)) {
      unreadable_ = fmt::format("RuleSet {} cannot be read: {}", name, failure);
      return false;
    }
    const std::string problem = fmt::format("cannot get RuleSet {}: {}", name, failure.what());
    if (std::exchange(last_problem_, problem) != problem) log::warning("{}", problem);
    return false;
  }
}

std::optional<std::vector<config::Policy>> RuleSets::fetch_for(const api::Dpu& dpu) {
  unreadable_.clear();
  std::set<std::string> needed;
  for (const api::Binding& binding : dpu.spec.bindings)
    if (!binding.releasing)
      needed.insert(binding.interface().policies.begin(), binding.interface().policies.end());
  std::erase_if(fetched_, [&](const auto& item) { return !needed.contains(item.first); });

  std::vector<config::Policy> policies;
  for (const std::string& name : needed) {
    if (!fetched_.contains(name) && !fetch(name)) return std::nullopt;
    policies.push_back(fetched_.at(name));
  }
  return policies;
}

}  // namespace nimbus::dpu_operator
