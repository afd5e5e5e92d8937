#include "api/firewall.h"

#include "api/codecs.h"
#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::api {
namespace {

// Only those who are told a RuleSet's name can know it, so a DPU can get no other.
std::string digest_of(const config::Policy& policy, const std::string& salt) {
  return sha256_hex(salt + serialise(write_rule_set_spec(policy))).substr(0, 40);
}

// Policies of one VPC that have the same selector share its address set.
void name_address_sets(const Field& stored, FirewallPolicy& policy) {
  for (const Direction way : directions) {
    auto& rules = policy.spec.rules.rules[index(way)];
    for (size_t position = 0; const Field& rule : stored[name(way)].items()) {
      std::string& set = (*rules)[position++].address_set;
      const Field selector = rule[way == Direction::ingress ? "fromAttachments" : "toAttachments"];
      if (!selector) continue;
      set = sha256_hex(policy.vpc_id().text() + " " + serialise(selector.json())).substr(0, 40);
      policy.spec.peer_selectors[set] = kube::Selector::read(selector);
    }
  }
}

}  // namespace

const config::Policy& RuleSet::deny_all() {
  static const config::Policy denying = [] {
    config::Policy policy{.name = "(policies refused)",
                          .rules = {std::vector<config::Rule>(), std::vector<config::Rule>()}};
    policy.id = digest_of(policy, "");
    return policy;
  }();
  return denying;
}

void name_rules(const Field& /*object*/, RuleSet& set) {
  set.spec.id = set.meta.id.name;
  for (const auto& rules : set.spec.rules)
    for (size_t i = 0; rules && i < rules->size(); ++i)
      if (!(*rules)[i].address_set.empty()) set.address_sets.push_back((*rules)[i].address_set);
}

Name FirewallPolicy::vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }

void name_rules(const Field& object, FirewallPolicy& policy) {
  FirewallPolicy::Spec& spec = policy.spec;
  if (!spec.parse_error.empty()) return;
  try {
    name_address_sets(object["spec"], policy);
  } catch (const Failure& error) {
    return keep_selector(error, spec);
  }
  spec.rules.name = policy.meta.id.text();
  spec.rules.id = digest_of(spec.rules, policy.meta.uid);
  spec.load = config::PolicyLoad::of(spec.rules);
}

void keep_selector(const Failure& error, FirewallPolicy::Spec& spec) {
  if (spec.vpc.empty()) throw error;
  spec.rules = {};
  spec.parse_error = error.what();
}

}  // namespace nimbus::api
