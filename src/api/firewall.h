// A tenant's FirewallPolicy, and the RuleSet that carries one version of it to the DPUs.
#pragma once

#include "api/group.h"
#include "config/policy.h"
#include "kube/selector.h"

namespace nimbus::api {

// It never changes, and its name is a digest that only those who are told it can know.
struct RuleSet {
  static constexpr Kind kind{version, "RuleSet", "rulesets"};
  using Status = ReadyStatus;

  Meta meta;
  config::Policy spec;  // Its id is the object's name.
  Status status;

  static RuleSet read(const Field& object);
  static Json spec_to_json(config::Policy policy);

  // For an attachment whose first policy cannot be put in force.
  static const config::Policy& deny_all();
};

struct FirewallPolicy {
  static constexpr Kind kind{version, "FirewallPolicy", "firewallpolicies"};

  struct Spec {
    std::string vpc;
    kube::Selector selector;
    int priority = 1000;
    config::Policy rules;  // Its id is the name of its RuleSet.
    config::PolicyLoad load;
    std::string parse_error;  // Why it cannot be read. It still selects, or it would fail open.
  };

  struct Status {
    Ready ready;
    int attachments = 0;

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static FirewallPolicy read(const Field& object);
  Name vpc_id() const { return {meta.id.namespace_name, spec.vpc}; }
};

}  // namespace nimbus::api
