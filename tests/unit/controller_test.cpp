#include <random>

#include "api/members.h"
#include "base/json.h"
#include "cloud.h"
#include "controller/addresses/host_addresses.h"
#include "controller/addresses/overlap.h"
#include "controller/loops/grant_pace.h"
#include "controller/machines/status.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Policy = HostPrefix::GatewayPolicy;

TEST_F(Cloud, AnAttachmentIsReadyOnlyOnItsDpusWord) {
  const Name a = attach("a");
  pass();
  EXPECT_EQ(status(a).interface, "eth0");
  EXPECT_THAT(status(a).addresses, ElementsAre("10.10.0.1"_ip, "fd00:10::1"_ip));
  EXPECT_FALSE(status(a).ready.ok);
  acknowledge("a");
  EXPECT_TRUE(status(a).ready.ok);
}

TEST_F(Cloud, AddingAMachineRewritesNoOtherDpu) {
  attach("a");
  settle();
  const int64_t before = generation("a");
  add_machine("d");
  attach("d");
  settle();
  EXPECT_EQ(generation("a"), before);
  EXPECT_THAT(members(), ElementsAre("100.64.0.1"_ip4, "100.64.0.4"_ip4));
}

TEST_F(Cloud, FieldCaseB3AnAddressOutlivesRestarts) {
  edit(world.zones, {.name = "z"}, [](auto& spec) { spec.primary_prefix_length = 30; });
  add_vpc("subnet", {primary({"10.10.1.8/29"_net})});
  const Name a = attach("a", "subnet");
  for (int restart = 0; restart < 4; ++restart) pass();
  ASSERT_THAT(status(a).addresses, ElementsAre("10.10.1.10"_ip));
  const Name b = attach("b", "subnet");
  pass();
  EXPECT_THAT(status(a).addresses, ElementsAre("10.10.1.10"_ip));
  EXPECT_THAT(status(b).addresses, ElementsAre("10.10.1.14"_ip));
}

TEST_F(Cloud, FieldCaseB2ALateAcknowledgementCompletesNoMove) {
  add_vpc("next", {primary({"10.20.0.0/24"_net})});
  const Name old = attach("a");
  settle();
  const int64_t older = generation("a");
  world.attachments.erase(old);
  const Name moved = attach("a", "next");
  pass();
  acknowledge("a", older);
  pass();
  EXPECT_EQ(status(moved).ready.reason, "MachineBusy");

  acknowledge("a");
  pass();
  acknowledge("a", generation("a") - 1);
  EXPECT_EQ(status(moved).ready.reason, "Applying");
  acknowledge("a");
  EXPECT_TRUE(status(moved).ready.ok);
}

TEST_F(Cloud, NothingGetsANewOwnerUntilTheDpuConfirms) {
  const Name a = attach("a");
  settle();
  const Vni vni = vpc_status("blue").vni.value();
  world.attachments.erase(a);
  const Name b = attach("b");
  settle("a");
  EXPECT_EQ(status(b).addresses.at(0), "10.10.0.3"_ip);
  EXPECT_THAT(members(), ElementsAre("100.64.0.2"_ip4)) << "it is cut off at once, though";

  world.vpcs.erase({"acme", "blue"});
  add_vpc("green", {});
  settle("a");
  EXPECT_NE(vpc_status("green").vni, vni);
  settle();
  add_vpc("teal", {});
  settle();
  EXPECT_EQ(vpc_status("teal").vni, vni);
}

TEST_F(Cloud, AMachineIsNeverInTwoTenantsVpcs) {
  const Name ours = attach("a");
  add_vpc("theirs", {primary({"172.16.0.0/24"_net})}, "globex");
  const Name theirs = attach("a", "theirs", "globex");
  settle();
  EXPECT_EQ(status(theirs).ready.reason, "MachineNotHeld");

  edit(world.machines, {.name = "a"}, [](auto& spec) { spec.tenant = "globex"; });
  settle("a");
  EXPECT_EQ(status(ours).ready.reason, "MachineNotHeld");
  EXPECT_EQ(status(theirs).ready.reason, "MachineBusy");
  settle();
  EXPECT_TRUE(status(theirs).ready.ok);
}

