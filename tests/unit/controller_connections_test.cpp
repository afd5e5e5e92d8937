// The planners of peerings, direct connects, VLANs, address sets and limits.
#include "connected.h"
#include "controller/networks/direct_connects.h"
#include "controller/networks/peerings.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::SizeIs;
using Mode = config::EncryptionMode;

// Machine c is globex's, in its VPC storage.
struct Joined : Connected {
  const Name blue{"acme", "blue"};
  const Name storage{"globex", "storage"};

  void SetUp() override {
    Connected::SetUp();
    edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) { spec.vnis = {100, 200}; });
    edit(world.machines, {.name = "c"}, [](api::Machine::Spec& spec) { spec.tenant = "globex"; });
    add_vpc("storage", {primary({"10.70.0.0/24"_net})}, "globex");
    attach("c", "storage", "globex");
    settle();
  }

  const config::Vpc& told(const std::string& dpu) const {
    return world.dpus.find(dpu)->spec.bindings.at(0).vpc;
  }
  Name add_half(const Name& own, const Name& other, std::vector<Prefix> exports = {}) {
    Name id{own.namespace_name, fmt::format("half-{}", objects)};
    world.peerings.put({meta(id), {own.name, other, std::move(exports)}});
    settle();
    return id;
  }
  const Ready& readiness(const Name& half) const { return world.peerings.find(half)->status.ready; }

  template <class T>
  static void begin_deleting(Objects<T>& all, const Name& id) {
    T object = *all.find(id);
    object.meta.deleting = true;
    all.put(object);
  }
  void make_old(const std::string& name) {
    api::Dpu dpu = *world.dpus.find(name);
    dpu.status.config_level = 1;
    world.dpus.put(dpu);
  }
};

TEST_F(Joined, AHalfAloneChangesNoDpuAndLearnsNothingOfTheOtherTenant) {
  const int64_t before = generation("a") + generation("c");
  const Name real = add_half(blue, storage);
  const Name guess = add_half(blue, {"globex", "absent"});
  EXPECT_EQ(readiness(real).reason, "AwaitingPeer");
  EXPECT_EQ(readiness(guess).reason, "AwaitingPeer");
  EXPECT_THAT(world.peerings.find(real)->status.imported, IsEmpty());
  EXPECT_EQ(generation("a") + generation("c"), before);
}

TEST_F(Joined, TwoHalvesJoinWhatEachExportsAndAreReadyOnceAllDpusConfirm) {
  const Name ours = add_half(blue, storage, {"10.10.0.0/25"_net});
  world.peerings.put({meta({"globex", "theirs"}), {"storage", blue}});
  settle("c");
  EXPECT_EQ(readiness(ours).message, "waiting for the DPU of a Machine of the peer");
  settle();
  EXPECT_EQ(readiness(ours).reason, "InForce");
  const config::Peer& peer = told("c").peers.at(0);
  EXPECT_EQ(peer.vni, told("a").vni);
  EXPECT_EQ(peer.domain, "blue.acme.internal");
  EXPECT_THAT(peer.imports, ElementsAre("10.10.0.0/25"_net));
  EXPECT_THAT(peer.exports, ElementsAre("10.70.0.0/24"_net));
}

TEST_F(Joined, AnOverlapIsRefusedWithThePrefixesNamed) {
  add_vpc("twin", {primary({"10.10.0.0/16"_net})}, "globex");
  const Name ours = add_half(blue, {"globex", "twin"});
  add_half({"globex", "twin"}, blue);
  EXPECT_EQ(readiness(ours).reason, "PrefixOverlap");
  EXPECT_THAT(readiness(ours).message, HasSubstr("10.10.0.0/16 overlaps 10.10.0.0/24 of this VPC"));
  EXPECT_THAT(told("a").peers, IsEmpty());
}

TEST_F(Joined, OnePeerCannotTakeTheAddressesOfAnotherNorLearnWhoseTheyAre) {
  const Name early{"initech", "early"};
  add_vpc(early.name, {primary({"10.30.0.0/24"_net})}, early.namespace_name);
  add_half(storage, early);
  const Name intruder = add_half(early, storage);
  const Name ours = add_half(storage, blue);
  add_half(blue, storage);
  ASSERT_THAT(told("c").peers, SizeIs(2));

  edit(world.vpcs, early,
       [](api::Vpc::Spec& spec) { spec.vpc_prefixes = {{"pods", "10.10.0.0/25"_net}}; });
  settle();
  EXPECT_TRUE(readiness(ours).ok);
  EXPECT_EQ(readiness(intruder).reason, "PrefixOverlap");
  EXPECT_THAT(readiness(intruder).message, Not(HasSubstr("blue")));
  EXPECT_THAT(told("c").peer(*world.vpcs.find(early)->status.vni)->imports,
              ElementsAre("10.30.0.0/24"_net));
}

