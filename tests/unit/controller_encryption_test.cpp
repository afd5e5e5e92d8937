#include <random>

#include "api/members.h"
#include "cloud.h"

namespace nimbus::controller {
namespace {

using Mode = config::EncryptionMode;

struct Encrypting : Cloud {
  const Name blue{"acme", "blue"};

  void want(Mode mode) {
    edit(world.vpcs, blue, [&](api::Vpc::Spec& spec) { spec.encryption = mode; });
  }
  const config::Vpc& told(const std::string& dpu) const {
    return world.dpus.find(dpu)->spec.bindings.at(0).vpc;
  }

  // As its operator would, from the Memberships of this moment.
  void confirm(const std::string& name, uint8_t keys = 1) {
    api::Dpu dpu = *world.dpus.find(name);
    dpu.status = {is_ready("InForce", ""), dpu.meta.generation};
    dpu.status.config_level = config::level;
    for (uint8_t nth = 0; nth < keys; ++nth)
      dpu.status.public_keys.push_back({{static_cast<uint8_t>(name[0]), nth}});
    std::vector<config::Member> members;
    for (const auto& [shard, spec] : plan_memberships(world))
      std::ranges::copy(spec.members, std::back_inserter(members));
    for (const api::Binding& binding : dpu.spec.bindings)
      dpu.status.keys_in_force[binding.vpc_uid] =
          api::keys_digest(binding.vpc.encryption.mode, members);
    world.dpus.put(dpu);
  }
};

TEST_F(Encrypting, ANewVpcNeverHasAClearMoment) {
  want(Mode::required);
  attach("a");
  pass();
  EXPECT_EQ(told("a").encryption.mode, Mode::required);
  EXPECT_EQ(told("a").mtu, 1452);
}

TEST_F(Encrypting, S4APublicIpThatIsInNoOtherVpcIsKeptFromTheDefaultRoute) {
  want(Mode::required);
  add_vpc("other", {primary({"10.20.0.0/24"_net})});
  const std::array attachments{std::string(), attach("a").name, attach("b", "other").name};
  pass();
  for (uint8_t n = 0; n < 3; ++n)
    world.public_ips.put({meta({"acme", std::to_string(n)}),
                          {attachments.at(n)},
                          {.address = Ip4{{203, 0, 113, n}}}});
  world.public_ips.put({meta({"globex", "0"}), {}, {.address = "203.0.113.9"_ip4}});
  EXPECT_EQ(
      plan_memberships(world).at("vpc-" + world.vpcs.find(blue)->meta.uid + "-0").members.back(),
      (config::Member{config::no_vtep, {"203.0.113.0/32"_net, "203.0.113.1/32"_net}}));
}

TEST_F(Encrypting, MembersAreNeverMoreThanAStepApartAndReadyMeansAllHaveArrived) {
  std::map<std::string, Mode> in_force{{"a", {}}, {"b", {}}, {"c", {}}};
  for (const auto& [dpu, mode] : in_force) attach(dpu);
  settle();
  std::mt19937 random(1);
  int ready = 0;
  for (int step = 0; step < 2000; ++step) {
    if (random() % 40 == 0) want(random() % 2 == 0 ? Mode::required : Mode::none);
    const std::string dpu(1, static_cast<char>('a' + random() % 3));
    confirm(dpu);
    in_force[dpu] = told(dpu).encryption.mode;
    pass();
    const auto [minimum, maximum] = std::minmax({in_force["a"], in_force["b"], in_force["c"]});
    ASSERT_LE(static_cast<int>(maximum) - static_cast<int>(minimum), 1);
    if (!vpc_status("blue").ready.ok) continue;
    ++ready;
    ASSERT_TRUE(minimum == maximum && maximum == world.vpcs.find(blue)->spec.encryption);
  }
  EXPECT_GT(ready, 500);
}

TEST_F(Encrypting, ADpuSendsWithANewKeyOnlyOnceEveryPeerHasIt) {
  want(Mode::required);
  for (const char* dpu : {"a", "b", "c"}) attach(dpu);
  pass();
  for (const char* dpu : {"a", "b", "c"}) confirm(dpu);
  confirm("a", 2);
  const int64_t before = generation("b");
  for (const char* dpu : {"a", "b", "c"}) {
    pass();
    EXPECT_EQ(world.dpus.find("a")->spec.settled_key, std::nullopt) << dpu;
    confirm(dpu, dpu[0] == 'a' ? 2 : 1);
  }
  pass();
  EXPECT_EQ(world.dpus.find("a")->spec.settled_key,
            world.dpus.find("a")->status.public_keys.back());
  EXPECT_EQ(generation("b"), before);
}

}  // namespace
}  // namespace nimbus::controller
