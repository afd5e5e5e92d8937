// Faults that only a tenant vouches for.
#include "pools.h"

namespace nimbus::controller {
namespace {

struct Retests : Pools {
  int count_if(const std::function<bool(const api::Machine&)>& test) const {
    int count = 0;
    for (const api::Machine& one : world.machines) count += test(one) ? 1 : 0;
    return count;
  }
  int parked() const {
    return count_if([](const api::Machine& one) { return api::is_parked(one.status.state); });
  }
  int under_test() const {
    return count_if([](const api::Machine& one) { return one.status.is_suspect(); });
  }
};

TEST_F(Retests, T6ForgedFaultsParkNoMachineAndTieUpNoMoreThanTheQuotaAllows) {
  change_cluster([](auto& spec) { spec.quota = {{gpu_type, 1}}; });
  add_machines(6);
  int forgeries = 0;
  for (int pass = 0; pass < 400; ++pass, tick()) {
    const std::string name = fmt::format("p{}", forgeries);
    if (pool(name) == nullptr) add_pool(name, {.target = 1});
    if (const Names held = members(name); !held.empty() && state(held[0]) == State::production) {
      set_condition(held[0], "GPUFallenOffBus", true);
      edit_pool(name, [](PoolSpec& spec) { spec.target = 0; });
      ++forgeries;
    }
    ASSERT_EQ(parked(), 0);
    ASSERT_LE(count_if([](const api::Machine& one) { return one.status.state != State::ready; }),
              2);
  }
  EXPECT_GT(forgeries, 6);
}

TEST_F(Retests, ATenantThatTampersWithEachHostSpoilsNoMoreThanItsQuotaAllows) {
  change_cluster([](auto& spec) { spec.quota = {{gpu_type, 1}}; });
  add_machines(6);
  for (int pass = 0; pass < 400; ++pass, tick()) {
    const std::string name = fmt::format("p{}", tampered.size());
    if (pool(name) == nullptr) add_pool(name, {.target = 1});
    if (const Names held = members(name); !held.empty() && state(held[0]) == State::production) {
      tampered.insert(held[0]);
      edit_pool(name, [](PoolSpec& spec) { spec.target = 0; });
    }
  }
  EXPECT_EQ(parked(), 2);
}

TEST_F(Retests, T6OnlyAFailedTestParksIt) {
  start(3, {.target = 2});
  raise("m00", "GPUFallenOffBus");
  EXPECT_EQ(parked(), 0);
  break_down("m01", "GPUFallenOffBus");
  EXPECT_EQ(state("m01"), State::triage);
  EXPECT_EQ(machine("m01").status.cause, "GPUFallenOffBus; then RunTests failed: a GPU is missing");
}

TEST_F(Retests, T6ATenantHasFewUnderTestAtOnceHoweverManyPoolsItMakes) {
  add_machines(8);
  for (int n = 0; n < 8; ++n) add_pool(fmt::format("p{}", n), {.target = 1});
  settle();
  for (const api::Machine& one : world.machines)
    set_condition(one.meta.id.name, "GPUFallenOffBus", true);
  tick(2);
  EXPECT_EQ(under_test(), 2);
  EXPECT_EQ(reason("WithinTestLimit", "p7"), "LimitReached");
  EXPECT_THAT(cordon(members("p7").at(0)), testing::StartsWith("GPUFallenOffBus"));
  for (int pass = 0; pass < 200; ++pass, tick()) ASSERT_LE(under_test(), 2);
  EXPECT_EQ(cordoned(), 0);
}

TEST_F(Retests, T6ATenantThatWrecksEachRebootParksNoMachine) {
  start(8, {.target = 1});
  for (int round = 0; round < 8 && !members().empty(); ++round) {
    bad_images = {"first"};
    const std::string name = members().front();
    set_condition(name, "AdminImmediateReboot", true);
    for (int pass = 0; pass < 100 && state(name) != State::release; ++pass) tick();
    ASSERT_EQ(under_test(), 1);
    bad_images.clear();
    settle();
    ASSERT_EQ(parked(), 0);
  }
}

TEST_F(Retests, ASpareWhoseOwnNodeShowsAFaultGoesToNoPool) {
  start(1, {.target = 0});
  raise("m00", "GPUFallenOffBus");
  scale_to(1);
  EXPECT_THAT(members(), testing::IsEmpty());
}

}  // namespace
}  // namespace nimbus::controller