TEST_F(Cloud, FieldCaseK1AVpcThatVanishesLeavesEveryDpu) {
  attach("a");
  settle();
  world.vpcs.erase({"acme", "blue"});
  settle();
  EXPECT_THAT(world.dpus.find("a")->spec.bindings, IsEmpty());
  EXPECT_THAT(plan_memberships(world), IsEmpty());
}

TEST_F(Cloud, AnAttachmentKeepsItsInterfaceAndInheritsThePrimaryRole) {
  add_vpc("storage", {primary({"10.20.0.0/24"_net})});
  const Name first = attach("a");
  const Name second = attach("a", "storage");
  settle();
  EXPECT_EQ(status(second).primary, false);
  world.attachments.erase(first);
  settle();
  EXPECT_EQ(status(second).interface, "eth1");
  EXPECT_EQ(status(second).primary, true);
}

TEST_F(Cloud, EachRefusalNamesTheFieldAndLeavesTheRestAlone) {
  add_vpc("overlapping", {primary({"10.0.0.0/8"_net})});
  add_vpc("tiny", {primary({"10.20.0.0/31"_net})});
  add_vpc("third", {primary({"10.30.0.0/24"_net})});
  const std::array working{attach("a"), attach("b"), attach("b", "tiny")};
  const std::map<Name, std::string> refused{
      {attach("a"), "spec.machine: attachment " + working[0].name + " already joins a"},
      {attach("a", "overlapping"), "spec.vpc: 10.0.0.0/8 overlaps 10.10.0.0/24 of VPC acme/blue"},
      {attach("a", "tiny"), "spec.vpc: host prefix 'nodes' (10.20.0.0/31) of VPC tiny is full"},
      {attach("a", "absent"), "spec.vpc: namespace acme has no VPC named absent"},
      {attach("absent"), "spec.machine: tenant acme holds no Machine named absent"}};
  add_vpc("fifth", {});
  settle();
  for (const Name& id : working) EXPECT_TRUE(status(id).ready.ok);
  for (const auto& [id, message] : refused) {
    EXPECT_FALSE(status(id).ready.ok);
    EXPECT_THAT(status(id).ready.message, HasSubstr(message));
  }
  EXPECT_EQ(vpc_status("fifth").ready.reason, "ZoneFull");
}

TEST_F(Cloud, AppendedPrefixesGiveEachMachineABlockWithItsGateway) {
  const Name a = attach("a");
  const Name b = attach("b");
  settle();
  edit(world.vpcs, {"acme", "blue"}, [](auto& spec) {
    const auto attached = HostPrefix::Type::attached;
    spec.host_prefixes.insert(
        spec.host_prefixes.end(),
        {{"r", HostPrefix::Type::routed, {"10.20.0.0/16"_net}},
         {"first", attached, {"10.30.0.0/16"_net}, 24},
         {"last", attached, {"10.40.0.0/24"_net, "10.41.0.0/24"_net}, 24, Policy::last_ip},
         {"eui", attached, {"fd00:50::/48"_net}, 64, Policy::eui64}});
  });
  settle("b");
  EXPECT_EQ(vpc_status("blue").state, "STATUS_UPDATING");
  settle();
  EXPECT_EQ(vpc_status("blue").state, "STATUS_READY");
  EXPECT_THAT(status(a).addresses, ElementsAre("10.10.0.1"_ip, "fd00:10::1"_ip));
  EXPECT_THAT(status(b).routed, ElementsAre("10.20.0.16/28"_net));
  EXPECT_THAT(status(b).attached,
              ElementsAre(config::Segment{"10.30.1.0/24"_net, "10.30.1.1"_ip},
                          config::Segment{"10.41.0.0/24"_net, "10.41.0.254"_ip},
                          config::Segment{"fd00:50:0:1::/64"_net, "fd00:50:0:1:6e:ff:fe00:1"_ip}));
}

