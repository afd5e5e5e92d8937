// How many NAT blocks an attachment has. The pool has 32, so a tenant may have 8 extra ones.
#include "connected.h"

namespace nimbus::controller {
namespace {

struct NatBlockCount : Connected {
  void SetUp() override {
    Connected::SetUp();
    edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
      spec.internet->nat_pool = {"203.0.113.130/31"_net};
      spec.internet->nat_ports = 4032;
    });
    settle();
    now += 1h;
    settle();
  }

  void report(const char* demand, int config_level = config::level) {
    api::Dpu dpu = *world.dpus.find("a");
    dpu.status.nat_demand = {{"eth0", demand}};
    dpu.status.config_level = config_level;
    world.dpus.put(dpu);
  }
  size_t extra_after_asking_for_more() {
    report(api::nat_demand::more);
    settle();
    return status(a).extra_nat.size();
  }
};

TEST_F(NatBlockCount, N1ABusyAttachmentGetsMoreUpToItsTenantsQuota) {
  report(api::nat_demand::more);
  pass();
  EXPECT_TRUE(interface_of("a").extra_nat.empty()) << "b shares the address, and must learn first";
  acknowledge("a");
  EXPECT_TRUE(status(a).ready.ok);
  settle();
  for (size_t count = 2; count <= 8; ++count) EXPECT_EQ(extra_after_asking_for_more(), count);
  EXPECT_EQ(extra_after_asking_for_more(), 8);

  raise_quota("acme", quota::nat_blocks, 100);
  for (int n = 0; n < 10; ++n) extra_after_asking_for_more();
  EXPECT_EQ(interface_of("a").nat_blocks().size(), limits::max_nat_blocks);
}

TEST_F(NatBlockCount, ASpareBlockGoesOnlyOnceItIsReportedEmptyWhileDraining) {
  ASSERT_EQ(extra_after_asking_for_more(), 1);
  report(api::nat_demand::fewer);
  for (int n = 0; n < 3; ++n) pass();
  EXPECT_TRUE(interface_of("a").is_nat_draining);
  settle();
  EXPECT_EQ(extra_after_asking_for_more(), 1);
  EXPECT_FALSE(interface_of("a").is_nat_draining);

  for (int n = 0; n < 2; ++n) {
    report(api::nat_demand::fewer);
    settle();
  }
  EXPECT_TRUE(interface_of("a").extra_nat.empty());
  EXPECT_FALSE(interface_of("a").is_nat_draining);
}

TEST_F(NatBlockCount, ADpuOfThePreviousReleaseHasOnlyOne) {
  ASSERT_EQ(extra_after_asking_for_more(), 1);
  const auto first = interface_of("a").nat;
  report(api::nat_demand::more, 1);
  pass();
  EXPECT_EQ(world.dpus.find("a")->spec.bindings[0].nat_blocks(), std::vector{*first});
}

}  // namespace
}  // namespace nimbus::controller
