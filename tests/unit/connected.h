// A Zone with an Internet, in which Machines a and b are in a VPC of acme.
#pragma once

#include "base/yaml.h"
#include "cloud.h"
#include "controller/machines/status.h"
#include "controller/networks/traces.h"

namespace nimbus::controller {

struct Connected : Cloud {
  Name a;
  Name b;

  void SetUp() override {
    Cloud::SetUp();
    edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
      const config::Interface link{"wan",
                                   "02:00:00:00:00:09"_mac,
                                   false,
                                   {{"198.51.100.1"_ip, "198.51.100.0/31"_net, "198.51.100.0"_ip}}};
      spec.internet = {Vni{9},
                       1500,
                       {"203.0.113.0/30"_net},
                       {"203.0.113.128/32"_net},
                       {"2001:db8::/33"_net},
                       32'256,
                       1h,
                       {},
                       {{"edge", "100.65.0.1"_ip4, {{65000, link}}}}};
      spec.internet->borders[0].edge->link.stateful = false;
    });
    raise_quota("acme", quota::public_ips, 100);
    a = attach("a");
    b = attach("b");
    settle();
  }

  const config::Interface& interface_of(const std::string& dpu) const {
    return world.dpus.find(dpu)->spec.bindings.at(0).interface();
  }

  Name add_public_ip(const std::string& name, const Name& attachment) {
    world.public_ips.put({meta({"acme", name}), {attachment.name}});
    return {"acme", name};
  }
  const api::PublicIp::Status& ip_status(const Name& id) const {
    return world.public_ips.find(id)->status;
  }

  void apply_policy(const std::string& name, const std::string& spec) {
    read_yaml(name,
              fmt::format("{{metadata: {{name: {0}, namespace: acme, uid: {0}, resourceVersion: "
                          "'1'}}, spec: {{vpc: blue, {1}}}}}",
                          name, spec),
              [&](const Field& object) { world.policies.put(api::FirewallPolicy::read(object)); });
  }
  Ready policy_readiness(const std::string& name) const {
    return plan_policy_statuses(world).at({"acme", name}).ready;
  }
  std::vector<std::string> policies_of(const std::string& dpu) const {
    std::vector<std::string> names;
    for (const std::string& id : interface_of(dpu).policies)
      names.push_back(world.rule_sets.find(id)->spec.name);
    return names;
  }
};

}  // namespace nimbus::controller