TEST_F(Cloud, ABadChangeOrAMissingZoneLeavesWhatWorks) {
  add_vpc("plain", {});
  const Name a = attach("a", "plain");
  settle();
  ASSERT_THAT(status(a).addresses, ElementsAre("10.176.192.1"_ip));
  const api::Dpu::Spec working = world.dpus.find("a")->spec;

  edit(world.vpcs, {"acme", "plain"},
       [](auto& spec) { spec.vpc_prefixes = {{"pods", "10.176.0.0/13"_net}}; });
  settle();
  EXPECT_THAT(vpc_status("plain").ready.message,
              HasSubstr("spec.vpcPrefixes[0].value: 10.176.0.0/13 overlaps"));
  world.zones.erase({.name = "z"});
  settle();
  EXPECT_EQ(world.dpus.find("a")->spec, working);
}

TEST_F(Cloud, AVtepIsFreedOnlyOnceItsDpuHasLeftTheFabric) {
  world.machines.erase({.name = "a"});
  add_machine("d");
  settle("a");
  EXPECT_TRUE(world.dpus.find("a")->spec.retired);
  EXPECT_EQ(world.dpus.find("d")->spec.vtep, "100.64.0.4"_ip4);
  settle();
  add_machine("e");
  settle();
  EXPECT_EQ(world.dpus.find("a"), nullptr);
  EXPECT_EQ(world.dpus.find("e")->spec.vtep, "100.64.0.1"_ip4);
  EXPECT_EQ(world.dpus.find("e")->spec.asn, 65001);
}

TEST_F(Cloud, TwoMachinesCannotListOneDpu) {
  edit(world.machines, {.name = "b"}, [](auto& spec) { spec.dpus.push_back({"a"}); });
  settle();
  EXPECT_EQ(world.dpus.find("a")->spec.machine, "a");
  EXPECT_THAT(find_dpu_conflict(*world.machines.find("b"), world).value().message,
              HasSubstr("spec.dpus: a belongs to Machine a"));
}

TEST_F(Cloud, AMachineIsReadyWhileItsOperatorIsHeard) {
  const WallTime heard{};
  world.heartbeats.put({meta({api::heartbeat_namespace, "a"}), "a", heard, 40s});
  const api::Machine& machine = *world.machines.find("a");
  EXPECT_TRUE(machine_status(machine, world, {}, {}, heard + 39s).ready.ok);
  EXPECT_EQ(machine_status(machine, world, {}, {}, heard + 40s).ready.reason, "DpuSilent");
}

TEST_F(Cloud, AForeignVtepIsAMemberAndKeepsItsPrefix) {
  edit(world.zones, {.name = "z"}, [](auto& spec) {
    spec.foreign_vteps = {{{"acme", "blue"}, {"192.0.3.1"_ip4, {"10.10.0.0/30"_net}}}};
  });
  const Name a = attach("a");
  settle();
  EXPECT_EQ(status(a).addresses.at(0), "10.10.0.5"_ip);
  EXPECT_THAT(members(), ElementsAre(world.dpus.find("a")->spec.vtep, "192.0.3.1"_ip4));
}

class Shards : public Cloud {
 protected:
  using Sizes = std::map<unsigned, size_t>;

  static config::Member member_of_128_bytes(int nth) {
    return {{{192, 0, uint8_t(100 + nth / 100), uint8_t(100 + nth % 100)}},
            {"2001:db8:1111:2222:3333:4444:5555:6666/128"_net, "::/10"_net},
            {config::PublicKey()}};
  }

  // The size of each shard, found as an operator finds them, once these are the members.
  Sizes with_members(int first, int last) {
    edit(world.zones, {.name = "z"}, [&](auto& spec) {
      spec.foreign_vteps.clear();
      for (int nth = first; nth <= last; ++nth)
        spec.foreign_vteps.push_back({{"acme", "blue"}, member_of_128_bytes(nth)});
    });
    const MembershipPlan plan = plan_memberships(world, stored_);
    stored_ = {};
    for (const auto& [name, spec] : plan)
      stored_.put({.meta = {.id = {.name = name}}, .spec = spec});
    const auto shard = [&](unsigned number) {
      const std::string uid = world.vpcs.find(Name{"acme", "blue"})->meta.uid;
      return plan.at(api::Membership::name_of(api::Membership::vpc_group(uid), number));
    };
    Sizes sizes{{0, shard(0).members.size()}};
    for (const unsigned other : shard(0).other_shards) sizes[other] = shard(other).members.size();
    return sizes;
  }

