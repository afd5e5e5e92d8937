#include <random>

#include "connected.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST_F(Connected, PoliciesGoToWhatTheySelectInOrderAndTouchNoOtherDpu) {
  api::VpcAttachment labelled = *world.attachments.find(a);
  labelled.meta.labels = {{"role", "web"}};
  world.attachments.put(labelled);
  apply_policy("all", "ingress: []");
  apply_policy(
      "rest",
      "attachmentSelector: {matchExpressions: [{key: role, operator: NotIn, values: [web]}]}");
  settle();
  const int64_t before = generation("b");
  apply_policy("web", "priority: 5, attachmentSelector: {matchLabels: {role: web}}, egress: []");
  pass();
  EXPECT_THAT(policies_of("a"), ElementsAre("acme/web", "acme/all"));
  EXPECT_THAT(policies_of("b"), ElementsAre("acme/all", "acme/rest"));
  EXPECT_EQ(generation("b"), before);
  EXPECT_EQ(policy_readiness("web").reason, "Applying");
  acknowledge("a");
  EXPECT_TRUE(policy_readiness("web").ok);
}

TEST_F(Connected, FieldCaseF3AFailedUpdateLeavesTheOldRulesOrClosesThePort) {
  const std::string ssh = "{action: Allow, protocol: TCP, ports: [22]}";
  const std::string bad =
      "ingress: [" + ssh +
      ", {action: Allow, protocol: TCP, ports: [80]}, {action: Allow, from: [oops]}]";
  apply_policy("web", bad);
  settle();
  EXPECT_THAT(interface_of("a").policies, ElementsAre(api::RuleSet::deny_all().id));
  EXPECT_THAT(status(a).ready.message, HasSubstr("closed to all traffic"));

  apply_policy("web", "ingress: [" + ssh + "]");
  settle();
  const std::vector<std::string> in_force = interface_of("a").policies;
  apply_policy("web", bad);
  apply_policy("other", "ingress: [{action: Allow}]");
  settle();
  EXPECT_EQ(interface_of("a").policies, in_force);
  EXPECT_THAT(policy_readiness("web").message,
              HasSubstr("spec.ingress[2].from[0]: 'oops' is not a prefix"));
  EXPECT_FALSE(policy_readiness("other").ok);
  EXPECT_THAT(status(a).ready.message, HasSubstr("keeps its earlier rules"));

  world.rule_sets.erase({.name = in_force.at(0)});
  settle();
  EXPECT_THAT(interface_of("a").policies, ElementsAre(api::RuleSet::deny_all().id));
}

TEST_F(Connected, S12ARejectedChangeTakesNoNewConnectionThatItMightHaveDenied) {
  const std::string allow = "{action: Allow, protocol: TCP}";
  const std::string deny = "{action: Deny, protocol: TCP, ports: [23]}";
  // Each is within the limit, and together they are not.
  const auto refused_with = [&](const std::string& before, const std::string& after) {
    world.policies = {};
    apply_policy("web", "egress: [{action: Allow}], ingress: [" + before + "]");
    settle();
    apply_policy("web", "egress: [{action: Allow}], ingress: [" + after + "]");
    apply_policy("z", "ingress: [" + join(std::vector(limits::max_rules, deny)) + "]");
    pass();
    EXPECT_EQ(status(a).ready.reason, "TooManyRules");
    return interface_of("a").refuses_new;
  };
  EXPECT_THAT(refused_with(allow, deny + ", " + allow), ElementsAre(Direction::ingress));
  EXPECT_THAT(status(a).ready.message, HasSubstr("takes no new ingress connections"));
  EXPECT_THAT(refused_with(allow + ", " + deny, deny + ", " + allow),
              ElementsAre(Direction::ingress));
  EXPECT_THAT(refused_with(allow, deny), ElementsAre(Direction::ingress));
  EXPECT_THAT(refused_with(deny + ", " + allow, allow), IsEmpty());
  EXPECT_THAT(
      refused_with(deny + ", " + allow, "{action: Allow, protocol: UDP}, " + deny + ", " + allow),
      IsEmpty());

  refused_with(allow, deny);
  api::Dpu old = *world.dpus.find("a");
  old.status.config_level = 1;
  world.dpus.put(old);
  pass();
  EXPECT_THAT(interface_of("a").refuses_new, IsEmpty()) << "it would not understand";
  EXPECT_THAT(interface_of("a").policies, ElementsAre(api::RuleSet::deny_all().id));
}

TEST_F(Connected, S3APolicyThatSelectsNothingSaysSo) {
  apply_policy("web", "attachmentSelector: {matchLabels: {role: web}}, egress: []");
  settle();
  EXPECT_EQ(policy_readiness("web").reason, "SelectsNothing");
  EXPECT_TRUE(api::needs_attention(policy_readiness("web")));
}

