// A backup is a copy of the World. The DPUs keep what they enforced when it is put back.
#include "controller/machines/recovery.h"

#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using api::State;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;

struct HeartbeatEvidence : Cloud {
  const WallTime trusted = now;
  Objects<kube::Lease> listed;

  // As the controller first finds them: all only a second old.
  void SetUp() override {
    Cloud::SetUp();
    for (const char* dpu : {"a", "b", "c"}) beat(dpu);
    listed = world.heartbeats;
  }

  void beat(const std::string& dpu, Duration age = 1h, int64_t generations_ahead = 0) {
    const api::Meta& of_dpu = world.dpus.find(dpu)->meta;
    world.heartbeats.put(
        {{.id = {api::heartbeat_namespace, dpu}, .version = uint64_t(++objects)},
         fmt::format("{}/{}/{}", dpu, of_dpu.uid, of_dpu.generation + generations_ahead),
         now + 1s,
         40s,
         trusted - age});
  }

  bool is_vouched(bool has_waited) const {
    return is_vouched_for(world, listed, trusted, has_waited);
  }
};

TEST_F(HeartbeatEvidence, S13HeartbeatsFromABackupProveNothingHoweverNew) {
  EXPECT_FALSE(is_vouched(true));
}

TEST_F(HeartbeatEvidence, NorDoThoseThatHaveBegunAnew) {
  for (const char* dpu : {"a", "b", "c"}) beat(dpu, -1s);
  EXPECT_FALSE(is_vouched(true));
}

TEST_F(HeartbeatEvidence, AllAreHeardUnlessThatTakesTooLong) {
  for (const char* dpu : {"a", "b"}) beat(dpu);
  EXPECT_FALSE(is_vouched(false));
  EXPECT_TRUE(is_vouched(true));
  beat("c");
  EXPECT_TRUE(is_vouched(false));
}

TEST_F(HeartbeatEvidence, OneThatWasDeadAlreadyIsNotWaitedFor) {
  kube::Lease dead = *listed.find(Name{api::heartbeat_namespace, "c"});
  dead.renewed = trusted - 1min;
  world.heartbeats.put(dead);
  for (const char* dpu : {"a", "b"}) beat(dpu);
  EXPECT_TRUE(is_vouched(false));
}

TEST_F(HeartbeatEvidence, S13OneDpuThatIsAheadOutweighsAllThatSawNoLoss) {
  for (const char* dpu : {"a", "b"}) beat(dpu);
  beat("c", 1h, 1);
  EXPECT_FALSE(is_vouched(true)) << "by its heartbeat";
  beat("c");
  api::Dpu dpu = *world.dpus.find("c");
  dpu.status.ahead = true;
  world.dpus.put(dpu);
  EXPECT_FALSE(is_vouched(true)) << "by its status";
}

// In the backup, `kept` and `taken` are Nodes of acme, and `spare` is no one's.
struct Restore : SimulatedFleet {
  api::Recovery recovery{{.uid = "call"}};
  World backup;
  std::map<std::string, api::Dpu::Status> enforced;

  void SetUp() override {
    SimulatedFleet::SetUp();
    add_cluster("globex", "globex");
    for (const char* name : {"kept", "taken", "spare"}) register_machine(name);
    for (const char* name : {"kept", "taken"}) give(name, "acme", "acme");
    run_until("taken", State::production);
    backup = world;
  }

  void hand_to_globex(const std::string& machine) {
    give(machine, "globex", "globex");
    tick(3);
    run_until(machine, State::production);
  }

  void restore() {
    for (const api::Dpu& dpu : world.dpus) {
      enforced[dpu.meta.id.name] = dpu.status;
      enforced[dpu.meta.id.name].ahead = true;
    }
    backup.heartbeats = world.heartbeats;
    world = backup;
  }

  void answer(api::Dpu& dpu) {
    api::Dpu::Status& status = enforced.at(dpu.meta.id.name);
    status.roll_call = dpu.recovery;
    if (dpu.is_told_to_revert()) {
      status.ahead = false;
      status.applied_generation = dpu.meta.generation;
      status.port_vpcs.clear();
      for (const api::Binding& binding : dpu.spec.bindings)
        if (!binding.releasing) status.port_vpcs[binding.interface().port] = binding.vpc.name;
    }
    dpu.status = status;
  }

  RecoveryPlan step(const std::string& silent) {
    RecoveryPlan found = plan_recovery(recovery, world, now);
    for (api::Machine machine : Objects<api::Machine>(world.machines)) {
      const std::string& name = machine.meta.id.name;
      if (found.statuses.contains(name)) machine.status = found.statuses.at(name);
      if (const auto given = found.assignments.find(name); given != found.assignments.end())
        std::tie(machine.spec.tenant, machine.spec.cluster) =
            std::tie(given->second.tenant, given->second.cluster);
      world.machines.put(machine);
    }
    for (const auto& item : found.specs)
      edit(world.dpus, {.name = item.first}, [&](api::Dpu::Spec& spec) { spec = item.second; });
    for (api::Dpu dpu : Objects<api::Dpu>(world.dpus)) {
      const std::string& name = dpu.meta.id.name;
      if (found.calls.contains(name)) dpu.recovery = found.calls.at(name);
      if (name != silent) answer(dpu);
      world.dpus.put(dpu);
    }
    return found;
  }

  RecoveryPlan recover(const std::string& silent = "") {
    for (int round = 0; round < 5; ++round)
      if (RecoveryPlan found = step(silent); found.is_over) return found;
    return step(silent);
  }

  const api::Dpu& dpu_of(const std::string& machine) const {
    return *world.dpus.find(machine + "-dpu0");
  }
};

