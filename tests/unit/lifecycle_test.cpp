// A Machine's life and the fleet's rollouts, at a speed and a size that the lab cannot show.
#include "base/x509.h"
#include "controller/machines/enrolment.h"
#include "controller/machines/nodes.h"
#include "controller/machines/steps.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using api::Action;
using api::State;
using testing::ElementsAre;
using testing::HasSubstr;

struct Lifecycle : SimulatedFleet {
  void deliver(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      register_machine(name);
      give(name, "acme", "acme");
    }
    for (const std::string& name : names) run_until(name, State::production);
  }

  std::set<std::string> updating() const {
    std::set<std::string> names;
    for (const api::Machine& machine : world.machines)
      if (machine.status.update) names.insert(machine.meta.id.name);
    return names;
  }

  template <class Change>
  void change_zone(Change change) {
    edit(world.zones, {.name = "z"}, change);
  }
  const api::RolloutStatus& rollout() const { return world.zone("z")->status; }
};

TEST_F(Lifecycle, GoesFromRegistrationToATenantAndBack) {
  deliver({"m"});
  give("m", "");
  run_until("m", State::ready);
  EXPECT_THAT(histories["m"],
              ElementsAre(State::power_on, State::zap, State::seatrial, State::test, State::ready,
                          State::delivery, State::production, State::release, State::ready));
  EXPECT_EQ(status_of("m").holder.cluster, "onboarding");
}

TEST_F(Lifecycle, EveryJobOfDayOneHasADeadlineAndCanBeRetried) {
  for (const Action action :
       {Action::power_on, Action::power_off, Action::configure, Action::install,
        Action::end_enrolment, Action::erase, Action::offer_boot, Action::run_tests,
        Action::restart, Action::set_password, Action::set_uefi_password, Action::lock,
        Action::enrol_tpm, Action::attest, Action::erase_in_band}) {
    const std::string machine = lower_case(std::string(name(action)));
    world.machines = {};
    world.dpus = {};
    stuck = action;
    register_machine(machine);
    run_until(machine, State::fail);
    EXPECT_THAT(status_of(machine).cause,
                testing::AllOf(testing::StartsWith(std::string(name(action))),
                               HasSubstr("more than 30 s")));
    stuck.reset();
    ask(machine, "retry");
    run_until(machine, State::ready);
  }
}

TEST_F(Lifecycle, S1ADriveStaysOnRecordUntilAnAdminOnboardsItWithoutIt) {
  const redfish::Facts both{{"/bay/0", "A"}, {"/bay/1", "B"}};
  const auto show = [&](const redfish::Facts& drives, bool is_up) {
    redfish::Inventory& host = *observed.readings.at("m").at(api::the_host);
    host.drives = drives;
    host.is_up = is_up;
    tick();
  };
  deliver({"m"});
  show(both, true);
  show({}, true);
  EXPECT_EQ(status_of("m").drives, both);

  show({}, false);
  stuck = Action::erase;
  give("m", "");
  run_until("m", State::fail);
  tick();
  EXPECT_EQ(status_of("m").drives, both);
  show({{"/bay/0", "A"}}, true);
  ask("m", "retry");
  tick();
  run_until("m", State::fail);
  EXPECT_EQ(status_of("m").drives, both);
  ask("m", "onboard");
  tick(2);
  EXPECT_THAT(status_of("m").drives, ElementsAre(testing::Key("/bay/0")));
}

TEST_F(Lifecycle, AHostThatFailsItsAttestationStaysInTriageUntilItIsEnrolledAgain) {
  deliver({"m"});
  tampered["m"] = "the boot entry Boot0009";
  give("m", "");
  run_until("m", State::triage);
  EXPECT_THAT(status_of("m").cause, HasSubstr("Boot0009"));
  EXPECT_TRUE(status_of("m").checks[api::Check::attested].fails());
  ask("m", "onboard");
  tick();
  run_until("m", State::triage);
  EXPECT_FALSE(status_of("m").host.tpm.empty());
  ask("m", "enrol");
  tick();
  EXPECT_TRUE(status_of("m").host.tpm.empty());
}

