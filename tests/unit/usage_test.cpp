// The records of what tenants have used.
#include "controller/pools/usage.h"

#include <numeric>
#include <random>

#include "cloud.h"

namespace nimbus::controller {
namespace {

struct UsageRecords : Cloud {
  Objects<api::UsageRecord> stored;

  void SetUp() override {
    Cloud::SetUp();
    now = parse_timestamp("2027-01-31T20:30:00Z").value();
    world.namespaces.put({meta({.name = "acme"})});
  }

  void serve_with(int count) {
    for (const char* name : {"a", "b", "c"}) {
      api::Machine machine = *world.machines.find(name);
      machine.status.state = count-- > 0 ? api::State::production : api::State::ready;
      world.machines.put(machine);
    }
  }
  // Each as it would be read back.
  void record() {
    for (auto plan = plan_usage(world, stored, now); !plan.empty();
         plan = plan_usage(world, stored, now))
      for (const auto& [name, spec] : plan)
        stored.put({{.id = {api::system_namespace, name}},
                    api::UsageRecord::Spec::read(Field::owning(spec.to_json()))});
  }
  int64_t total() const {
    int64_t seconds = 0;
    for (api::UsageRecord one : stored) {
      one.spec.count_until(now);
      for (const api::UsageSeries& series : one.spec.series)
        seconds += std::reduce(series.machine_seconds.begin(), series.machine_seconds.end());
    }
    return seconds;
  }
};

TEST_F(UsageRecords, EverySecondIsCountedOnceAcrossHoursAndMonths) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed): it is to be repeatable
  int64_t expected = 0;
  for (int step = 0; step < 60; ++step) {
    const auto machines = static_cast<int>(random() % 4);
    serve_with(machines);
    record();
    const auto span = std::chrono::seconds(random() % (step % 10 == 0 ? 8'000'000 : 9000));
    now += span;
    expected += machines * span.count();
  }
  record();
  EXPECT_EQ(total(), expected);
}

TEST_F(UsageRecords, EachHourHasItsOwnShare) {
  serve_with(2);
  record();
  now += 45min;
  serve_with(0);
  record();
  const std::vector<int64_t>& hours = (*stored.begin()).spec.series.at(0).machine_seconds;
  EXPECT_THAT(std::span(hours).subspan(30 * 24 + 19), testing::ElementsAre(0, 3600, 1800));
}

TEST_F(UsageRecords, ALaterTenantOfTheSameNameHasRecordsOfItsOwn) {
  serve_with(1);
  record();
  now += 1h;
  world.namespaces.put({meta({.name = "acme"})});
  record();
  now += 1h;
  EXPECT_EQ(stored.size(), 2);
  EXPECT_EQ(total(), 7200);
}

}  // namespace
}  // namespace nimbus::controller
