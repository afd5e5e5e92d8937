// DataplaneRollouts, and the Machines that MachineOrders take.
#include "cloud.h"
#include "controller/machines/dataplane_rollouts.h"
#include "controller/pools/pools.h"
#include "pools.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct DataplaneRollouts : Cloud {
  Objects<api::DataplaneRollout> rollouts;

  // Returns the DPUs that have been asked.
  Names asked() {
    for (int pass = 0; pass < 3; ++pass) {
      const DataplanePlan next = plan_dataplane_rollouts(rollouts, world, {}, now);
      for (const auto& [name, status] : next.statuses)
        rollouts.put({rollouts.find(name)->meta, rollouts.find(name)->spec, status});
      for (const auto& [name, id] : next.requests) {
        api::Dpu dpu = *world.dpus.find(name);
        dpu.upgrade = id;
        world.dpus.put(dpu);
      }
    }
    Names names;
    for (const api::Dpu& dpu : world.dpus)
      if (!dpu.upgrade.empty()) names.push_back(dpu.meta.id.name);
    return names;
  }
  void finish(const std::string& name) {
    api::Dpu dpu = *world.dpus.find(name);
    dpu.status.upgrade = {dpu.upgrade, config::Upgrade::State::done};
    world.dpus.put(dpu);
  }
  std::string reason(const std::string& name) const {
    return rollouts.find(name)->status.ready.reason;
  }
};

TEST_F(DataplaneRollouts, TheFirstGoesAloneAndTheNextRolloutWaits) {
  rollouts.put({meta({.name = "one"}), {{"c", "a", "b"}, 2}});
  rollouts.put({meta({.name = "two"}), {{"b"}}});
  EXPECT_THAT(asked(), ElementsAre("c"));
  finish("c");
  EXPECT_THAT(asked(), ElementsAre("a", "b"));
  EXPECT_EQ(reason("two"), "Queued");
  finish("a");
  finish("b");
  EXPECT_THAT(asked(), ElementsAre("b"));
  EXPECT_EQ(reason("one"), "Complete");
  rollouts.erase({.name = "two"});
  EXPECT_THAT(asked(), IsEmpty());
}

TEST_F(DataplaneRollouts, ASilentDpuHaltsItAndIsNotLeftAsked) {
  rollouts.put({meta({.name = "one"}), {{"a", "b"}}});
  asked();
  now += 91s;
  EXPECT_THAT(asked(), IsEmpty());
  EXPECT_EQ(reason("one"), "Halted");
}

struct MachineOrders : Pools {
  void SetUp() override {
    add_machines(3);
    settle();
    world.tenants.put({{.id = {.name = "acme"}}, {.quota = {.machines = 2}}});
    for (const char* name : {"a", "b", "c"})
      world.orders.put({{.id = {"acme", name}, .uid = name},
                        {gpu_type, world.clusters.find(Name{"acme", "acme"})->spec.vpc}});
  }

  OrderPlan plan_and_claim() {
    OrderPlan next = plan_pools(world, Observed(), now).orders;
    for (const auto& claimed : next.machines)
      edit(world.machines, {.name = claimed.first},
           [&](api::Machine& one) { one.spec = claimed.second; });
    return next;
  }
};

TEST_F(MachineOrders, TakeSparesWithinTheQuotaAndGiveThemBackWhenDeleted) {
  const OrderPlan first = plan_and_claim();
  EXPECT_EQ(first.machines.size(), 2);
  EXPECT_EQ(first.statuses.at({"acme", "c"}).ready.reason, "QuotaExceeded");
  EXPECT_THAT(plan_and_claim().machines, IsEmpty());
  world.orders.erase({"acme", "a"});
  plan_and_claim();
  EXPECT_EQ(machine("m00").spec.tenant, "");
  EXPECT_EQ(machine("m01").spec.tenant, "acme");
}

TEST_F(MachineOrders, LeaveWhatIsReservedForAnother) {
  change_cluster([](auto& spec) { spec.reservation = {{gpu_type, 2}}; }, "globex");
  const OrderPlan first = plan_and_claim();
  EXPECT_EQ(first.machines.size(), 1);
  EXPECT_EQ(first.statuses.at({"acme", "b"}).ready.reason, "Queued");
}

}  // namespace
}  // namespace nimbus::controller