 private:
  Objects<api::Membership> stored_;
};

TEST_F(Shards, ANewcomerJoinsTheFirstWithRoomAndNobodyMoves) {
  EXPECT_EQ(with_members(201, 456), (Sizes{{0, 256}}));
  EXPECT_EQ(with_members(191, 456), (Sizes{{0, 256}, {1, 10}}));
  EXPECT_EQ(with_members(191, 400), (Sizes{{0, 200}, {1, 10}}));
  EXPECT_EQ(with_members(101, 400), (Sizes{{0, 256}, {1, 44}}));
  EXPECT_EQ(with_members(191, 200), (Sizes{{0, 0}, {1, 10}}));
  EXPECT_EQ(with_members(301, 305), (Sizes{{0, 5}}));
}

TEST_F(Shards, GrowEvenlyOnceAllAreFull) {
  EXPECT_THAT(with_members(1, 16 * 300),
              testing::AllOf(testing::SizeIs(16), testing::Each(testing::Pair(testing::_, 300))));
}

TEST(MemberLines, ReadAsTheyWereWritten) {
  const std::vector<config::Member> members{
      {"100.64.0.1"_ip4},
      {"100.64.0.2"_ip4, {"10.0.0.0/31"_net, "fd00::/64"_net}, {{{1}}, {{2}}}},
      {"100.64.0.3"_ip4, {}, {{{3}}}}};
  const Json spec = api::Membership::Spec{.members = members}.to_json();
  EXPECT_THAT(spec["members"].get<std::string>(),
              testing::StartsWith("100.64.0.1\n100.64.0.2 10.0.0.0/31 fd00::/64 0100"));
  EXPECT_EQ(api::read_member_lines(Field(spec)["members"]), members);
}

TEST(MemberLines, ARefusalNamesTheLine) {
  const std::string key = " " + config::PublicKey().text();
  const std::map<std::string, std::string> causes{
      {"", "'' is not an IPv4 address"},
      {"224.0.0.1", "224.0.0.1 is not a unicast address"},
      {"100.64.0.2 10.0.0.1/24", "10.0.0.1/24 has host bits set"},
      {"100.64.0.2" + key + key + key,
       "the limit is 1000 prefixes and keys, of which 2 may be keys"}};
  for (const auto& [line, cause] : causes) {
    const Json spec{{"members", "100.64.0.1\n" + line + "\n"}};
    EXPECT_THAT([&] { api::read_member_lines(Field(spec)["members"]); },
                fails_as(ErrorKind::bad_field, "members: line 2: " + cause));
  }
}

TEST(Blocks, TheFirstFreeOneAgreesWithTryingEach) {
  std::mt19937 random(1);
  const Prefix pool = "10.0.0.64/26"_net;
  for (int round = 0; round < 2000; ++round) {
    std::set<Prefix> taken;
    for (size_t i = random() % 24; i > 0; --i)
      taken.emplace("10.0.0.0"_ip + random() % 192, 28 + random() % 5);
    const auto length = static_cast<unsigned>(27 + random() % 6);
    std::optional<Prefix> expected;
    for (Prefix block(pool.first(), length); !expected && pool.contains(block);
         block = {block.last() + 1, length})
      if (std::ranges::none_of(taken, [&](const Prefix& held) { return held.overlaps(block); }))
        expected = block;
    ASSERT_EQ(first_free_block(pool, length, taken), expected);
  }
}

TEST(Overlap, TheLookupFindsWhatAScanFinds) {
  std::mt19937 random(1);
  const auto any_prefix = [&] {
    const Family family = random() % 4 == 0 ? Family::v4 : Family::v6;
    return Prefix({family, Uint128{random() % 256} << (bits_in(family) - 8)},
                  static_cast<unsigned>(random() % 11));
  };
  for (int round = 0; round < 2000; ++round) {
    std::map<Prefix, int> all;
    for (auto count = random() % 30; count > 0; --count) all[any_prefix()];
    const Prefix asked = any_prefix();
    std::multiset<Prefix> scanned;
    for (const auto& [prefix, value] : all)
      if (prefix.overlaps(asked)) scanned.insert(prefix);
    std::multiset<Prefix> found;
    any_overlap(all, asked, [&](const Prefix& prefix, int) {
      found.insert(prefix);
      return false;
    });
    ASSERT_EQ(found, scanned);
    ASSERT_EQ(any_overlap(all, asked, [](const Prefix&, int) { return true; }), !scanned.empty());
  }
}