TEST_F(Connected, NodesShareANatAddressUntilThePoolRunsOut) {
  const Name c = attach("c");
  settle();
  EXPECT_EQ(status(a).nat, (config::NatBlock{"203.0.113.128"_ip4, {1024, 33'279}}));
  EXPECT_EQ(status(b).nat, (config::NatBlock{"203.0.113.128"_ip4, {33'280, 65'535}}));
  EXPECT_EQ(plan_memberships(world).at("nat-z-203.0.113.128-0").nat_holders.size(), 2);
  EXPECT_EQ(status(c).ready.reason, "NatPoolExhausted");

  world.attachments.erase(a);
  settle("a");
  EXPECT_EQ(status(c).nat, std::nullopt) << "until a's DPU has let go";
  settle();
  EXPECT_EQ(status(c).nat->ports.first, 1024);
}

TEST_F(Connected, AnAddressHasAtMost64Holders) {
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
    spec.internet->nat_pool = {"203.0.113.130/31"_net};
    spec.internet->nat_ports = 64;
  });
  for (int n = 0; n < 63; ++n) {
    add_machine(std::to_string(n));
    attach(std::to_string(n));
  }
  settle();
  const auto memberships = plan_memberships(world);
  EXPECT_EQ(memberships.at("nat-z-203.0.113.130-0").nat_holders.size(), 64);
  EXPECT_EQ(memberships.at("nat-z-203.0.113.131-0").nat_holders.size(), 1);
}

TEST_F(Connected, APublicIpMovesOnlyOnceItsOldDpuHasLetGo) {
  const Name ip = add_public_ip("web", a);
  settle();
  EXPECT_EQ(interface_of("a").public_address, "203.0.113.1"_ip4);
  EXPECT_TRUE(ip_status(ip).ready.ok);
  edit(world.public_ips, ip, [&](api::PublicIp::Spec& spec) { spec.attachment = b.name; });
  settle("a");
  EXPECT_FALSE(interface_of("a").public_address || interface_of("b").public_address ||
               ip_status(ip).ready.ok);
  settle();
  EXPECT_EQ(interface_of("b").public_address, "203.0.113.1"_ip4);
  EXPECT_THAT(world.dpus.find("a")->spec.withdrawals, IsEmpty());

  world.attachments.erase(b);
  settle();
  EXPECT_EQ(ip_status(ip).address, "203.0.113.1"_ip4);
  EXPECT_EQ(ip_status(ip).ready.reason, "AttachmentNotReady");
}

TEST_F(Connected, PublicIpsSayWhyTheyWait) {
  std::vector<std::string> reasons;
  for (const char* name : {"1", "2", "3", "4"}) add_public_ip(name, a);
  settle();
  for (const api::PublicIp& ip : world.public_ips) reasons.push_back(ip.status.ready.reason);
  EXPECT_THAT(reasons,
              ElementsAre("InForce", "AttachmentTaken", "AttachmentTaken", "PoolExhausted"));
}

using Holdings = std::vector<std::pair<std::string, config::NatBlock>>;

void hold(Holdings& held, const std::string& dpu, const api::Dpu::Spec& spec) {
  for (const api::Binding& binding : spec.bindings) {
    if (const auto& block = binding.interface().nat) held.emplace_back(dpu, *block);
    if (const auto& address = binding.interface().public_address)
      held.emplace_back(dpu, config::NatBlock{*address, {1, 65'535}});
  }
}

// What each DPU has last acknowledged stands for what it may still be enforcing.
TEST_F(Connected, NoPublicPortEverHasTwoOwners) {
  std::mt19937 random(1);
  const std::array attachments{a, b, attach("c")};
  std::map<std::string, api::Dpu::Spec> enforced;
  for (int step = 0; step < 1500; ++step) {
    const std::string dpu(1, static_cast<char>('a' + random() % 3));
    const Name ip{"acme", std::to_string(random() % 4)};
    const size_t action = random() % 8;
    if (action == 0) {
      world.public_ips.erase(ip);
    } else if (action == 1) {
      edit(world.zones, {.name = "z"}, [&](api::Zone::Spec& spec) {
        spec.internet->nat_pool = {Prefix::host("203.0.113.128"_ip + random() % 2)};
      });
    } else if (action < 5) {
      if (world.public_ips.find(ip) == nullptr) add_public_ip(ip.name, a);
      edit(world.public_ips, ip,
           [&](api::PublicIp::Spec& spec) { spec.attachment = attachments.at(random() % 3).name; });
    } else {
      acknowledge(dpu);
      enforced[dpu] = world.dpus.find(dpu)->spec;
    }
    pass();
    Holdings held;
    for (const auto& [name, spec] : enforced) hold(held, name, spec);
    for (const auto& [name, spec] : plan.specs) hold(held, name, spec);
    for (const auto& [name, block] : held)
      for (const auto& [other, theirs] : held)
        ASSERT_FALSE(name != other && block.overlaps(theirs)) << step;
  }
}

TEST_F(Connected, APublicIpv6PrefixGoesToTheFirstVpcThatAsks) {
  add_vpc("first", {primary({"2001:db8:1::/56"_net})});
  add_vpc("second", {primary({"2001:db8:1::/48"_net})});
  add_vpc("greedy", {primary({"2001:db8:4000::/40"_net})});
  add_vpc("outside", {primary({"2001:db8:ffff::/56"_net})});
  attach("c", "first");
  settle();
  EXPECT_THAT(interface_of("c").public_prefixes, ElementsAre("2001:db8:1::/127"_net));
  EXPECT_EQ(vpc_status("second").ready.reason, "PublicPrefixTaken");
  for (const char* name : {"second", "greedy", "outside"})
    EXPECT_THAT(vpc_status(name).public_prefixes, IsEmpty());
}

TEST_F(Connected, S10ANamespaceDoesNotInheritTheForeignVtepsOfItsName) {
  const auto store_zone_status = [&] {
    api::Zone zone = *world.zones.find("z");
    zone.status = zone_status(*world.zones.find("z"), {{true}}, world);
    world.zones.put(zone);
    return zone.status.ready.reason;
  };
  world.namespaces.put({meta({.name = "acme"})});
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
    spec.foreign_vteps = {{{"acme", "blue"}, {"100.65.2.1"_ip4, {"10.99.0.0/24"_net}}}};
  });
  EXPECT_EQ(store_zone_status(), "Accepted");
  EXPECT_THAT(members(), testing::Contains("100.65.2.1"_ip4));

  world.namespaces.put({meta({.name = "acme"})});
  add_vpc("blue", {primary({"10.10.0.0/24"_net})});
  EXPECT_THAT(members(), testing::Not(testing::Contains("100.65.2.1"_ip4)));
  EXPECT_EQ(store_zone_status(), "TenantReplaced");
  EXPECT_THAT(members(), testing::Not(testing::Contains("100.65.2.1"_ip4)));
}

TEST_F(Connected, AnEdgeHasADpuObjectForAsLongAsItsZoneListsIt) {
  EXPECT_TRUE(world.dpus.find("edge")->spec.internet->edge);
  EXPECT_EQ(world.dpus.find("a")->spec.internet->borders.at(0).vtep, "100.65.0.1"_ip4);
  edit(world.zones, {.name = "z"},
       [](api::Zone::Spec& spec) { spec.internet->borders[0].name = "a"; });
  settle();
  EXPECT_EQ(world.dpus.find("edge"), nullptr);
  EXPECT_EQ(zone_status(*world.zones.find("z"), {}, world).ready.reason, "BorderInUse");
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) { spec.internet.reset(); });
  settle();
  EXPECT_FALSE(interface_of("a").nat || world.dpus.find("a")->spec.internet);
}

TEST_F(Connected, ATraceEntersNoOtherTenantsDpuWhateverItIsTold) {
  edit(world.machines, {.name = "c"}, [](api::Machine::Spec& spec) { spec.tenant = "globex"; });
  add_vpc("theirs", {}, "globex");
  attach("c", "theirs", "globex");
  settle();
  api::Trace trace{meta({"acme", "t"}), {.attachment = a.name, .to = "10.10.0.3"_ip}};
  world.traces.put(trace);
  const auto plan_after = [&](const char* vtep) {
    api::Dpu dpu = *world.dpus.find("a");
    dpu.status.answers = {
        {trace.meta.uid + "-0", serialise({{"next", {{"vtep", vtep}, {"frame", "00"}}}})}};
    world.dpus.put(dpu);
    return plan_traces(world, {});
  };
  EXPECT_EQ(plan_after("100.64.0.2").probes["b"].size(), 1);
  EXPECT_EQ(plan_after("100.65.0.1").probes["edge"].size(), 1);
  EXPECT_THAT(plan_after("100.64.0.3").probes["c"], IsEmpty());
  trace.spec.to = "203.0.113.2"_ip;
  world.traces.put(trace);
  EXPECT_THAT(plan_after("100.65.0.1").probes["edge"], IsEmpty());

  world.traces.put({meta({"globex", "t"}), trace.spec});
  EXPECT_EQ(plan_traces(world, {}).finished.at({"globex", "t"}).ready.reason, "AttachmentNotReady");
}

}  // namespace
}  // namespace nimbus::controller