TEST_F(Restore, NothingGoesOnWhileADpuIsOutOfReachThoughItsObjectLooksConfirmed) {
  hand_to_globex("spare");
  restore();
  ASSERT_TRUE(dpu_of("spare").has_applied(dpu_of("spare").meta.generation));
  recovery.spec.proceed = true;
  const RecoveryPlan held = recover("spare-dpu0");
  EXPECT_FALSE(held.is_over || held.is_reverting);
  EXPECT_THAT(held.status.silent_dpus, ElementsAre("spare-dpu0"));
  EXPECT_THAT(held.status.ready.message, HasSubstr("until spare-dpu0 can say"));
  EXPECT_FALSE(dpu_of("kept").is_told_to_revert());
  EXPECT_TRUE(recover().is_over);
}

TEST_F(Restore, MachinesThatChangedHandsAreSetAsideAtTheAdminsWordAndNoOthers) {
  for (const char* machine : {"spare", "taken"}) hand_to_globex(machine);
  edit(world.vpcs, {"acme", "acme"},
       [](api::Vpc::Spec& spec) { spec.disable_public_access = true; });
  tick(2);
  restore();
  const RecoveryPlan held = recover();
  EXPECT_EQ(held.status.ready.reason, "AwaitingAdmin");
  ASSERT_THAT(held.status.doubtful_machines, ElementsAre(Key("spare"), Key("taken")));
  EXPECT_EQ(held.status.doubtful_machines.at("taken"),
            "it is in a VPC of globex, and the backup gives it to acme");
  EXPECT_EQ(status_of("spare").state, State::ready);

  recovery.spec.proceed = true;
  ASSERT_TRUE(recover().is_over);
  EXPECT_THAT(dpu_of("taken").status.port_vpcs, IsEmpty()) << "globex's host is in acme's VPC";
  EXPECT_EQ(dpu_of("kept").status.port_vpcs.at("eth0"), "acme/acme");
  give("spare", "acme", "acme");
  tick(60);
  for (const char* machine : {"spare", "taken"}) {
    EXPECT_EQ(status_of(machine).state, State::debug);
    EXPECT_THAT(dpu_of(machine).spec.bindings, IsEmpty());
  }
}

TEST_F(Restore, S13AMachineWhoseHolderAnAdminNamesStaysInServiceUnerased) {
  hand_to_globex("spare");
  const int booted = boots["spare"];
  restore();
  recovery.spec = {true, {{"spare", "globex/missing"}}};
  EXPECT_EQ(recover().status.ready.reason, "HolderNotFound");
  EXPECT_EQ(status_of("spare").state, State::ready);

  recovery.spec.holders["spare"] = "globex/globex";
  ASSERT_TRUE(recover().is_over);
  histories.clear();
  tick(60);
  EXPECT_EQ(status_of("spare").state, State::production);
  EXPECT_EQ(dpu_of("spare").status.port_vpcs.at("eth0"), "globex/globex");
  EXPECT_THAT(histories["spare"], IsEmpty());
  EXPECT_EQ(boots["spare"], booted);
}

TEST_F(Restore, ItLastsUntilEachDpuHasLetGo) {
  restore();
  recover();
  recovery.spec.proceed = true;
  const RecoveryPlan waiting = recover("kept-dpu0");
  EXPECT_TRUE(waiting.is_reverting);
  EXPECT_FALSE(waiting.is_over);
}

TEST_F(Restore, ADeadDpuIsGivenUpByDeletingItsObjectAndItsMachineIsSetAside) {
  restore();
  world.dpus.erase({.name = "spare-dpu0"});
  recovery.spec.proceed = true;
  EXPECT_TRUE(recover().is_over);
  EXPECT_EQ(status_of("spare").state, State::debug);
  EXPECT_THAT(status_of("spare").cause, HasSubstr("nothing is known of spare-dpu0"));
  EXPECT_EQ(status_of("kept").state, State::production);
}

TEST_F(Restore, AReleaseFromTheBackupIsNotRepeatedOnAMachineThatItsTenantHasAgain) {
  give("taken", "");
  tick();
  ASSERT_EQ(status_of("taken").state, State::release);
  backup = world;
  run_until("taken", State::ready);
  give("taken", "acme", "acme");
  run_until("taken", State::production);
  restore();
  recovery.spec.proceed = true;
  EXPECT_TRUE(recover().is_over);
  EXPECT_THAT(status_of("taken").steps, IsEmpty());
  EXPECT_EQ(status_of("taken").state, State::debug);
}

TEST_F(Restore, AMachineThatIsDeclaredAgainIsNotOnboardedOverItsTenant) {
  restore();
  register_machine("later");
  recovery.spec.proceed = true;
  EXPECT_TRUE(recover().is_over);
  tick(5);
  EXPECT_EQ(status_of("later").state, State::debug);
}

TEST_F(Restore, AMachineWithNoBmcLosesATenantThatItNoLongerHas) {
  add_machine("plain");
  attach("plain");
  tick(3);
  backup = world;
  add_vpc("green", {primary({"10.20.0.0/24"_net})}, "globex");
  give("plain", "globex");
  attach("plain", "green", "globex");
  tick(5);
  restore();
  recovery.spec.proceed = true;
  EXPECT_TRUE(recover().is_over);
  EXPECT_EQ(world.machines.find("plain")->spec.tenant, "");
  EXPECT_THAT(world.dpus.find("plain")->status.port_vpcs, IsEmpty());
}

TEST_F(Restore, AMereOutageEndsByItselfOnceAllHaveAnswered) {
  restore();
  for (auto& [name, status] : enforced) status.ahead = false;
  EXPECT_FALSE(recover("kept-dpu0").is_over);
  EXPECT_TRUE(recover().is_over);
}

}  // namespace
}  // namespace nimbus::controller
