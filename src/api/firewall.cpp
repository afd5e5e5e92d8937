#include "api/firewall.h"

#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::api {
namespace {

config::Policy with_digest(config::Policy policy, const std::string& salt) {
  policy.id = sha256_hex(salt + serialise(RuleSet::spec_to_json(policy))).substr(0, 40);
  return policy;
}

}  // namespace

RuleSet RuleSet::read(const Field& object) {
  RuleSet set{.meta = Meta::read(object)};
  set.spec = config::read_policy(object["spec"]);
  set.spec.id = set.meta.id.name;
  set.status.ready = Ready::read(object["status"]);
  return set;
}

Json RuleSet::spec_to_json(config::Policy policy) {
  policy.id.clear();
  return config::to_json(policy);
}

const config::Policy& RuleSet::deny_all() {
  static const config::Policy policy =
      with_digest({.name = "(policies refused)",
                   .rules = {std::vector<config::Rule>(), std::vector<config::Rule>()}},
                  "");
  return policy;
}

FirewallPolicy FirewallPolicy::read(const Field& object) {
  const Field field = object["spec"];
  FirewallPolicy policy{.meta = Meta::read(object)};
  Spec& spec = policy.spec;
  spec.vpc = field["vpc"].text();
  try {
    spec.selector = kube::Selector::read(field["attachmentSelector"]);
    spec.priority = field["priority"].value_or(spec.priority);
    spec.rules = with_digest(config::read_rules(field, policy.meta.id.text()), policy.meta.uid);
    spec.load = config::PolicyLoad::of(spec.rules);
  } catch (const BadField& problem) {
    spec.parse_error = problem.what();
  }
  policy.status.ready = Ready::read(object["status"]);
  policy.status.attachments = object["status"]["attachments"].value_or(0);
  return policy;
}

Json FirewallPolicy::Status::to_json() const { return {{"attachments", attachments}}; }

}  // namespace nimbus::api