TEST_F(Joined, ADeletedHalfStaysUntilTheDpusOfBothSidesConfirm) {
  const Name ours = add_half(blue, storage);
  add_half(storage, blue);
  begin_deleting(world.peerings, ours);
  settle("c");
  EXPECT_THAT(told("c").peers, IsEmpty());
  EXPECT_TRUE(is_still_enforced(*world.peerings.find(ours), world));
  settle();
  EXPECT_FALSE(is_still_enforced(*world.peerings.find(ours), world));
}

TEST_F(Joined, EncryptionIsKeptIfEitherRequiresIt) {
  add_vpc("secret", {primary({"10.80.0.0/24"_net})}, "globex");
  edit(world.vpcs, {"globex", "secret"}, [](auto& spec) { spec.encryption = Mode::required; });
  add_half(blue, {"globex", "secret"});
  add_half({"globex", "secret"}, blue);
  EXPECT_EQ(told("a").encryption.mode, Mode::none);
  EXPECT_EQ(told("a").peers.at(0).encryption, Mode::required);
  EXPECT_EQ(told("a").peers.at(0).mtu, 1452U);
}

TEST_F(Joined, ANewTenantWithAnOldNameInheritsNoPeering) {
  const Name ours = add_half(blue, storage);
  world.namespaces.put({meta({.name = "globex"})});
  add_half(storage, blue);
  EXPECT_EQ(readiness(ours).reason, "PeerReplaced");
  EXPECT_THAT(told("c").peers, IsEmpty());
}

TEST_F(Joined, ADpuOfTheLastReleaseIsToldNothingNew) {
  const Name ours = add_half(blue, storage);
  add_half(storage, blue);
  make_old("a");
  pass();
  pass();
  EXPECT_EQ(readiness(ours).reason, "DpuTooOld");
  EXPECT_THAT(told("a").peers, IsEmpty());
  EXPECT_THAT(told("a").domains, IsEmpty());
  for (const auto& [name, shard] : plan_memberships(world))
    for (const config::Member& member : shard.members)
      EXPECT_TRUE(member.name.empty() || shard.vpc == storage) << name;
}

TEST_F(Joined, ARuleSelectsTheTenantsAttachmentsByLabelAndFollowsThem) {
  const auto selected = [&] {
    const std::string set = world.dpus.find("a")->spec.bindings.at(0).address_sets.at(0);
    std::vector<Prefix> prefixes;
    const std::string shard = api::Membership::name_of(api::Membership::address_set_group(set), 0);
    const auto memberships = plan_memberships(world);
    for (const config::Member& member : memberships.at(shard).members)
      prefixes.push_back(member.prefixes.at(0));
    return prefixes;
  };
  add_half(blue, storage);
  add_half(storage, blue);
  apply_policy("web", "ingress: [{action: Allow, fromAttachments: {matchLabels: {app: web}}}]");
  settle();
  EXPECT_THAT(selected(), IsEmpty());

  const int64_t before = generation("a");
  for (const Name& id : {b, world.dpus.find("c")->spec.bindings.at(0).attachment}) {
    api::VpcAttachment labelled = *world.attachments.find(id);
    labelled.meta.labels = {{"app", "web"}};
    world.attachments.put(labelled);
  }
  settle();
  EXPECT_THAT(selected(), ElementsAre(interface_of("b").prefixes().at(0)));
  EXPECT_EQ(generation("a"), before);
}

