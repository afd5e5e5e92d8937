// What people are told: of drains, rollouts, mistakes and their own Machines.
#include "controller/machines/held_machines.h"
#include "controller/machines/lifecycle.h"
#include "controller/machines/nodes.h"
#include "controller/runtime/jobs/evictions.h"
#include "pools.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using api::Action;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

struct Evictions : testing::Test {
  std::map<std::string, Json> selectors;  // By budget.

  Outcome refused_with(long status, const std::string& message) {
    const kube::Client cluster(
        [&](const kube::Request& request) -> kube::Response {
          if (request.method == "POST") return {status, serialise({{"message", message}})};
          Json list{{"metadata", {{"resourceVersion", "1"}}}};
          for (const auto& [budget, selector] : selectors)
            list["items"].push_back({{"metadata", {{"name", budget}, {"resourceVersion", "1"}}},
                                     {"spec", {{"selector", selector}}}});
          return {200, serialise(list)};
        },
        "");
    const Name id{"default", "job"};
    Objects<kube::Pod> pods;
    pods.put({{.id = id, .labels = {{"app", "job"}}}});
    return evict_pods(cluster, {step_pending("waiting"), {id}}, pods);
  }
};

TEST_F(Evictions, N3APodUnderTwoBudgetsBlocksADrainAndBothAreNamed) {
  selectors = {{"by-label", {{"matchLabels", {{"app", "job"}}}}},
               {"of-all", Json::object()},
               {"of-none", nullptr},
               {"of-others", {{"matchLabels", {{"app", "web"}}}}}};
  const Outcome outcome = refused_with(500, "in any words");
  EXPECT_EQ(outcome.blocker, api::blocker::budget);
  EXPECT_THAT(outcome.message,
              AllOf(HasSubstr("default/job"), testing::EndsWith(": by-label, of-all")));
}

TEST_F(Evictions, N3AnyRefusalBlocksADrainButOnlyABudgetsIsBlamedOnIt) {
  selectors = {{"of-all", Json::object()}};
  EXPECT_EQ(refused_with(429, "in any words").blocker, api::blocker::budget);
  const Outcome denied = refused_with(403, "a webhook says no");
  EXPECT_EQ(denied.blocker, api::blocker::api_server);
  EXPECT_THAT(denied.message, HasSubstr("a webhook says no"));
  EXPECT_EQ(refused_with(409, "it has changed").blocker, "");
}

struct PoolStatus : Pools {
  std::string message(const std::string& type, const std::string& name) const {
    return pool(name)->status.conditions.at(type).message;
  }
  const api::FormerPool& former_pool(const std::string& name) const {
    return machine(name).status.former_pool;
  }
  std::vector<api::MachineSummary> shown_to(const std::string& tenant) const {
    return plan_held_machines(world, {}).at(tenant).machines();
  }
};

TEST_F(PoolStatus, N3APoolThatShrinksSaysThatDrainingIsBlocked) {
  start(1, {.target = 1, .drains_busy = true});
  add_pod("guarded", "m00", {{"budget", ""}});
  scale_to(0);
  EXPECT_EQ(reason("Draining"), "Blocked");
  EXPECT_THAT(shown_to("acme").at(0).waits_for, HasSubstr("default/guarded"));
  end_pod("guarded");
  EXPECT_FALSE(pool("p")->status.conditions.contains("Draining"));
}

TEST_F(PoolStatus, MessagesAnUnknownImageOrDriverGetsTheChoices) {
  add_pool("named", {.profile_selector = {.name = "frist"}});
  add_pool("driver", {.profile_selector = {.gpu_driver = "999"}});
  settle();
  EXPECT_THAT(message("Validated", "named"), HasSubstr("the choices are first"));
  EXPECT_THAT(message("Validated", "driver"), HasSubstr("first (stable, GPU driver 570.1"));
}

TEST_F(PoolStatus, MessagesAPoolThatCanHaveNoMachineHasNoCapacity) {
  start(2, {.target = 1});
  add_pool("typo", {.instance_type = "gd-1xmoon", .target = 1});
  add_pool("unreadable", {.parse_error = "spec.targetNodes: not a number"});
  add_pool("empty", {});
  settle();
  EXPECT_EQ(reason("Capacity", "typo"), "NoneAvailable");
  EXPECT_EQ(reason("Capacity", "unreadable"), "NoneAvailable");
  EXPECT_EQ(reason("Capacity", "empty"), "Sufficient");
  edit(world.clusters, {"acme", "acme"}, [](api::Cluster& one) { one.meta.deleting = true; });
  tick(2);
  for (const char* name : {"p", "empty"})
    EXPECT_THAT(message("Capacity", name), HasSubstr("deleted its Cluster"));
}

