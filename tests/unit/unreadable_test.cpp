// Objects that a newer release or a faulty writer has stored.
#include "base/json.h"
#include "kube/salvage.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

struct Unreadable : SimulatedFleet {
  api::Dpu::Spec before;

  void SetUp() override {
    SimulatedFleet::SetUp();
    for (const char* name : {"m", "other"}) register_machine(name);
    give("m", "acme", "acme");
    run_until("m", api::State::production);
    before = world.dpus.find("m-dpu0")->spec;
  }

  template <class T>
  static T stored_as(const T& object, const Json& parts) {
    Json json = parts;
    json["metadata"] = {{"name", object.meta.id.name},
                        {"namespace", object.meta.id.namespace_name},
                        {"uid", object.meta.uid},
                        {"generation", object.meta.generation},
                        {"resourceVersion", "1"}};
    return kube::read_or_salvage<T>(Field(json));
  }

  // With nothing left of it but its name.
  template <class T>
  void spoil(Objects<T>& all, const Name& id) {
    T object{all.find(id)->meta};
    object.meta.read_error = {"spec: is required"};
    all.put(object);
  }

  void expect_that_only_m_stands_still() {
    for (int round = 0; round < 5; ++round) pass();
    EXPECT_EQ(world.dpus.find("m-dpu0")->spec, before);
    add_cluster("globex", "globex");
    give("other", "globex", "globex");
    run_until("other", api::State::production);
    EXPECT_EQ(world.dpus.find("m-dpu0")->spec, before);
    EXPECT_EQ(status_of("m").state, api::State::production);
    EXPECT_NE(world.attachments.find(Name{"acme", "node-m"}), nullptr);
  }
};

TEST_F(Unreadable, T4AMachineWithAnUnknownStepKeepsItsTenantsNetwork) {
  Json status = status_of("m").to_json();
  status["steps"] = {{{"action", "Levitate"}}};
  const api::Machine& whole = *world.machines.find("m");
  const api::Machine machine =
      stored_as(whole, {{"spec", whole.spec.to_json()}, {"status", status}});
  ASSERT_THAT(machine.meta.read_error->message, testing::HasSubstr("status.steps[0].action"));
  world.machines.put(machine);
  expect_that_only_m_stands_still();
}

TEST_F(Unreadable, T3ADpuWhoseStatusHasABadValueLosesOnlyThat) {
  const api::Dpu& dpu = *world.dpus.find("m-dpu0");
  Json status = dpu.status.to_json();
  status["upgrade"] = {{"id", "a"}, {"state", "Done"}, {"pauseMicroseconds", -1}};
  const api::Dpu read = stored_as(dpu, {{"spec", dpu.spec.to_json()}, {"status", status}});
  EXPECT_TRUE(read.meta.read_error->is_only_in_status);
  EXPECT_EQ(read.spec, dpu.spec);
  EXPECT_EQ(read.status.applied_generation, dpu.status.applied_generation);
}

TEST_F(Unreadable, R2AFieldThatIsNotKnownIsNotIgnoredAtAnyDepthOfADpusSpec) {
  const api::Dpu& dpu = *world.dpus.find("m-dpu0");
  for (const char* place : {"", "/bindings/0", "/bindings/0/vpc", "/bindings/0/vpc/interfaces/0",
                            "/boot", "/network"}) {
    Json spec = dpu.spec.to_json();
    spec[Json::json_pointer(place)]["forbidden"] = true;
    const api::Dpu read = stored_as(dpu, {{"spec", spec}});
    ASSERT_TRUE(read.meta.read_error) << place;
    EXPECT_FALSE(read.meta.read_error->is_only_in_status);
    EXPECT_EQ(read.spec, dpu.spec) << "what it holds is still known";
  }
}

TEST_F(Unreadable, AVpcKeepsItsMembers) {
  spoil(world.vpcs, {"acme", "acme"});
  expect_that_only_m_stands_still();
}

TEST_F(Unreadable, AnAttachmentKeepsItsBindingButNotItsMachine) {
  spoil(world.attachments, {"acme", "node-m"});
  expect_that_only_m_stands_still();
  give("m", "");
  run_until("m", api::State::ready);
}

TEST_F(Unreadable, AClusterKeepsItsNodes) {
  spoil(world.clusters, {"acme", "acme"});
  expect_that_only_m_stands_still();
}

TEST(ResourceQuota, KeepsItsLimitsWhateverItsRecordOfDefaultsSays) {
  Json object{{"metadata", {{"name", "nimbus"}, {"resourceVersion", "1"}}},
              {"spec", {{"hard", {{"count/vpcs.nimbus.dev", "7"}}}}}};
  for (const char* record : {"::/0", "[1]"}) {
    object["metadata"]["annotations"][kube::ResourceQuota::defaults_annotation] = record;
    const auto quota = kube::ResourceQuota::read(Field(object));
    EXPECT_EQ(quota.hard.at("count/vpcs.nimbus.dev"), 7);
    EXPECT_TRUE(quota.defaults.empty());
  }
}

}  // namespace
}  // namespace nimbus::controller
