#include "api/firewall.h"

#include "api/codecs.h"
#include "base/crypto.h"

namespace nimbus::api {
namespace {

// Only those who are told a RuleSet's name can know it, so a DPU can get no other.
std::string digest_of(const config::Policy& policy, const std::string& salt) {
  return sha256_hex(salt + serialise(write_rule_set_spec(policy))).substr(0, 40);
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

void name_rules(const Field& /*object*/, RuleSet& set) { set.spec.id = set.meta.id.name; }

Name FirewallPolicy::vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }

void name_rules(const Field& /*object*/, FirewallPolicy& policy) {
  FirewallPolicy::Spec& spec = policy.spec;
  if (!spec.parse_error.empty()) return;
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