TEST_F(PoolStatus, MessagesAnRmaKeepsTheFaultWithWhoAskedAndWhy) {
  start(1, {.target = 1});
  break_down("m00", "GPUFallenOffBus");
  edit(world.machines, {.name = "m00"},
       [](api::Machine& one) { one.request = "rma 1 by ann: case 7"; });
  settle();
  EXPECT_EQ(state("m00"), State::rma);
  EXPECT_EQ(machine("m00").status.cause,
            "GPUFallenOffBus; then RunTests failed: a GPU is missing; then rma was asked for by "
            "ann: case 7");
}

TEST_F(PoolStatus, D3ATenantIsShownItsOwnMachinesAndTheirFaults) {
  add_pool("p", {.target = 1}, "globex");
  start(4, {.target = 2});
  const Names ours = members();
  add_pod("job", ours[1]);
  raise(ours[1], "GPUFault");
  edit(world.machines, {.name = ours[1]}, [](api::Machine& one) {
    one.status.ready = {false, "WrongVpc", "globex/secret"};
    one.status.cause = one.status.progress.message = "globex/secret";
    one.status.checks[api::Check::vpcs] = {false, "WrongVpc", "globex/secret"};
  });
  const auto shown = shown_to("acme");
  ASSERT_EQ(shown.size(), 2);
  EXPECT_EQ((Names{shown[0].name, shown[1].name}), ours);
  EXPECT_THAT(shown[1].ready.message, HasSubstr("cordoned for GPUFault"));
  EXPECT_TRUE(shown[1].checks[api::Check::vpcs].fails());
  EXPECT_THAT(plan_held_machines(world, {}).at("acme").text, Not(HasSubstr("globex")));

  api::HeldMachines stored = plan_held_machines(world, {}).at("acme");
  stored.meta.id = {"acme", api::HeldMachines::name};
  Objects<api::HeldMachines> all;
  all.put(stored);
  EXPECT_FALSE(plan_held_machines(world, all).contains("acme"));
  edit(world.namespaces, {.name = "acme"}, [](kube::Namespace& one) { one.meta.uid = "later"; });
  EXPECT_THAT(plan_held_machines(world, all).at("acme").machines(), IsEmpty());
}

TEST(HeldMachines, D3ThoseThatAreNotReadyAreKeptWhenNotAllFit) {
  std::vector<api::MachineSummary> machines(
      1000, {.name = "a", .ready = {true}, .waits_for = std::string(1000, 'x')});
  machines.push_back({.name = "z"});
  const api::HeldMachines held = api::HeldMachines::of(machines);
  const auto kept = held.machines();
  EXPECT_LT(held.text.size(), 1 << 20);
  EXPECT_EQ(held.omitted, std::ssize(machines) - std::ssize(kept));
  EXPECT_EQ(kept.back().name, "z");
}

TEST_F(PoolStatus, D4AMachineThatIsLostKeepsItsPoolAndWhatReplacedIt) {
  start(4, {.target = 2});
  break_down("m00", "GPUFallenOffBus");
  tick(20);
  break_down("m01", "GPUFallenOffBus");
  EXPECT_EQ(former_pool("m00").path, "acme/acme/p");
  EXPECT_EQ(former_pool("m00").replaced_by, "m02");
  EXPECT_EQ(former_pool("m01").replaced_by, "m03");
  EXPECT_THAT(api::MachineSummary::of(machine("m00")).waits_for,
              HasSubstr("nimbus machine onboard"));
  add_machines(1);
  scale_to(3);
  EXPECT_EQ(machine("m04").pool_claim()->replaces, "");
}

TEST_F(PoolStatus, D4AReplacementThatCameFirstIsNamedToo) {
  start(2, {.target = 1, .prefill = {true}});
  break_down("m00", "NeedsTriage");
  ASSERT_EQ(state("m00"), State::triage);
  EXPECT_EQ(former_pool("m00").replaced_by, "m01");
}

TEST_F(PoolStatus, D5APoolThatItsQuotaLeavesShortIsNotMerelyUnderTarget) {
  change_cluster([](auto& spec) { spec.quota = {{gpu_type, 1}}; });
  start(2, {.target = 2});
  EXPECT_EQ(world.clusters.find(Name{"acme", "acme"})->status.pools.at(0).ready.reason,
            "QuotaExceeded");
}

// Nodes a, b and c are busy when new firmware comes.
struct BusyRollout : SimulatedFleet {
  void SetUp() override {
    SimulatedFleet::SetUp();
    for (const char* name : {"a", "b", "c"}) {
      register_machine(name);
      give(name, "acme", "acme");
    }
    for (const char* name : {"a", "b", "c"}) {
      run_until(name, State::production);
      observed.clusters[acme].work[name] = {};
    }
    edit(world.baselines, {.name = "baseline"},
         [](auto& spec) { spec.components[0].version = "2"; });
    tick(2);
  }