TEST_F(Cloud, AVpcThatGrowsIntoItsNeighbourOnAMachineIsRefusedThere) {
  add_vpc("green", {primary({"10.20.0.0/24"_net})});
  attach("a");
  const Name second = attach("a", "green");
  settle();
  for (const auto& [pods, reason] : {std::pair("10.10.1.0/24"_net, "InForce"),
                                     {"10.10.0.128/25"_net, "VpcsOverlap"},
                                     {"10.8.0.0/13"_net, "VpcsOverlap"}}) {
    const std::vector<api::VpcPrefix> prefixes{{"pods", pods}};
    edit(world.vpcs, {"acme", "green"}, [&](auto& spec) { spec.vpc_prefixes = prefixes; });
    settle();
    EXPECT_EQ(status(second).ready.reason, reason) << pods.text();
  }
}

TEST(GrantPace, WaitsForAQuietPeriodButNotForEver) {
  GrantPace pace;
  const auto after_a_change = [&](Duration changed, Duration now) {
    pace.note_change_of_config(Instant() + changed);
    return pace.admit({"a"}, Instant() + now);
  };
  EXPECT_THAT(after_a_change(0ms, 99ms), IsEmpty());
  EXPECT_TRUE(pace.awaits_quiet_period());
  EXPECT_THAT(after_a_change(0ms, 100ms), ElementsAre("a"));
  EXPECT_FALSE(pace.awaits_quiet_period());
  for (Duration now = 1min; now < 70s; now += 50ms)
    ASSERT_THAT(after_a_change(now, now), IsEmpty());
  EXPECT_THAT(after_a_change(70s, 70s), ElementsAre("a"));
  EXPECT_THAT(pace.admit({}, Instant() + 70s), IsEmpty());
  EXPECT_FALSE(pace.awaits_quiet_period());
}

TEST(GrantPace, GivesEachItsTurnThoughNoGrantSucceeds) {
  std::set<std::string> waiting;
  for (int nth = 0; nth < 50; ++nth) waiting.insert(std::to_string(nth));
  GrantPace pace;
  std::set<std::string> tried;
  for (const size_t expected : {32U, 50U}) {
    for (const std::string& dpu : pace.admit(waiting, Instant())) tried.insert(dpu);
    EXPECT_EQ(tried.size(), expected);
  }
}

TEST(NewcomerPace, HoldsBackOnlyTheNewcomersOfALargeVpcAndOnlyForAWhile) {
  Objects<api::Membership> stored;
  NewcomerPace pace;
  const auto told = [&](uint8_t first, uint8_t last, Duration time) {
    MembershipPlan plan{{"vpc-1-0", {.vpc = {"acme", "train"}}}};
    api::Membership::Spec& spec = plan.begin()->second;
    for (uint8_t host = first; host <= last; ++host) spec.members.push_back({{{100, 64, 0, host}}});
    pace.hold_back(plan, stored, Instant() + time);
    stored.put({.meta = {.id = {.name = "vpc-1-0"}}, .spec = spec});
    return spec.members.size();
  };
  EXPECT_EQ(told(1, 10, 0ms), 10);
  EXPECT_EQ(told(1, 11, 0ms), 11);
  EXPECT_EQ(told(1, 200, 0ms), 200);
  EXPECT_EQ(told(1, 201, 100ms), 200);
  EXPECT_EQ(told(1, 202, 399ms), 200);
  EXPECT_EQ(told(1, 202, 400ms), 202);
  EXPECT_EQ(told(2, 205, 401ms), 204);  // One has left.
}

}  // namespace
}  // namespace nimbus::controller
