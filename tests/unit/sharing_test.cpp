// What tenants share of a Zone: its public addresses, its NAT addresses and its VNIs.
#include "connected.h"
#include "controller/machines/recovery.h"
#include "controller/runtime/event_budget.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

struct Sharing : Connected {
  void SetUp() override {
    Connected::SetUp();
    world.quotas = {};
    edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
      spec.vnis = {100, 199};
      spec.internet->public_pool = {"203.0.113.8/29"_net};
      spec.internet->nat_pool = {"203.0.113.128/31"_net};
      spec.internet->nat_ports = 8064;
      spec.internet->ipv6_pool = {"2001:db8::/46"_net};
    });
    world.attachments = {};
    settle();
    world.address_records = {};
    for (const char* tenant : {"acme", "globex"}) world.namespaces.put({meta({.name = tenant})});
    edit(world.machines, {.name = "c"}, [](api::Machine::Spec& spec) { spec.tenant = "globex"; });
    add_vpc("green", {primary({"10.10.0.0/24"_net})}, "globex");
    a = attach("a");
    settle();
  }

  // The last byte of its address; or why it has none.
  std::string take(const std::string& tenant, const std::string& name) {
    world.public_ips.put({meta({tenant, name})});
    pass();
    const api::PublicIp::Status& status = ip_status({tenant, name});
    return status.address ? std::to_string(status.address->bytes[3]) : status.ready.reason;
  }

  void give_up(const std::string& tenant, const std::string& name) {
    pass();
    world.public_ips.erase({tenant, name});
    now += 1s;
    pass();
  }

  std::string claim(const std::string& tenant, const std::string& name, const Prefix& prefix) {
    add_vpc(name, {primary({prefix})}, tenant);
    settle();
    return world.vpcs.find(Name{tenant, name})->status.ready.reason;
  }
};

TEST_F(Sharing, T5ATenantHasAQuarterOfEachPoolUntilAnAdminRaisesThat) {
  world.namespaces.put({meta({.name = api::heartbeat_namespace})});
  kube::ResourceQuota first = Quotas(world).changes().at(0);
  world.quotas.put(first);
  EXPECT_THAT(Quotas(world).changes(), IsEmpty()) << "Kubernetes would refuse the tenant's VPCs";
  first.used = first.hard;
  world.quotas.put(first);

  const kube::ResourceQuota::Amounts expected{
      {quota::vpcs, 25},           {quota::attachments, 288},       {quota::policies, 200},
      {quota::traces, 64},         {quota::public_ips, 2},          {quota::nat_blocks, 4},
      {quota::ipv6_prefixes, 256}, {quota::machines_under_test, 1}, {quota::peerings, 256},
      {quota::orders, 1024},       {quota::power_requests, 256},    {quota::console_sessions, 64}};
  EXPECT_EQ(Quotas(world).changes().front().hard, expected);
  EXPECT_THAT(
      (std::array{take("acme", "1"), take("acme", "2"), take("acme", "3"), take("globex", "1")}),
      ElementsAre("8", "9", "QuotaExceeded", "10"));

  for (const kube::ResourceQuota& one : Quotas(world).changes()) world.quotas.put(one);
  EXPECT_THAT(Quotas(world).changes(), IsEmpty());
  raise_quota("acme", quota::public_ips, 3);
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) { spec.vnis.last = 139; });
  EXPECT_EQ(take("acme", "3"), "11");
  EXPECT_EQ(Quotas(world).changes().front().hard.at(quota::public_ips), 3);
  EXPECT_EQ(Quotas(world).changes().front().hard.at(quota::vpcs), 10);
}

TEST_F(Sharing, T5ATenantCannotPutAPoolToRest) {
  std::set<std::string> used;
  for (int round = 0; round < 20; ++round) {
    used.insert(take("acme", "again"));
    give_up("acme", "again");
  }
  EXPECT_THAT(used, ElementsAre("8", "9"));
}

TEST_F(Sharing, T5OnlyAMachinesFirstNatBlockIsOutsideTheQuota) {
  raise_quota("acme", quota::nat_blocks, 1);
  add_vpc("second", {primary({"10.20.0.0/24"_net})});
  const std::array attachments{attach("a", "second"), attach("b"), attach("b", "second")};
  settle();
  EXPECT_TRUE(status(attachments[0]).nat && status(attachments[1]).nat);
  EXPECT_EQ(status(attachments[2]).ready.reason, "NatPoolExhausted");
}