TEST_F(Joined, VpcsBeyondThePortsGoOnVlansAndNoneMoves) {
  std::vector<Name> added;
  for (uint8_t nth = 0; nth < 24; ++nth) {
    const std::string name = fmt::format("more-{}", nth);
    add_vpc(name, {primary({Prefix(Ip4{{172, 16, nth, 0}}, 24)})});
    added.push_back(attach("a", name));
  }
  settle();
  const auto link_of = [&](const Name& id) {
    return fmt::format("{}.{}", status(id).interface, status(id).vlan);
  };
  EXPECT_EQ(link_of(a), "eth0.0");
  EXPECT_EQ(link_of(added[0]), "eth1.0");
  EXPECT_EQ(link_of(added[22]), "eth0.122");
  EXPECT_EQ(status(added[23]).ready.reason, "NoFreeInterface");
  EXPECT_THAT(status(added[23]).ready.message, HasSubstr("spec.machine: every interface of"));

  world.attachments.erase(added[23]);
  world.attachments.erase(added[0]);
  settle();
  EXPECT_EQ(link_of(added[1]), "eth0.101");
}

TEST_F(Joined, TheZonesLimitTowardsTheInternetHoldsUnlessATenantHasItsOwn) {
  edit(world.zones, {.name = "z"}, [](auto& spec) { spec.internet->default_bandwidth = {50, 10}; });
  raise_quota("globex", quota::internet_mbps, 700);
  settle();
  EXPECT_EQ(interface_of("a").internet_bandwidth, (config::Bandwidth{50, 10}));
  EXPECT_EQ(interface_of("c").internet_bandwidth, (config::Bandwidth{700, 700}));
}

struct DirectConnects : Joined {
  Name add_link(const Name& vpc, const std::function<void(api::DirectConnect::Spec&)>& change) {
    api::DirectConnect link{meta({vpc.namespace_name, fmt::format("link-{}", objects)}),
                            {.vpc = vpc.name,
                             .edge = "edge",
                             .port = "dc0",
                             .mac = "02:00:00:00:fe:00"_mac,
                             .addresses = {{"172.31.0.1"_ip, "172.31.0.0/31"_net, "172.31.0.0"_ip}},
                             .router_asn = 64512,
                             .import_prefixes = {"192.168.0.0/16"_net}}};
    change(link.spec);
    world.direct_connects.put(link);
    settle();
    return link.meta.id;
  }
  Ready state_of(const Name& link) const {
    return plan_direct_connect_statuses(world).at(link).ready;
  }
  const std::vector<api::Binding>& links() const {
    return world.dpus.find("edge")->spec.direct_connects;
  }
};

TEST_F(DirectConnects, TheEdgeJoinsThatVpcAloneAndLeavesBeforeItIsDeleted) {
  const Name link = add_link(blue, [](auto&) {});
  EXPECT_EQ(state_of(link).reason, "SessionDown");
  EXPECT_EQ(links().at(0).vpc.vni, told("a").vni);
  EXPECT_THAT(told("a").connected, ElementsAre("172.31.0.0/31"_net, "192.168.0.0/16"_net));
  EXPECT_THAT(told("c").connected, IsEmpty());

  begin_deleting(world.direct_connects, link);
  settle("edge");
  EXPECT_TRUE(is_on_an_edge(*world.direct_connects.find(link), world));
  EXPECT_THAT(told("a").connected, IsEmpty());
  settle();
  EXPECT_FALSE(is_on_an_edge(*world.direct_connects.find(link), world));
}

TEST_F(DirectConnects, AMistakeInOneIsNamedAndLeavesTheEdgesOthersAlone) {
  add_link(blue, [](auto&) {});
  const auto reason_for = [&](const std::function<void(api::DirectConnect::Spec&)>& change) {
    return state_of(add_link(storage, change)).reason;
  };
  EXPECT_EQ(reason_for([](auto&) {}), "LinkInUse");
  world.direct_connects.erase({"globex", fmt::format("link-{}", objects - 1)});
  EXPECT_EQ(reason_for([](auto& spec) { spec.port = "wan"; }), "LinkInUse");
  EXPECT_THAT(links(), SizeIs(1));
  EXPECT_EQ(reason_for([](auto& spec) { spec.edge = "a"; }), "EdgeNotFound");
  EXPECT_EQ(reason_for([](auto& spec) { spec.import_prefixes = {"10.0.0.0/8"_net}; }),
            "PrefixOverlap");
  EXPECT_THAT(links(), SizeIs(1));
}

TEST_F(DirectConnects, TwoTenantsShareAPortByVlanWithTheSameAddresses) {
  add_link(blue, [](auto& spec) { spec.vlan = 10; });
  add_link(storage, [](auto& spec) { spec.vlan = 20; });
  EXPECT_THAT(links(), SizeIs(2));
}

}  // namespace
}  // namespace nimbus::controller
