// Pools, one rule at a time. pool_histories.cpp mixes them all at random.
#include "pools.h"

namespace nimbus::controller {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const kube::Labels graceful_label{{"qos.coreweave.com/graceful-interruptible", "true"}};

TEST_F(Pools, QuotaTrimsARequestAndCountsWhatIsQueued) {
  change_cluster([](auto& spec) { spec.quota = {{gpu_type, 3}}; });
  start(2, {.target = 5});
  EXPECT_EQ(pool("p")->status.queued, 1);
  EXPECT_EQ(reason("Quota"), "Under");
  EXPECT_EQ(reason("Capacity"), "Partial");
  add_pool("second", {.target = 1});
  add_pool("spot", {.target = 1, .is_spot = true});
  add_machines(4);
  settle();
  EXPECT_EQ(members().size(), 3);
  EXPECT_EQ(reason("Quota"), "Under");
  EXPECT_EQ(reason("Quota", "second"), "Over");
  EXPECT_EQ(reason("Quota", "spot"), "NotSet");
  scale_to(6);
  EXPECT_EQ(reason("Quota"), "Over");
}

TEST_F(Pools, ATenantsQuotaOfMachinesIsForAllItsPoolsAndClasses) {
  change_cluster([](auto& spec) { spec.quota = {{gpu_type, 3}, {gpu_type, 3, true}}; });
  world.tenants.put({{.id = {.name = "acme"}}, {.quota = {.machines = 4}}});
  start(8, {.target = 5});
  add_pool("spot", {.target = 5, .is_spot = true});
  settle();
  EXPECT_EQ(members().size(), 3);
  EXPECT_EQ(members("spot").size(), 1);
}

TEST_F(Pools, R4ASpareThatAnAdminHasSetAsideIsNotTaken) {
  start(1, {.target = 1});
  scale_to(0);
  raise("m00", "AdminMaintenanceMode");
  scale_to(1);
  EXPECT_THAT(members(), IsEmpty());
  EXPECT_EQ(state("m00"), State::ready);
  set_condition("m00", "AdminMaintenanceMode", false);
  settle();
  EXPECT_THAT(members(), ElementsAre("m00"));
}

TEST_F(Pools, TheLongestQueuedGetsTheNextMachine) {
  add_pool("p", {.target = 1}, "globex");
  settle();
  EXPECT_EQ(reason("Capacity", "p", "globex"), "NoneAvailable");
  start(0, {.target = 1});
  add_machines(1);
  settle();
  EXPECT_THAT(members("p", "globex"), ElementsAre("m00"));
  EXPECT_EQ(reason("Capacity"), "QueuedAwaitingCapacity");
}

TEST_F(Pools, AReservationIsKeptFromOthersAndFromPrefill) {
  change_cluster([](auto& spec) { spec.reservation = {{gpu_type, 3}}; });
  add_pool("p", {.target = 4}, "globex");
  start(4, {.target = 2, .prefill = {true}});
  EXPECT_EQ(members("p", "globex").size(), 1);
  raise(members().front(), "NeedsTriage");
  EXPECT_EQ(members().size(), 2);
  scale_to(3);
  EXPECT_EQ(members().size(), 3);
  EXPECT_EQ(machines_in_use(world).at({"acme", "z", gpu_type, "reserved"}), 3);
  EXPECT_EQ(machines_in_use(world).at({"globex", "z", gpu_type, "on-demand"}), 1);
}

TEST_F(Pools, PlacementPacksAndKeepsToOneFabric) {
  for (const auto& [name, fabric, leafgroup] : {std::tuple("a", "big", "1"),
                                                {"b", "big", "2"},
                                                {"c", "big", "2"},
                                                {"d", "big", "2"},
                                                {"e", "big", "3"},
                                                {"f", "big", "3"},
                                                {"g", "small", "1"}})
    add_machine(name, {{"fabric", fabric}, {"leafgroup", leafgroup}});
  start(0, {.target = 2});
  EXPECT_THAT(members(), ElementsAre("e", "f"));
  scale_to(4);
  EXPECT_THAT(members(), ElementsAre("b", "c", "e", "f"));
  scale_to(5);
  EXPECT_THAT(members(), Contains("d"));
  scale_to(7);
  EXPECT_THAT(members(), Not(Contains("g")));
  EXPECT_EQ(reason("Capacity"), "PartialNodeAffinity");
}

TEST_F(Pools, APoolTakesOneLeafgroupRatherThanPartsOfTwoBesideItsClustersOtherPool) {
  for (const auto& [name, superpod, leafgroup] : {std::tuple("a", "1", "1"),
                                                  {"b", "1", "1"},
                                                  {"c", "1", "2"},
                                                  {"d", "1", "3"},
                                                  {"e", "2", "4"},
                                                  {"f", "2", "4"},
                                                  {"g", "2", "4"},
                                                  {"h", "2", "4"},
                                                  {"i", "2", "5"}})
    add_machine(name, {{"fabric", "f"}, {"superpod", superpod}, {"leafgroup", leafgroup}});
  start(0, {.target = 1});
  EXPECT_THAT(members(), ElementsAre("c"));
  add_pool("q", {.target = 3});
  settle();
  EXPECT_THAT(members("q"), ElementsAre("e", "f", "g"));
}

TEST_F(Pools, RacksComeWholeAndABadNodeIsSwappedOnlyWithinItsOwn) {
  add_machine("loose", {{"nvlinkDomain", "c"}}, rack_type);
  add_rack("a");
  add_rack("b");
  start(0, {rack_type, 18});
  EXPECT_EQ(pool("p")->status.racks, (api::NodePool::Racks{1, 1, 0}));
  break_down("a-00", "GPUFallenOffBus");
  break_down("a-01", "GPUFallenOffBus");
  EXPECT_EQ(members().size(), 16);
  repair("a-00");
  settle();
  EXPECT_EQ(members().front(), "a-00");
  break_down("a-02", "GPUFallenOffBus");
  break_down("a-03", "GPUFallenOffBus");
  EXPECT_THAT(members(),
              testing::AllOf(testing::SizeIs(18), testing::Each(testing::StartsWith("b-"))));
  add_pod("job", "b-07");
  scale_to(0);
  EXPECT_EQ(members().size(), 18);
}

TEST_F(Pools, APodThatLandsJustBeforeTheCordonKeepsItsNode) {
  start(1, {.target = 1});
  tenants["acme"].pods_lag = true;
  add_pod("late", "m00");
  edit_pool("p", [](PoolSpec& spec) { spec.target = 0; });
  tick(10);
  EXPECT_EQ(cordon("m00"), "Removal");
  tenants["acme"].pods_lag = false;
  settle();
  EXPECT_EQ(cordon("m00"), "");
  EXPECT_TRUE(has_pod("late"));
}

TEST_F(Pools, WhatAnAutoscalerMarkedGoesFirstThenTheCordonedThenTheNewest) {
  start(5, {.target = 4});
  scale_to(5);
  auto& nodes = tenants["acme"].truth.nodes;
  edit(nodes, {.name = "m00"}, [](kube::Node& one) { one.unschedulable = true; });
  edit(nodes, {.name = "m01"},
       [](kube::Node& one) { one.taints = {{"ToBeDeletedByClusterAutoscaler"}}; });
  edit(nodes, {.name = "m02"},
       [](kube::Node& one) { one.meta.labels["compute.coreweave.com/remove-node"] = "true"; });
  scale_to(3);
  EXPECT_THAT(members(), ElementsAre("m00", "m03", "m04"));
  scale_to(1);
  EXPECT_THAT(members(), ElementsAre("m03"));
}

TEST_F(Pools, DeletionDoesNotWaitForIdleButAClusterThatIsDownLosesNothing) {
  start(2, {.target = 1});
  add_pod("job", "m00");
  tenants["acme"].is_down = true;
  delete_pool("p");
  add_pool("p", {.target = 1}, "globex");
  tick(200);
  EXPECT_EQ(state("m00"), State::production);
  EXPECT_THAT(members("p", "globex"), ElementsAre("m01"));
  tenants["acme"].is_down = false;
  settle();
  EXPECT_EQ(pool("p"), nullptr);
  EXPECT_EQ(state("m00"), State::ready);
}

TEST_F(Pools, OneThatCannotBeReadStaysAsItIs) {
  start(2, {.target = 1, .labels = {{"team", "a"}}});
  edit_pool("p",
            [](PoolSpec& spec) { spec = {.parse_error = "spec.targetNodes: must be a number"}; });
  settle();
  EXPECT_EQ(reason("Validated"), "Invalid");
  EXPECT_EQ(node("m00")->meta.labels.at("team"), "a");
}

TEST_F(Pools, FieldCaseL3AnEmptyRuleAWrongOneAndSixteenFaultsAtOnce) {
  const auto set_rules = [&](std::vector<api::HealthRule> rules) {
    edit(world.zones, {.name = "z"}, [&](api::Zone& zone) { zone.spec.health_rules = rules; });
    restart();
    settle();
  };
  start(30, {.target = 20});
  for (const std::string& name : members())
    for (const char* type : {"", "Ready"}) set_condition(name, type, true);
  set_rules({{"", api::HealthRule::Response::triage_now}});
  EXPECT_EQ(cordoned(), 0);
  set_rules({{"Ready", api::HealthRule::Response::cordon}});
  EXPECT_EQ(cordoned(), 5);
  EXPECT_THAT(pool("p")->status.conditions.at("WithinCordonLimit").message,
              HasSubstr("cordons of 15 more"));
  set_rules({});
  EXPECT_EQ(cordoned(), 0);

  edit(world.zones, {.name = "z"}, [](api::Zone& zone) { zone.spec.lifecycle.timers.triage = 1h; });
  for (int n = 0; n < 16; ++n)
    set_condition(*broken.insert(fmt::format("m{:02}", n)).first, "GPUFallenOffBus", true);
  for (int pass = 0; pass < 40; ++pass, tick()) ASSERT_LE(cordoned(), 5);
  EXPECT_THAT(pool("p")->status.conditions.at("WithinCordonLimit").message,
              HasSubstr("cordons of 11 more"));
  EXPECT_EQ(members().size(), 20);
}

TEST_F(Pools, EachFaultHasItsResponse) {
  change_cluster([](auto& spec) { spec.max_cordoned_percent = 100; });
  start(5, {.target = 5});
  for (const std::string& name : members()) add_pod("on-" + name, name);
  const std::string booted = node("m02")->boot_id;
  raise("m00", "ConnectivityFailure");
  raise("m01", "KernelDeadlock");
  raise("m02", "GPUECCUncorrectableError");
  raise("m03", "NeedsTriage");
  break_down("m04", "GPUPCIFault");
  EXPECT_EQ(cordon("m00"), "ConnectivityFailure");
  EXPECT_EQ(shown("m01", api::node::pending_phase), "production-reboot");
  EXPECT_NE(node("m02")->boot_id, booted);
  EXPECT_EQ(cordon("m02"), "");
  EXPECT_TRUE(node("m03")->has_taint(api::node::triage_taint));
  EXPECT_EQ(state("m04"), State::triage);
  now += 10min;
  set_condition("m01", api::node::pending_phase, false, "none");
  set_condition("m03", "NeedsTriage", false);
  settle();
  EXPECT_EQ(cordon("m00"), "ConnectivityUpdateTime");
  EXPECT_EQ(shown("m01", api::node::pending_phase), "production-reboot");
  EXPECT_THAT(node("m03")->taints, IsEmpty());
  EXPECT_EQ(cordon("m03"), "");
}

TEST_F(Pools, AThirdFlapOrRebootMeansTriageUnlessThePoolSparesTheFaulty) {
  start(2, {.target = 2, .only_cordons = true});
  raise("m01", "GPUFallenOffBus");
  EXPECT_EQ(cordon("m01"), "GPUFallenOffBus");
  set_condition("m01", "GPUFallenOffBus", false);
  edit_pool("p", [](PoolSpec& spec) { spec.only_cordons = false; });
  for (const auto& [name, type] : {std::pair("m00", "InfiniBandLinkFault"), {"m01", "GPUFault"}}) {
    for (int round = 0; round < 2; ++round) {
      raise(name, type);
      set_condition(name, type, false);
      settle();
      EXPECT_EQ(cordon(name), "");
    }
    break_down(name, type);
    EXPECT_EQ(state(name), State::triage);
    now += 1min;
  }
}

TEST_F(Pools, WithoutPrefillAReplacementIsOrderedOnlyAfterTheRemoval) {
  start(2, {.target = 1});
  add_pod("job", "m00");
  break_down("m00", "NeedsTriage");
  EXPECT_THAT(members(), ElementsAre("m00"));
  end_pod("job");
  EXPECT_THAT(members(), ElementsAre("m01"));
}

TEST_F(Pools, PrefillWaitsForCapacityThenForIdleThenNoLonger) {
  change_cluster([](auto& spec) { spec.max_cordoned_percent = 100; });
  start(2, {.target = 2, .prefill = {true, 1h, 1}});
  add_pod("job", "m00");
  raise("m00", "NeedsTriage");
  raise("m01", "NeedsTriage");
  now += 2h;
  settle();
  EXPECT_EQ(shown("m00", "Prefill"), "AwaitingReplacement");
  EXPECT_EQ(node("m01")->conditions.at("Prefill").reason, "Queued");
  add_machines(2);
  settle();
  EXPECT_EQ(shown("m00", "Prefill"), "AwaitingIdleTimeout");
  EXPECT_EQ(reason("AtTarget"), "TargetMet");
  EXPECT_EQ(machines_in_use(world).at({"acme", "z", gpu_type, "on-demand"}), 2);
  now += 59min;
  settle();
  EXPECT_TRUE(has_pod("job"));
  now += 1min;
  for (int pass = 0; pass < 40; ++pass, tick()) ASSERT_GE(tenants["acme"].truth.nodes.size(), 2);
  EXPECT_THAT(members(), ElementsAre("m02", "m03"));
}

TEST_F(Pools, ACauseThatClearsCancelsPrefillButTurningItOffDoesNot) {
  start(2, {.target = 1, .prefill = {true}});
  set_condition("m00", "NeedsTriage", true);
  tick(3);
  ASSERT_EQ(members().size(), 2);
  set_condition("m00", "NeedsTriage", false);
  settle();
  EXPECT_THAT(members(), ElementsAre("m00"));
  EXPECT_EQ(shown("m00", "Prefill"), "");

  add_pod("job", "m00");
  set_condition("m00", api::node::pending_phase, true, "triage");
  tick();
  edit_pool("p", [](PoolSpec& spec) { spec.prefill = {}; });
  settle();
  EXPECT_EQ(shown("m00", "Prefill"), "AwaitingIdleTimeout");
}

TEST_F(Pools, PrefillGetsNoOneMoreThanItsQuota) {
  change_cluster([](auto& spec) { spec.quota = {{gpu_type, 1}}; });
  start(2, {.target = 1, .prefill = {true}});
  raise("m00", "NeedsTriage");
  EXPECT_THAT(members(), ElementsAre("m00"));
  EXPECT_THAT(pool("p")->status.conditions.at("Quota").message, HasSubstr("1 short"));
}

TEST_F(Pools, ARebootGivesAGracefulPodAllItsGraceAndABudgetOnlyItsLimit) {
  start(1, {.target = 1});
  for (const char* request : {"AdminSafePowerCycle", "AdminImmediateReboot"}) {
    kube::Labels labels = graceful_label;
    labels["grace"] = "200";
    add_pod("slow", "m00", labels);
    const std::string booted = node("m00")->boot_id;
    set_condition("m00", request, true);
    tick(38);
    EXPECT_EQ(node("m00")->boot_id, booted) << request;
    tick(20);
    EXPECT_NE(node("m00")->boot_id, booted) << request;
    EXPECT_EQ(cordon("m00"), "");
  }
  add_pod("guarded", "m00", {{"budget", ""}});
  const std::string booted = node("m00")->boot_id;
  set_condition("m00", api::node::phase, true, "production-powerreset");
  tick(20);
  EXPECT_NE(node("m00")->boot_id, booted);
  EXPECT_EQ(shown("m00", api::node::phase), "production");
}

TEST_F(Pools, FieldCaseL2APodIsNotDeletedWhileItsHostMayBeOn) {
  start(3, {.target = 2});
  add_pod("guarded", "m00", {{"budget", ""}});
  deaf_bmcs = {"m00"};
  raise("m00", "GPUFallenOffBus");
  EXPECT_EQ(shown("m00", "CWNodeRemoval"), "DrainingPDBViolation");
  tick(200);
  EXPECT_TRUE(has_pod("guarded"));
  EXPECT_NE(node("m00"), nullptr);
  deaf_bmcs.clear();
  settle();
  EXPECT_FALSE(has_pod("guarded"));
  EXPECT_THAT(members(), ElementsAre("m01", "m02"));
}

TEST_F(Pools, EachUpdateStrategyStagesItsKindsOfChange) {
  using Updates = api::NodePool::Updates;
  const auto staged = [&] {
    settle();
    return Names{pool("always")->status.profile, pool("p")->status.profile,
                 pool("manual")->status.profile};
  };
  add_image("old-driver", {.gpu_driver = "550.1", .kubernetes = "1.34"});
  add_image("nightly", {"latest", "", "590.1", "1.34"});
  add_pool("always", {.updates = Updates::always});
  add_pool("manual", {.updates = Updates::manual});
  start(0, {});
  add_image("second", {.gpu_driver = "570.2", .kubernetes = "1.34"});
  EXPECT_THAT(staged(), ElementsAre("second", "first", "first"));
  EXPECT_EQ(pool("p")->status.pending->id, "second");
  for (const char* name : {"always", "p", "manual"})
    edit_pool(name, [](PoolSpec& spec) { spec.profile_selector.gpu_driver = "550"; });
  EXPECT_THAT(staged(), ElementsAre("old-driver", "old-driver", "first"));
  edit_pool("p", [](PoolSpec& spec) { spec.profile_selector = {.train = "latest"}; });
  EXPECT_EQ(staged()[1], "nightly");
}

TEST_F(Pools, ARollbackNeedsManualAndFiveOldRevisionsAreKept) {
  start(1, {.target = 1, .updates = api::NodePool::Updates::always});
  for (int n = 1; n <= 8; ++n) {
    add_image(fmt::format("v{}", n), {.gpu_driver = "570.1", .kubernetes = "1.34"});
    settle();
  }
  EXPECT_EQ(pool("p")->status.revisions.size(), 7);
  EXPECT_EQ(pool("p")->status.revisions.front().active_nodes, 1);
  request_profile("v5");
  EXPECT_THAT(events, Contains("CWNodePoolNodeConfigRollbackFailed"));
  edit_pool("p", [](PoolSpec& spec) { spec.updates = api::NodePool::Updates::manual; });
  request_profile("v5");
  EXPECT_EQ(pool("p")->status.profile, "v5");
  EXPECT_EQ(pool("p")->staging_request, "");
  raise("m00", "AdminSafeReboot");
  EXPECT_EQ(machine("m00").status.boot.image, "first");
  set_condition("m00", api::node::pending_phase, true, "production-reconfigure-powerreset");
  settle();
  EXPECT_EQ(machine("m00").status.boot.image, "v5");
}

TEST_F(Pools, AProfileThatKeepsFailingToBootHaltsDelivery) {
  bad_images = {"first"};
  add_machines(6);
  add_pool("p", {.target = 1});
  tick(200);
  EXPECT_TRUE(pool("p")->status.revisions.front().disabled);
  for (const api::Machine& one : world.machines) EXPECT_EQ(one.status.state, State::ready);
  EXPECT_THAT(events, Contains("CWNodeDeliverFail"));
  add_image("mended", {.gpu_driver = "570.1", .kubernetes = "1.34"});
  request_profile("mended");
  EXPECT_EQ(machine(members().at(0)).status.boot.image, "mended");
}

TEST_F(Pools, TheAutoscalerGrowsForWhatWouldFitAndShrinksWithinItsBounds) {
  const kube::Resources half{{"nvidia.com/gpu", 4000}};
  const std::vector<kube::Toleration> any_taint(1);
  start(
      4,
      {.autoscaling = true, .min_nodes = 1, .max_nodes = 3, .taints = {{"gpu", "", "NoSchedule"}}});
  await_node("intolerant", {half});
  await_node("too-big", {.requests = {{"cpu", 9000}}, .tolerations = any_taint});
  await_node("choosy", {.selector = {{{"team", kube::Selector::Operator::exists}}},
                        .tolerations = any_taint});
  settle();
  EXPECT_EQ(pool("p")->spec.target, 0);
  for (const char* name : {"a", "b", "c"})
    await_node(name, {.requests = half, .tolerations = any_taint});
  change_cluster([](auto& spec) { spec.autoscales = false; });
  settle();
  EXPECT_EQ(pool("p")->spec.target, 0);
  change_cluster([](auto& spec) { spec.autoscales = true; });
  tick(60);
  EXPECT_EQ(members().size(), 2);
  for (const char* name : {"d", "e", "f", "g"})
    await_node(name, {.requests = half, .tolerations = any_taint});
  settle();
  EXPECT_EQ(members().size(), 3);

  tenants["acme"].truth.pods = {};
  add_pod("job", "m02");
  tick(40);
  EXPECT_THAT(members(), ElementsAre("m02"));
  end_pod("job");
  tick(40);
  EXPECT_EQ(pool("p")->spec.target, 1);
}

TEST_F(Pools, H10TheAutoscalerKnowsTheTypeAndWaitsForANewNodesGpus) {
  edit(world.zones, {.name = "z"}, [](api::Zone& zone) {
    zone.spec.instance_types.front().labels = {{"nvidia.com/gpu.product", "H100"}};
    zone.spec.lifecycle.timers.boot = 20min;
  });
  start(4, {.autoscaling = true, .max_nodes = 4});
  const kube::Demands a_whole_node{
      .requests = {{"nvidia.com/gpu", 8000}},
      .selector = {{{"nvidia.com/gpu.product", kube::Selector::Operator::in, {"H100"}}}}};
  await_node("a", a_whole_node);
  settle();
  ASSERT_THAT(members(), ElementsAre("m00"));
  change_node("m00",
              [](kube::Node& one) { one.allocatable = {{"cpu", 8000}, {"nvidia.com/gpu", 0}}; });
  tick(5min / step);
  EXPECT_THAT(members(), ElementsAre("m00"));

  // A Node without its GPUs is no model for the next.
  await_node("b", a_whole_node);
  tick(5min / step);
  EXPECT_THAT(members(), ElementsAre("m00", "m01"));
}

TEST_F(Pools, H11AStartUpTaintIsSetOnceAndAnyOtherIsKept) {
  start(1, {.target = 1,
            .taints = {{"node.cilium.io/agent-not-ready", "true", "NoExecute"},
                       {"team", "a", "NoSchedule"}}});
  EXPECT_TRUE(node("m00")->has_taint("node.cilium.io/agent-not-ready"));
  change_node("m00", [](kube::Node& one) { one.taints.clear(); });
  settle();
  EXPECT_THAT(node("m00")->taints, ElementsAre(kube::Taint{"team", "a", "NoSchedule"}));
}

TEST_F(Pools, H17PriorityOrdersATenantsOwnPoolsAndNoOthers) {
  add_pool("p", {.target = 1}, "globex");
  settle();
  start(0, {.target = 1});
  add_pool("urgent", {.target = 1, .priority = 100});
  add_machines(2);
  settle();
  EXPECT_EQ(members("p", "globex").size(), 1);
  EXPECT_THAT(members(), IsEmpty());
  EXPECT_EQ(node(members("urgent").at(0))->meta.labels.at("node.coreweave.cloud/class"), "gpu");
}

TEST_F(Pools, H17ARolloutWaitsForItsCommandAndStopsAtTheFirstFailure) {
  start(4, {.target = 4, .updates = api::NodePool::Updates::rollout_on_command});
  const auto count_on = [&](const std::string& image) {
    return std::ranges::count(members(), image,
                              [&](const auto& name) { return machine(name).status.boot.image; });
  };
  const auto roll_out = [&](const std::string& image) {
    add_image(image, {.gpu_driver = "570.1", .kubernetes = "1.34"});
    request_profile(image);
    EXPECT_EQ(count_on(image), 0);
    edit(tenants["acme"].truth.pools, {.name = "p"},
         [&](api::NodePool& one) { one.rollout = image; });
    for (int pass = 0; pass < 150; ++pass, tick()) ASSERT_LE(cordoned(), 1);
  };
  roll_out("second");
  EXPECT_EQ(count_on("second"), 4);

  bad_images = {"bad"};
  const std::string untouched = node("m01")->boot_id;
  roll_out("bad");
  EXPECT_EQ(count_on("second"), 4);
  EXPECT_EQ(node("m01")->boot_id, untouched);
  EXPECT_THAT(pool("p")->status.conditions.at("ProfileBoots").message, HasSubstr("failed on m00"));
}

}  // namespace
}  // namespace nimbus::controller
