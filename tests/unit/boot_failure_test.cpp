// Images that cannot be fetched or do not boot, and hosts that reboot by themselves.
#include "controller/machines/boot_failures.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using api::State;
using config::boot::Stage;
using testing::HasSubstr;

struct BootFailures : SimulatedFleet {
  const Name acme{"acme", "acme"};

  void SetUp() override {
    SimulatedFleet::SetUp();
    add_image("new");
    register_machine("m");
    run_until("m", State::ready);
  }

  void deliver() {
    give("m", "acme", "acme");
    run_until("m", State::production);
  }
  void choose_image(const std::string& name) {
    edit(world.clusters, acme, [&](api::Cluster::Spec& spec) { spec.image = name; });
  }
  // Its kubelet stops answering, so it is rebooted.
  void lose_node() {
    set_node_ready("m", false);
    tick(25);
    run_until("m", State::production);
  }
  Ready verdict_on(const std::string& image) const {
    return image_status(*world.images.find(image), world).ready;
  }
};

TEST_F(BootFailures, ASpareStaysUpWhileItsDpuRefusesTheImage) {
  refused_images["new"] = "spec.root is too large for the DPU";
  choose_image("new");
  give("m", "acme", "acme");
  const int before = boots["m"];
  tick(100);
  EXPECT_THAT(status_of("m").ready.message, HasSubstr("NodeImage new: spec.root is too large"));
  EXPECT_THAT(verdict_on("new").message, HasSubstr("on m: spec.root is too large"));
  EXPECT_EQ(boots["m"], before);
  EXPECT_EQ(status_of("m").holder.cluster, "onboarding");

  refused_images.clear();
  run_until("m", State::production);
  EXPECT_TRUE(verdict_on("new").ok);
}

TEST_F(BootFailures, ARunningNodeIsNotTouchedAndIsMendedWithTheImageThatItHad) {
  deliver();
  refused_images["new"] = "spec.kernel has the digest a, and not b";
  choose_image("new");
  const int before = boots["m"];
  tick(60);
  EXPECT_EQ(boots["m"], before);
  EXPECT_TRUE(status_of("m").ready.ok);

  lose_node();
  EXPECT_EQ(status_of("m").boot.image, "image");
  EXPECT_THAT(verdict_on("new").message, HasSubstr("has the digest"));
}

TEST_F(BootFailures, ANodeGoesBackFromAnImageThatDoesNotJoinAndDoesNotTryItAgain) {
  deliver();
  failing_images["new"] = Stage::no_kubelet;
  choose_image("new");
  const int before = boots["m"];
  lose_node();
  EXPECT_EQ(boots["m"], before + 2);
  EXPECT_EQ(status_of("m").boot.image, "image");
  EXPECT_THAT(verdict_on("new").message, HasSubstr("seed fetched, but no kubelet"));
  lose_node();
  EXPECT_EQ(boots["m"], before + 3);
}

TEST_F(BootFailures, H2StatusSaysWhereBootingStopped) {
  choose_image("new");
  for (const auto& [stage, words] :
       {std::pair(Stage::no_dhcp, "as far as: no DHCP"),
        {Stage::loader_fetched, "loader fetched; secure boot needs a signed shim"},
        {Stage::kernel_refused, "kernel fetched and refused; under secure boot, it must be signed"},
        {Stage::seed_fetched, "as far as: seed fetched"}}) {
    const std::string machine = lower_case(std::string(name(stage)));
    world.machines = {};
    world.dpus = {};
    failing_images["new"] = stage;
    register_machine(machine);
    give(machine, "acme", "acme");
    run_until(machine, State::fail);
    EXPECT_THAT(status_of(machine).cause, HasSubstr(words));
  }
}

TEST_F(BootFailures, H14AHostThatRebootsByItselfGetsASeedOnlyOnceItsKubeletHasGone) {
  deliver();
  histories.clear();
  awaiting_seed = {"m"};
  for (int second = 0; second < 30; ++second, tick()) ASSERT_EQ(status_of("m").boot.data, "");

  set_node_ready("m", false);
  tick(15);
  EXPECT_TRUE(status_of("m").ready.ok) << status_of("m").ready.message;
  EXPECT_EQ(status_of("m").boot.data, "");
  EXPECT_THAT(histories, testing::IsEmpty());
}

TEST_F(BootFailures, H13ControlPlaneNodesThatAreNeverReadyDoNotHoldBackARepair) {
  deliver();
  for (const char* name : {"control-1", "control-2", "control-3"})
    observed.clusters.at(acme).nodes.put({.meta = meta({.name = name})});
  const int before = boots["m"];
  lose_node();
  EXPECT_EQ(boots["m"], before + 1);
}

}  // namespace
}  // namespace nimbus::controller