TEST_F(Lifecycle, ALockdownWithGapsKeepsASpareFromTenantsUntilAnAdminAcceptsIt) {
  const auto accept = [&](bool accepts) {
    change_zone([&](api::Zone::Spec& spec) {
      spec.instance_types = {{.accepts_partial_lockdown = accepts}};
    });
  };
  register_machine("m");
  observed.readings.at("m").at(api::the_host)->lockdown.gaps = {"KCS"};
  give("m", "acme", "acme");
  run_until("m", State::ready);
  tick(30);
  EXPECT_EQ(status_of("m").state, State::ready);
  EXPECT_THAT(status_of("m").ready.message, HasSubstr("cannot lock KCS; to accept that"));
  accept(true);
  run_until("m", State::production);
  accept(false);
  tick();
  EXPECT_EQ(status_of("m").checks[api::Check::lockdown].reason, "AcceptedByAdmin");
  EXPECT_EQ(cordon_reason(*world.machines.find("m")), "");
}

TEST_F(Lifecycle, AfterAnUpgradeATenantsNodeIsLeftAloneAndASpareCatchesUp) {
  deliver({"held"});
  register_machine("spare");
  run_until("spare", State::ready);
  for (api::Machine machine : Objects<api::Machine>(world.machines)) {
    machine.status.host = {};
    machine.status.bmc_passwords.clear();
    world.machines.put(machine);
  }
  observed.readings.at("held").at(api::the_host)->lockdown.open = {"KCS"};
  histories.clear();
  give("spare", "acme", "acme");
  run_until("spare", State::production);
  EXPECT_THAT(histories["spare"],
              ElementsAre(State::maintenance, State::ready, State::delivery, State::production));
  EXPECT_TRUE(histories["held"].empty() && status_of("held").ready.ok);
  EXPECT_EQ(cordon_reason(*world.machines.find("held")), "");
  EXPECT_EQ(status_of("held").checks[api::Check::lockdown].reason, "AwaitingRelease");

  observed.readings.at("held").at(api::the_host)->lockdown = {};
  give("held", "");
  run_until("held", State::ready);
  for (const char* machine : {"held", "spare"}) {
    EXPECT_EQ(status_of(machine).bmc_passwords.size(), 2);
    EXPECT_TRUE(status_of(machine).host.has_uefi_password && !status_of(machine).host.tpm.empty());
  }
}

TEST_F(Lifecycle, NoDeadlineRunsWhileThereIsNoController) {
  stuck = Action::erase;
  register_machine("m");
  tick(40);
  ASSERT_TRUE(status_of("m").is_at(Action::erase));
  observed.since = now += 24h;
  tick(5);
  EXPECT_TRUE(status_of("m").is_at(Action::erase));
}

TEST_F(Lifecycle, FieldCaseL1OneOfTwoDpusKeepsExiting) {
  crashing = {"m-dpu1"};
  register_machine("m", 2);
  give("m", "acme", "acme");
  run_until("m", State::fail);
  EXPECT_THAT(histories["m"],
              ElementsAre(State::power_on, State::zap, State::seatrial, State::fail));
  EXPECT_THAT(status_of("m").ready.message, HasSubstr("m-dpu1 has not forwarded"));

  crashing.clear();
  ask("m", "retry");
  run_until("m", State::production);
}

TEST_F(Lifecycle, ASpareWhoseDpuBeginsToCrashIsNotDelivered) {
  register_machine("m");
  run_until("m", State::ready);
  crashing = {"m-dpu0"};
  tick(2);
  give("m", "acme");
  tick(60);
  EXPECT_EQ(status_of("m").ready.reason, "Undelivered");
}

TEST_F(Lifecycle, TriageNeverLeadsStraightToReady) {
  deliver({"m"});
  ask("m", "triage");
  run_until("m", State::triage);
  for (const char* request : {"ready", "test", "production", "nonsense"}) {
    ask("m", request);
    tick();
    EXPECT_EQ(status_of("m").state, State::triage) << request;
  }
  ask("m", "onboard");
  run_until("m", State::production);
}

TEST_F(Lifecycle, ANewNamespaceOfTheSameNameHoldsNothing) {
  deliver({"m"});
  world.namespaces.put({meta({.name = "acme"})});
  const Name successor = attach("m");
  tick();
  EXPECT_FALSE(world.holds("acme", *world.machines.find("m")));
  run_until("m", State::ready);
  tick(30);
  EXPECT_EQ(status_of("m").state, State::ready);
  EXPECT_FALSE(status(successor).ready.ok);
}