TEST_F(Sharing, S11AnAddressRestsAndTheLongestFreeIsUsed) {
  raise_quota("acme", quota::public_ips, 8);
  for (int n = 8; n < 15; ++n) ASSERT_EQ(take("acme", std::to_string(n)), std::to_string(n));
  for (const char* name : {"12", "9"}) give_up("acme", name);
  EXPECT_EQ(take("globex", "1"), "15");
  now += 59min;
  EXPECT_EQ(take("globex", "2"), "PoolExhausted");
  now += 1min;
  EXPECT_EQ(take("globex", "2"), "12");
  pass();

  const auto& grants = world.address_records.find("z-203.0.113.12")->spec.grants;
  ASSERT_EQ(grants.size(), 2);
  EXPECT_EQ(std::tie(grants[0].tenant, grants[0].holder),
            std::tuple(world.tenant("acme"), "PublicIP 12"));
  EXPECT_EQ(grants[0].until, grants[0].from + 1s);
  EXPECT_EQ(grants[1].tenant.name, "globex");
  EXPECT_FALSE(grants[1].until);
}

TEST_F(Sharing, S11ANamespaceOfTheSameNameIsAnotherTenant) {
  edit(world.zones, {.name = "z"},
       [](api::Zone::Spec& spec) { spec.internet->public_pool = {"203.0.113.8/32"_net}; });
  ASSERT_EQ(take("acme", "1"), "8");
  give_up("acme", "1");
  ASSERT_EQ(take("acme", "1"), "8");
  give_up("acme", "1");
  world.namespaces.put({meta({.name = "acme"})});
  EXPECT_EQ(take("acme", "1"), "PoolExhausted");
}

TEST_F(Sharing, S11ANatBlockAndAnIpv6PrefixRestToo) {
  const config::NatBlock block = *status(a).nat;
  ASSERT_EQ(claim("acme", "six", "2001:db8:1::/56"_net), "InForce");
  world.attachments.erase(a);
  world.vpcs.erase({"acme", "six"});
  settle();
  const Name theirs = attach("c", "green", "globex");
  EXPECT_EQ(claim("globex", "six", "2001:db8:1::/64"_net), "PublicPrefixTaken");
  EXPECT_FALSE(status(theirs).nat->overlaps(block));
  now += 1h;
  EXPECT_EQ(claim("globex", "six", "2001:db8:1::/64"_net), "InForce");
  EXPECT_EQ(claim("globex", "more", "2001:db8:2::/48"_net), "QuotaExceeded");
}

TEST_F(Sharing, WhatWasGivenOutSinceABackupRestsAfterARestore) {
  const World backup = world;
  add_vpc("six", {primary({"10.60.0.0/24"_net, "2001:db8:1::/56"_net})}, "globex");
  world.public_ips.put({meta({"globex", "lost"}), {attach("c", "six", "globex").name}});
  settle();
  const config::Interface lost = interface_of("c");
  const config::NatBlock kept = *interface_of("a").nat;
  ASSERT_EQ(lost.public_address, "203.0.113.8"_ip4);

  world = backup;
  const auto report = [&](const char* name, const char* vpc,
                          std::vector<api::PublicAddress> addresses) {
    api::Dpu dpu = *world.dpus.find(name);
    dpu.status.ahead = true;
    dpu.status.port_vpcs["eth0"] = vpc;
    dpu.status.public_addresses = std::move(addresses);
    world.dpus.put(dpu);
  };
  report("a", "acme/blue", {{"eth0", Prefix::host(kept.address), kept.ports}});
  report("c", "globex/six",
         {{"eth0", Prefix::host(*lost.public_address)},
          {"eth0", Prefix::host(lost.nat->address), lost.nat->ports},
          {"eth0", lost.public_prefixes.at(0)},
          {"eth0", "192.0.2.1/32"_net}});
  const api::Recovery recovery{{.uid = "call"}, {.proceed = true}};
  for (api::Dpu dpu : Objects<api::Dpu>(world.dpus)) {
    dpu.status.roll_call = dpu.recovery = recovery.meta.uid;
    world.dpus.put(dpu);
  }
  const RecoveryPlan first = plan_recovery(recovery, world, now);
  EXPECT_FALSE(first.is_reverting) << "the DPUs would forget what is not yet recorded";
  ASSERT_THAT(first.records,
              ElementsAre(Key("z-2001-db8-1--48"), Key("z-203.0.113.128"), Key("z-203.0.113.8")));
  EXPECT_EQ(first.records.at("z-203.0.113.128").grants.size(), 2) << "acme's is there already";
  for (const auto& [name, spec] : first.records)
    world.address_records.put({{.id = {.name = name}}, spec});
  EXPECT_TRUE(plan_recovery(recovery, world, now).is_reverting);

  now += 1h;  // However long the recovery takes.
  for (const char* dpu : {"a", "b", "c", "edge"}) acknowledge(dpu);
  b = attach("b");
  EXPECT_EQ(take("acme", "1"), "9");
  EXPECT_EQ(claim("acme", "six", "2001:db8:1::/56"_net), "PublicPrefixTaken");
  EXPECT_FALSE(status(b).nat->overlaps(*lost.nat));
  now += 1h;
  EXPECT_EQ(claim("acme", "six", "2001:db8:1::/56"_net), "InForce");
}

