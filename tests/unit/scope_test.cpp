// A pass that plans only the tenants with changes must store what a full pass would.
#include <random>

#include "connected.h"
#include "controller/model/tenant_index.h"
#include "controller/networks/triggers.h"

namespace nimbus::controller {
namespace {

struct Scoped : Connected {
  const std::vector<std::string> tenants{"acme", "globex", "initech"};
  World last_planned;
  TenantIndex index;
  World indexed;

  void SetUp() override {
    Connected::SetUp();
    for (const Name& id : {a, b}) world.attachments.erase(id);  // They have the whole NAT pool.
    settle();
    edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
      spec.vnis = {100, 104};
      spec.internet->nat_ports = 16'128;  // Four blocks, for six Machines.
      spec.internet->quarantine = 0s;
    });
    for (const char* name : {"d", "e", "f"}) add_machine(name);
    for (const char* name : {"c", "d"}) give(name, "globex");
    for (const char* name : {"e", "f"}) give(name, "initech");
    for (const std::string& tenant : tenants)
      for (const char* quota : {quota::public_ips, quota::nat_blocks})
        raise_quota(tenant, quota, 9);
    add_vpc("blue", {primary({"10.10.0.0/24"_net})}, "globex");
    for (const char* name : {"a", "b"}) attach(name);
    attach("c", "blue", "globex");
    settle();
    last_planned = world;
  }

  void give(const std::string& machine, const std::string& tenant) {
    edit(world.machines, {.name = machine},
         [&](api::Machine::Spec& spec) { spec.tenant = tenant; });
  }

  Scope scope_of(const Tenants& some) {
    index.update(indexed, world);
    indexed = world;
    return index.scope_of(some);
  }

  // Those that the loop would plan within a second.
  Tenants tenants_due() {
    Tenants due = tenants_concerned(last_planned, world);
    for (const auto& [tenant, dpus] : confirmations(last_planned, world)) due.insert(tenant);
    for (World own = world; const std::string& tenant : tenants) {
      own.scope = scope_of({tenant});
      if (is_waiting(own)) due.insert(tenant);
    }
    return due;
  }

  void scoped_pass() {
    const Tenants due = tenants_due();
    world.scope = scope_of(due);
    last_planned = world;
    pass();
    world.scope = scope_of(due);
  }

  std::vector<std::string> tenants_in_scope() {
    std::vector<std::string> found = tenants;
    const Tenants due = tenants_due();
    std::erase_if(found, [&](const std::string& tenant) { return !due.contains(tenant); });
    return found;
  }

  // It reports only when it has news, as an operator does.
  void report(const std::string& name) {
    const api::Dpu* dpu = world.dpus.find(name);
    if (dpu != nullptr && (!dpu->has_applied(dpu->meta.generation) ||
                           dpu->status.nat_holders != nat_digests_of(*dpu)))
      acknowledge(name);
  }
};

TEST_F(Scoped, AChangeConcernsOnlyItsOwnTenant) {
  EXPECT_THAT(tenants_in_scope(), testing::IsEmpty());
  add_vpc("red", {primary({"10.20.0.0/24"_net})}, "initech");
  EXPECT_THAT(tenants_in_scope(), testing::ElementsAre("initech"));
  scoped_pass();
  EXPECT_THAT(plan.specs, testing::ElementsAre(testing::Key("e"), testing::Key("f")));
  EXPECT_TRUE(world.vpcs.find(Name{"initech", "red"})->status.ready.ok);
}

TEST_F(Scoped, AMachineThatChangesHandsConcernsBothTenants) {
  give("a", "initech");
  EXPECT_THAT(tenants_in_scope(), testing::ElementsAre("acme", "initech"));
}

TEST_F(Scoped, AZoneConcernsEveryTenant) {
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) { spec.internet->quarantine = 1s; });
  EXPECT_THAT(tenants_due(), testing::ElementsAre(the_platform, "acme", "globex", "initech"));
}

TEST_F(Scoped, ConfirmingANewcomerOnANatAddressConcernsOnlyTheNewcomer) {
  attach("d", "blue", "globex");
  scoped_pass();
  ASSERT_TRUE(world.dpus.find("d")->spec.bindings.at(0).pending_nat);
  last_planned = world;
  report("a");
  EXPECT_THAT(tenants_in_scope(), testing::ElementsAre("globex"));
}

TEST_F(Scoped, ATenantWithAnUnhealthyNodeIsPlannedThoughNothingChanges) {
  api::Machine machine = *world.machines.find("a");
  machine.status.holder = {"acme", "", "training"};
  machine.status.checks[api::Check::cluster].ok = false;
  world.machines.put(machine);
  last_planned = world;
  EXPECT_THAT(tenants_in_scope(), testing::ElementsAre("acme"));
}

TEST_F(Scoped, ARuleSetThatIsDeletedConcernsThoseThatUseIt) {
  apply_policy("web", "ingress: []");
  settle();
  last_planned = world;
  world.rule_sets.erase({.name = interface_of("a").policies.at(0)});
  EXPECT_THAT(tenants_in_scope(), testing::ElementsAre("acme"));
}