  // As `nimbus reboot --immediate --reconfigure` has it. Its BMC reports what is installed.
  void reconfigure(const Names& names) {
    for (const std::string& name : names) {
      MachineContext context{*world.machines.find(name), *world.zone("z"), world, observed, now};
      advance(context, {.disruption = api::Disruption{.urgent = State::reconfigure_and_test}});
      world.machines.put(context.machine);
    }
    for (int second = 0; second < 120; ++second, tick())
      for (const std::string& name : names)
        if (status_of(name).is_at(Action::install))
          observed.readings[name][name + "-dpu0"]->firmware["DPU_OS"] = "2";
  }

  std::string version_of(const std::string& name) {
    return observed.readings[name][name + "-dpu0"]->firmware["DPU_OS"];
  }
  std::string pending_on(const std::string& name) const {
    for (const NodeChange& change :
         plan_nodes(*world.clusters.find(acme), observed.clusters.at(acme), world, now))
      if (const kube::Condition* found = change.wanted->condition("UpdatePending");
          found != nullptr && change.seen.meta.id.name == name)
        return found->message;
    return {};
  }
  const Ready& rollout() const { return world.baselines.find("baseline")->status.ready; }

  const Name acme{"acme", "acme"};
};

TEST_F(BusyRollout, N4AReconfigureRebootAppliesWhatIsPendingInOneBoot) {
  EXPECT_THAT(rollout().message, HasSubstr("waits for a (busy), b (busy), c (busy)"));
  EXPECT_THAT(pending_on("a"), AllOf(HasSubstr("DPU_OS 2"), HasSubstr("--reconfigure")));
  const int booted = boots["a"];
  reconfigure({"a"});
  EXPECT_TRUE(status_of("a").ready.ok) << status_of("a").ready.message;
  EXPECT_EQ(version_of("a"), "2");
  EXPECT_EQ(boots["a"], booted + 1);
  EXPECT_EQ(pending_on("a"), "");
  EXPECT_THAT(rollout().message, AllOf(HasSubstr("1 of 3"), HasSubstr("for b (busy), c (busy)")));
  reconfigure({"b", "c"});
  EXPECT_EQ(rollout().reason, "Complete");
}

TEST_F(BusyRollout, N4OnlyOneRebootIsTheCanaryAndNoneGetsWhatIsPaused) {
  reconfigure({"a", "b"});
  EXPECT_THAT((Names{version_of("a"), version_of("b")}), ElementsAre("2", "1"));
  edit(world.baselines, {.name = "baseline"}, [](auto& spec) { spec.policy.paused = true; });
  reconfigure({"c"});
  EXPECT_EQ(version_of("c"), "1");
  EXPECT_EQ(pending_on("c"), "");
}

TEST_F(BusyRollout, N4TheRebootGoesOnIfTheFirmwareCannotBeHad) {
  stuck = Action::download;
  const int booted = boots["a"];
  reconfigure({"a"});
  EXPECT_EQ(rollout().reason, "Halted");
  EXPECT_TRUE(status_of("a").ready.ok) << status_of("a").ready.message;
  EXPECT_EQ(boots["a"], booted + 1);
}

TEST_F(BusyRollout, N4TestsThatATenantHoldsUpHaltNoRollout) {
  stuck = Action::run_tests;
  reconfigure({"a"});
  EXPECT_THAT(histories["a"], testing::Contains(State::reboot_failed));
  EXPECT_EQ(rollout().reason, "RollingOut");
}

TEST_F(BusyRollout, N4ARestartOfTheDataPlaneIsAppliedLikewise) {
  edit(world.baselines, {.name = "baseline"}, [](auto& spec) { spec.components[0].version = "1"; });
  edit(world.zones, {.name = "z"}, [](auto& spec) { spec.network.dataplane.flows = 2048; });
  tick(2);
  EXPECT_THAT(pending_on("a"), HasSubstr("data plane"));
  reconfigure({"a"});
  EXPECT_EQ(status_of("a").profile.network, world.zone("z")->spec.network);
  EXPECT_NE(status_of("b").profile.network, world.zone("z")->spec.network);
}

using Choices = SimulatedFleet;

TEST_F(Choices, MessagesAnUnknownZoneOrImageGetsThem) {
  register_machine("m");
  edit(world.machines, {.name = "m"}, [](auto& spec) { spec.zone = "nowhere"; });
  edit(world.clusters, {"acme", "acme"}, [](auto& spec) { spec.image = "typo"; });
  tick();
  EXPECT_THAT(status_of("m").ready.message, HasSubstr("the choices are Z"));
  EXPECT_THAT(world.clusters.find(Name{"acme", "acme"})->status.ready.message,
              HasSubstr("the choices are image"));
}

}  // namespace
}  // namespace nimbus::controller