TEST_F(Sharing, RequestsInOnePassGetWhatTheyWouldOneByOne) {
  for (const char* tenant : {"acme", "globex"}) raise_quota(tenant, quota::public_ips, 8);
  for (int n = 8; n < 14; ++n) take("acme", std::to_string(n));
  for (const char* name : {"12", "9"}) give_up("acme", name);
  now += 1h;
  give_up("acme", "10");
  for (const char* name : {"1", "2", "3", "4", "5"}) world.public_ips.put({meta({"globex", name})});
  EXPECT_EQ(take("acme", "again"), "10") << "it rests, but not for its last holder";
  std::vector<int> given;
  for (const char* name : {"1", "2", "3", "4", "5"})
    given.push_back(ip_status({"globex", name}).address.value_or(Ip4()).bytes[3]);
  EXPECT_THAT(given, ElementsAre(14, 15, 12, 9, 0));
}

TEST(EventBudget, ATenantsChurnIsBoundedAndLeavesOthersTheirEvents) {
  EventBudget budget;
  const auto written = [&](const std::string& namespace_name, Duration at) {
    int count = 0;
    for (int n = 0; n < 2 * EventBudget::burst; ++n)
      count += budget.take({namespace_name, std::to_string(n)}, Instant() + at) ? 1 : 0;
    return count;
  };
  EXPECT_EQ(written("acme", 0s), EventBudget::burst);
  EXPECT_EQ(written("acme", 0s), 0);
  EXPECT_EQ(written("globex", 0s), EventBudget::burst);
  EXPECT_EQ(written("", 0s), 2 * EventBudget::burst) << "each Machine has its own";
  EXPECT_EQ(written("acme", 10s), 10);
  EXPECT_EQ(written("acme", 24h), EventBudget::burst);
}

TEST_F(Sharing, T7ANewcomerKeepsAwayFromAnAddressWhoseHolderCannotLearnOfIt) {
  now += 1min;
  const Name theirs = attach("c", "green", "globex");
  settle("a");
  EXPECT_TRUE(status(theirs).ready.ok);
  EXPECT_NE(status(theirs).nat->address, status(a).nat->address);
}

TEST_F(Sharing, T7ABlockIsNotUsedUntilTheOtherHoldersHaveConfirmedIt) {
  const Name theirs = attach("c", "green", "globex");
  settle("a");
  EXPECT_EQ(status(theirs).ready.reason, "Applying");
  EXPECT_FALSE(interface_of("c").nat);
  const World before = world;
  settle();
  EXPECT_EQ(status(theirs).nat->address, status(a).nat->address);

  world = before;
  now += 31s;
  settle("a");
  EXPECT_NE(status(theirs).nat->address, status(a).nat->address) << "it has waited long enough";
}

TEST_F(Sharing, ATenantsTracesLeaveRoomOnTheEdgeForOthers) {
  api::Dpu dpu = *world.dpus.find("a");
  for (int n = 0; n < 20; ++n) {
    const api::Trace trace{meta({"acme", std::to_string(n)}),
                           {.attachment = a.name, .to = "198.51.100.1"_ip}};
    world.traces.put(trace);
    dpu.status.answers[trace.meta.uid + "-0"] =
        serialise({{"next", {{"vtep", "100.65.0.1"}, {"frame", "00"}}}});
  }
  world.dpus.put(dpu);
  EXPECT_EQ(plan_traces(world, now).probes["edge"].size(), 4);
}

}  // namespace
}  // namespace nimbus::controller