TEST_F(Scoped, ATenantThatWasRefusedAnAddressIsPlannedWithALaterOne) {
  for (int n = 0; n < 4; ++n) add_public_ip(fmt::format("ip-{}", n), {});
  settle();
  ASSERT_EQ(ip_status({"acme", "ip-3"}).ready.reason, "PoolExhausted");
  world.scope = scope_of({"globex"});
  EXPECT_THAT(with_rivals(world), testing::ElementsAre("globex"));
  world.public_ips.put({meta({"globex", "late"})});
  EXPECT_THAT(with_rivals(world), testing::ElementsAre("acme", "globex"));
}

struct ScopedHistory : Scoped, testing::WithParamInterface<unsigned> {
  std::mt19937 random{GetParam()};

  std::string any_machine() { return std::string(1, static_cast<char>('a' + random() % 6)); }

  // Makes it, or deletes it if it is there.
  template <class T, class Make>
  void toggle(Objects<T>& all, const Name& id, Make make) {
    if (all.find(id) != nullptr)
      all.erase(id);
    else
      all.put(make());
  }

  void toggle_policy(const Name& id, const std::string& vpc) {
    toggle(world.policies, id, [&] {
      const Json rule{{"action", "Allow"}, {"protocol", "TCP"}, {"ports", {1 + random() % 3}}};
      return api::FirewallPolicy::read(Field::owning(
          {{"metadata",
            {{"name", id.name}, {"namespace", id.namespace_name}, {"resourceVersion", "1"}}},
           {"spec", {{"vpc", vpc}, {"ingress", Json::array({rule})}}}}));
    });
  }

  void change_something() {
    const std::string machine = any_machine();
    const std::string tenant = world.machines.find(machine)->spec.tenant;
    const bool is_blue = random() % 2 == 0;
    const Name vpc{tenant, is_blue ? "blue" : "red"};
    const Name attachment{tenant, machine + "-" + vpc.name};
    const size_t action = random() % 10;
    if (action < 4) {
      toggle(world.attachments, attachment,
             [&] { return api::VpcAttachment{meta(attachment), {vpc.name, machine}}; });
    } else if (action < 6 && (world.vpcs.find(vpc) == nullptr || random() % 3 == 0)) {
      toggle(world.vpcs, vpc, [&] {
        const Prefix v6 = random() % 2 == 0 ? "2001:db8::/56"_net : "2001:db8:1::/56"_net;
        return api::Vpc{
            meta(vpc),
            {.zone = "Z",
             .host_prefixes = {primary({is_blue ? "10.10.0.0/24"_net : "10.20.0.0/24"_net, v6})}}};
      });
    } else if (action < 8) {
      toggle(world.public_ips, attachment,
             [&] { return api::PublicIp{meta(attachment), {attachment.name}}; });
    } else if (action == 8) {
      toggle_policy(vpc, vpc.name);
    } else {
      give(machine, tenants.at(random() % 3));
    }
  }

  void expect_statuses_as_in(const World& full, const Refusals& full_refusals) const {
    const auto attachments = plan_attachment_statuses(full, full_refusals);
    for (const auto& [id, status] : plan_attachment_statuses(world, refusals))
      EXPECT_TRUE(status == attachments.at(id)) << id.text();
    const auto policies = plan_policy_statuses(full);
    for (const auto& [id, status] : plan_policy_statuses(world))
      EXPECT_TRUE(status == policies.at(id)) << id.text();
  }

  void expect_memberships_as_in(const World& full) const {
    MembershipPlan expected = plan_memberships(full);
    std::erase_if(expected, [&](const auto& item) {
      return !is_of_a_zone(item.second) && !world.is_in_scope(item.second.vpc);
    });
    EXPECT_TRUE(plan_memberships(world) == expected);
  }

  template <class T, class Part>
  static void expect_same(const Objects<T>& all, const Objects<T>& expected, Part T::* part) {
    EXPECT_EQ(all.size(), expected.size());
    for (const T& object : all)
      EXPECT_TRUE(object.*part == expected.find(object.meta.id)->*part)
          << T::kind.name << " " << object.meta.id.text();
  }
};

TEST_P(ScopedHistory, EveryPassStoresWhatAFullOneWould) {
  size_t dpus_left_out = 0;
  for (int step = 0; step < 250 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    if (random() % 3 == 0) change_something();
    for (int reports = 0; reports < 3; ++reports) report(any_machine());

    const World before = world;
    world.scope = {};
    pass();
    const World full = std::exchange(world, before);
    const Refusals full_refusals = refusals;
    scoped_pass();

    dpus_left_out += world.dpus.size() - plan.specs.size();
    expect_same(world.dpus, full.dpus, &api::Dpu::spec);
    expect_same(world.vpcs, full.vpcs, &api::Vpc::status);
    expect_same(world.public_ips, full.public_ips, &api::PublicIp::status);
    expect_same(world.address_records, full.address_records, &api::AddressRecord::spec);
    expect_statuses_as_in(full, full_refusals);
    expect_memberships_as_in(full);
  }
  EXPECT_GT(dpus_left_out, 400U);  // The edge alone would make up to 250.
}

INSTANTIATE_TEST_SUITE_P(Seeds, ScopedHistory, testing::Range(1U, 7U));

}  // namespace
}  // namespace nimbus::controller
