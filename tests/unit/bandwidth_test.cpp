// The clock is simulated, so these count packets and time nothing.
#include "base/json.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

constexpr size_t packet_size = 1250;  // 10,000 bits.

struct Limited : testing::Test {
  SimulatedZone zone{65'536, 2};

  // Offers 4 Mbit/s, and leaves out the first second, which has the burst.
  double megabits_through(Host from, const Ip& source, const Ip& destination) {
    const Bytes packet =
        udp(source, destination, 1000, 64, packet_size - (source.is_v4() ? 28 : 48));
    int arrived = 0;
    for (int nth = -400; nth < 400; ++nth) {
      for (const Box box : {Box::a, Box::b, Box::edge}) zone[box].now += 2500us;
      const Journey journey = zone.send(from, packet);
      EXPECT_EQ(journey.drop.value_or(Drop::over_limit), Drop::over_limit);
      arrived += nth >= 0 && !journey.drop ? 1 : 0;
    }
    return arrived / 100.0;
  }
};

TEST_F(Limited, EachWayHasALimitOfItsOwn) {
  zone.change(Host::a, [](auto&, config::Interface& interface) {
    interface.bandwidth = {.ingress_mbps = 1, .egress_mbps = 2};
  });
  EXPECT_NEAR(megabits_through(Host::a, a4, b4), 2, 0.02);
  EXPECT_NEAR(megabits_through(Host::b, b6, a6), 1, 0.02);
  EXPECT_NEAR(megabits_through(Host::red, a4, far4), 4, 0.02);
  EXPECT_THAT(serialise(zone.trace(Host::a, {{"to", b4}})),
              testing::HasSubstr("egress traffic is limited to 2 Mbit/s"));
}

TEST_F(Limited, ALimitTowardsTheInternetSparesTheVpc) {
  zone.change(Host::b, [](auto&, config::Interface& interface) {
    interface.internet_bandwidth = {.ingress_mbps = 1, .egress_mbps = 2};
  });
  zone.set_policies(Host::b, {"ingress: [{action: Allow}]"});
  EXPECT_NEAR(megabits_through(Host::b, b4, far4), 2, 0.02);
  EXPECT_NEAR(megabits_through(Host::internet, far4, public_address), 1, 0.02);
  EXPECT_NEAR(megabits_through(Host::b, b4, a4), 4, 0.02);
}

TEST_F(Limited, WhatIsDeniedUsesUpNothing) {
  zone.change(Host::b, [](auto&, config::Interface& one) { one.bandwidth.ingress_mbps = 1; });
  for (int nth = 0; nth < 200; ++nth)
    ASSERT_EQ(zone.send(Host::internet, udp(far4, public_address, 1, 64, 1400)).drop,
              Drop::firewall_denied);
  EXPECT_TRUE(zone.send(Host::a, udp(a4, b4)).reached(Host::b));
}

TEST(RateLimit, HoldsAtEverySizeAndAcrossTheWrapOfItsClock) {
  for (const unsigned mbps : {10U, 1000U, 400'000U}) {
    for (const size_t size : {64U, 9000U}) {
      RateLimit limit(mbps);
      Instant now = Instant() + std::chrono::nanoseconds(UINT64_MAX / 1000) - 1ms;
      while (limit.admits(9000, now)) continue;
      const auto step = std::chrono::nanoseconds(std::max<size_t>(size * 8000 / mbps, 100));
      double bits = 0;
      for (int nth = 0; nth < 20'000; ++nth)
        for (now += step; limit.admits(size, now);) bits += 8.0 * static_cast<double>(size);
      EXPECT_NEAR(bits / seconds(20'000 * step) / 1e6, mbps, mbps / 100.0);
    }
  }
}

// Of a link of 100 Mbit/s. The first two DPUs are one tenant's.
std::vector<double> shares_for(const std::vector<int>& offered_mbps) {
  const auto vtep = [](size_t nth) { return Ip4{{192, 0, 2, static_cast<uint8_t>(nth)}}; };
  FairShares shares(100, {{vtep(0), "acme"}, {vtep(1), "acme"}, {vtep(2), "b"}, {vtep(3), "c"}});
  std::vector<double> got(3);
  Instant now = Instant() + 1h;
  for (int tick = -1000; tick < 1000; ++tick, now += 1ms)
    for (size_t dpu = 0; dpu < offered_mbps.size(); ++dpu)
      for (int nth = 0; nth < offered_mbps[dpu] / 10; ++nth)
        if (shares.admits(vtep(dpu), packet_size, now) && tick >= 0)
          got[std::max<size_t>(dpu, 1) - 1] += 0.01;
  return got;
}

TEST(FairShares, TenantsShareEquallyHoweverManyDpusOrPacketsTheyHave) {
  const auto about = [](double mbps) { return DoubleNear(mbps, 1); };
  EXPECT_THAT(shares_for({500, 500, 60, 60}), ElementsAre(about(33.3), about(33.3), about(33.3)));
  EXPECT_THAT(shares_for({500, 500, 80, 10}), ElementsAre(about(45), about(45), about(10)));
  EXPECT_THAT(shares_for({500, 0, 0, 0}), ElementsAre(about(100), 0, 0));
  EXPECT_THAT(shares_for({40, 30, 10, 10}), ElementsAre(about(70), about(10), about(10)));
}

}  // namespace
}  // namespace nimbus::dataplane