TEST_F(Lifecycle, ALostNodeIsRebootedAndThenTriaged) {
  deliver({"a", "b", "c"});
  set_node_ready("a", false);
  tick(19);
  EXPECT_EQ(status_of("a").state, State::production);
  EXPECT_EQ(cordon_reason(*world.machines.find("a")), "ClusterMembership");
  histories.clear();
  stuck = Action::restart;
  run_until("a", State::triage);
  EXPECT_THAT(histories["a"], ElementsAre(State::power_reset, State::reboot_failed, State::triage));
}

TEST_F(Lifecycle, WhatATenantWritesOnItsNodeIsKeptShortAndValid) {
  deliver({"m"});
  auto& nodes = observed.clusters.at({"acme", "acme"}).nodes;
  for (const char* start : {"", "a", "\xff\n"}) {
    kube::Node node = *nodes.find("m");
    node.ready = {false, "", start + join(std::vector<std::string>(10000, "é"), "")};
    nodes.put(node);
    tick();
    EXPECT_LT(status_of("m").ready.message.size(), 1100);
  }
}

TEST_F(Lifecycle, NodesAreNotRebootedWhenMostAreLostOrTheirClusterIs) {
  deliver({"a", "b", "c"});
  histories.clear();
  for (const char* name : {"a", "b", "c"}) set_node_ready(name, false);
  tick(40);
  observed.clusters[{"acme", "acme"}] = {"it is down"};
  tick(40);
  EXPECT_THAT(histories, testing::IsEmpty());
}

TEST_F(Lifecycle, FieldCaseL4TenDpus) {
  std::vector<std::string> names;
  names.reserve(10);
  for (int n = 0; n < 10; ++n) names.push_back(fmt::format("m{}", n));
  deliver(names);
  observed.clusters[{"acme", "acme"}].work["m0"] = {};
  const auto before = runs;
  const auto batches = [&](int seconds) {
    std::vector<size_t> sizes;
    for (std::set<std::string> last; seconds-- > 0; tick())
      if (std::exchange(last, updating()) != last && !last.empty()) sizes.push_back(last.size());
    return sizes;
  };

  change_zone([](api::Zone::Spec& spec) {
    spec.network.mtu = 1400;
    spec.rollout.max_unavailable = 3;
  });
  EXPECT_THAT(batches(12), ElementsAre(1, 3, 3, 3));
  EXPECT_EQ(runs, before);
  for (const LiveBinding& live : world.live_bindings()) EXPECT_EQ(live.binding.vpc.mtu, 1400);

  change_zone([](api::Zone::Spec& spec) { spec.network.dataplane.flows = 2048; });
  EXPECT_THAT(batches(10), ElementsAre(1, 3));
  crashing = {"m5-dpu0"};
  EXPECT_THAT(batches(70), testing::Each(testing::Le(3)));
  EXPECT_THAT(rollout().ready.message, HasSubstr("failed on m5"));
  EXPECT_EQ(runs["m0-dpu0"], before.at("m0-dpu0"));

  crashing.clear();
  change_zone([](api::Zone::Spec& spec) { spec.network.dataplane = {.cpus = {9}}; });
  EXPECT_THAT(batches(60), ElementsAre(1));
  EXPECT_EQ(rollout().ready.reason, "Halted");
  for (const std::string& name : names) EXPECT_TRUE(status_of(name).ready.ok) << name;
}

TEST_F(Lifecycle, ANewMachineGetsNothingThatNoCanaryHasPassed) {
  deliver({"old"});
  change_zone([](api::Zone::Spec& spec) { spec.network.dataplane.cpus = {9}; });
  register_machine("new");
  run_until("new", State::ready);
  tick(30);
  EXPECT_EQ(rollout().ready.reason, "Halted");
  EXPECT_EQ(status_of("new").profile.network, api::NetworkSettings());
}

TEST_F(Lifecycle, ATenantKeepsItsNodeIfABundleCannotBeHad) {
  deliver({"m"});
  const std::string booted = observed.clusters[{"acme", "acme"}].nodes.find("m")->boot_id;
  stuck = Action::download;
  edit(world.baselines, {.name = "baseline"}, [](auto& spec) { spec.components[0].version = "2"; });
  tick(60);
  EXPECT_EQ(world.baselines.find("baseline")->status.ready.reason, "Halted");
  EXPECT_EQ(status_of("m").state, State::production);
  EXPECT_EQ((observed.clusters[{"acme", "acme"}].nodes.find("m")->boot_id), booted);
}

TEST_F(Lifecycle, S7ACertificateHasRightsAndIsRenewedOnlyUntilItsDpuIsReflashedOrUnlisted) {
  const auto user = [&] { return user_of("m-dpu0", world.dpus.find("m-dpu0")->spec, world); };
  const auto renewal_by = [&](const std::string& name) {
    kube::CertificateRequest request{meta({.name = "r"}),
                                     name,
                                     kube::CertificateRequest::client_signer,
                                     name,
                                     {"client auth", "digital signature"}};
    request.meta.labels[api::dpu_label] = "m-dpu0";
    world.certificate_requests.put(request);
    return plan_approvals(world).at({.name = "r"});
  };
  register_machine("m");
  tick();
  EXPECT_NE(renewal_by("nimbus:dpu:m-dpu0"), "") << "that of a Machine that had its name";
  run_until("m", State::ready);
  const std::string first = *user();
  EXPECT_EQ(renewal_by(first), "");

  ask("m", "triage");
  run_until("m", State::triage);
  ask("m", "onboard");
  run_until("m", State::ready);
  EXPECT_NE(user(), first);
  EXPECT_NE(renewal_by(first), "");

  const std::string second = *user();
  world.machines = {};
  pass();
  EXPECT_NE(renewal_by(second), "");
}

TEST_F(Lifecycle, S14NoTwoMachinesHaveOneTokenId) {
  // These two would get the same id at their first attempt.
  std::map<std::string, std::string> uids;
  std::string twin;
  api::Machine machine;
  for (int n = 0; twin.empty(); ++n) {
    machine.meta.uid = std::to_string(n);
    twin = std::exchange(uids[new_token_id(machine, world)], machine.meta.uid);
  }
  world.machines.put({{.id = {.name = "a"}, .uid = machine.meta.uid}});
  world.machines.put({{.id = {.name = "b"}, .uid = twin}});
  const std::string id = new_token_id(*world.machines.find("a"), world);
  EXPECT_THAT(id, testing::MatchesRegex("[a-z0-9]{6}"));
  EXPECT_NE(id, new_token_id(*world.machines.find("b"), world));

  machine = {{.id = {.name = "c"}, .uid = "c"}};
  machine.status.boot.token = id;
  world.machines.put(machine);
  EXPECT_NE(new_token_id(*world.machines.find("a"), world), id);
}

TEST_F(Lifecycle, R2ADpuOfThePreviousReleaseIsAskedForNothingThatItWouldIgnore) {
  config_level = 1;
  register_machine("m");
  run_until("m", State::ready);
  EXPECT_THAT(world.dpus.find("m-dpu0")->spec.boot->macs, testing::IsEmpty());
  config_level = config::level;
  tick(2);
  EXPECT_EQ(world.dpus.find("m-dpu0")->spec.boot->macs.size(), 1);
}

TEST_F(Lifecycle, ABundlesTokenBuysOneCertificate) {
  stuck = Action::install;
  register_machine("m");
  tick(12);
  api::Dpu dpu = *world.dpus.find("m-dpu0");
  const std::string bearer = "system:bootstrap:" + std::exchange(dpu.status.enrolment, "");
  world.dpus.put(dpu);
  for (const auto& [name, requester] :
       {std::pair("a", std::string("system:bootstrap:abcdef")), {"b", bearer}, {"c", bearer}}) {
    kube::CertificateRequest request{meta({.name = name}),
                                     requester,
                                     kube::CertificateRequest::client_signer,
                                     status_of("m").dpus.at("m-dpu0").user,
                                     {"client auth", "digital signature"}};
    request.meta.labels[api::dpu_label] = "m-dpu0";
    world.certificate_requests.put(request);
  }
  auto verdicts = plan_approvals(world);
  EXPECT_THAT(verdicts[{.name = "a"}], HasSubstr("neither that DPU nor"));
  EXPECT_EQ(verdicts.at({.name = "b"}), "");
  EXPECT_EQ(verdicts[{.name = "c"}], "its token has been used");
}

}  // namespace
}  // namespace nimbus::controller
