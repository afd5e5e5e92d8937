// The planner of Fabrics, over a subnet that is only a value. Its Machines have no BMCs.
#include "cloud.h"
#include "controller/fabrics/fabrics.h"
#include "controller/machines/status.h"
#include "infiniband/tables.h"

namespace nimbus::controller {
namespace {

using api::Guid, api::PKey;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Fabrics : Cloud {
  Readings readings;
  api::Subnet& subnet = readings.last;
  Observed observed;
  std::set<Guid> stuck;  // Ports whose tables the manager fails to write.
  int changes = 0;

  // Each of a, b and c has a port on the leaves 1 and 2, which are under the spine 100.
  void SetUp() override {
    Cloud::SetUp();
    edit(world.vpcs, {"acme", "blue"}, [](auto& spec) { spec.infiniband = true; });
    world.fabrics.put({meta({.name = "ib"}), {.manager = api::Fabric::Manager()}});
    subnet.is_settled = true;
    for (const uint64_t leaf : {1U, 2U}) add_leaf(leaf, 100);
    for (const char* name : {"a", "b", "c"}) plug_in(name, {1, 2});
    converge();
  }

  void add_leaf(uint64_t leaf, uint64_t spine) {
    subnet.switches.push_back({{leaf}, fmt::format("leaf-{}", leaf), {{spine}}});
    if (std::ranges::count(subnet.switches, Guid{spine}, &api::SubnetSwitch::guid) == 0)
      subnet.switches.push_back({{spine}, fmt::format("spine-{}", spine)});
  }

  static Guid guid_of(const std::string& name, size_t rail) {
    return {uint64_t(name[0]) << 8 | rail};
  }

  // The switch port's number is the name's place in the alphabet.
  void plug_in(const std::string& name, const std::vector<uint64_t>& leaves) {
    if (world.machines.find(name) == nullptr) add_machine(name);
    api::Machine machine = *world.machines.find(name);
    for (size_t rail = 0; rail < leaves.size(); ++rail) {
      machine.status.fabric_ports.push_back({guid_of(name, rail), fmt::format("mlx5_{}/1", rail)});
      subnet.links.push_back(
          {{{leaves[rail]}, name[0] - 'a' + 1}, guid_of(name, rail), 1, true, 400});
    }
    world.machines.put(machine);
    sweep();
  }

  api::SubnetLink& link(const std::string& name, size_t rail = 0) {
    return *std::ranges::find(subnet.links, guid_of(name, rail), &api::SubnetLink::guid);
  }

  void sweep() {
    auto wanted = infiniband::keys_by_port(subnet.partitions);
    for (api::SubnetLink& one : subnet.links) {
      if (stuck.contains(one.guid)) continue;
      one.pkeys = {api::default_pkey};
      for (const PKey key : wanted[one.guid].all)
        one.pkeys.insert(key == wanted[one.guid].at_index0 ? one.pkeys.begin() : one.pkeys.end(),
                         key.full());
      one.switch_pkeys = one.pkeys;
    }
  }

  void apply(const api::SubnetChange& change) {
    ++changes;
    std::erase_if(subnet.partitions, [](auto& one) { return one.name.starts_with("nimbus-"); });
    std::ranges::copy(change.partitions, std::back_inserter(subnet.partitions));
    std::ranges::copy(change.disable, std::back_inserter(subnet.disabled));
    for (const api::SwitchPort& place : change.enable) std::erase(subnet.disabled, place);
    sweep();
  }

  FabricPlan step() {
    settle();
    FabricView& view = observed.fabrics["ib"];
    readings.links.note(subnet, fabric().spec.flap_window, now += 1s);
    FabricPlan planned = plan_fabric(fabric(), readings, view.machines, world);
    view.machines = planned.machines;
    store_status(world.fabrics, {.name = "ib"}, planned.status);
    for (const auto machines = world.machines; const api::Machine& machine : machines) {
      api::Machine::Status next = machine_status(machine, world, observed, {}, now);
      next.ready.observed_generation = machine.meta.generation;
      store_status(world.machines, machine.meta.id, next);
    }
    if (planned.change) apply(*planned.change);
    return planned;
  }

  void converge() {
    for (int i = 0; i < 8; ++i) step();
  }

  void give(const std::string& machine, const std::string& tenant) {
    edit(world.machines, {.name = machine}, [&](auto& spec) { spec.tenant = tenant; });
  }

  void add_partitioned_vpc(const std::string& name, const std::string& tenant) {
    add_vpc(name, {primary({"10.20.0.0/24"_net})}, tenant);
    edit(world.vpcs, {tenant, name}, [](auto& spec) { spec.infiniband = true; });
  }

  void detach(const Name& id) {
    world.attachments.erase(id);
    converge();
  }

  const api::Fabric& fabric() const { return *world.fabrics.find("ib"); }
  const api::MachineStatus& of(const std::string& name) const {
    return world.machines.find(name)->status;
  }
  const Check& membership(const std::string& name) const {
    return of(name).checks[Check::fabric_membership];
  }
  std::string links_of(const std::string& name) const {
    const Check& check = of(name).checks[Check::fabric_links];
    return check.reason + ": " + check.message;
  }
};

constexpr PKey first_key{0x1000};
constexpr PKey second_key{0x1001};

TEST_F(Fabrics, AKeyIsStoredBeforeAnyPortHasItAndReadyWaitsForTheTables) {
  const Name id = attach("a");
  EXPECT_FALSE(step().change);
  EXPECT_EQ(fabric().status.partitions.at(0).pkey, first_key);
  stuck = {guid_of("a", 1)};
  converge();
  EXPECT_EQ(status(id).ready.reason, "Applying");
  EXPECT_THAT(membership("a").message,
              AllOf(HasSubstr("port 1 of switch leaf-2"), HasSubstr("lacks the key 0x1000")));
  stuck.clear();
  sweep();
  converge();
  EXPECT_TRUE(status(id).ready.ok);
  EXPECT_THAT(link("a", 1).pkeys, ElementsAre(first_key.full(), api::default_pkey));
  EXPECT_THAT(link("b").pkeys, ElementsAre(api::default_pkey));
  EXPECT_EQ(changes, 1);
}

TEST_F(Fabrics, AMachineJoinsNothingWhileAnyOfItsPortsHasItsLastTenantsKey) {
  const Name old = attach("a");
  converge();
  stuck = {guid_of("a", 1)};
  detach(old);
  give("a", "globex");
  add_partitioned_vpc("red", "globex");
  const Name id = attach("a", "red", "globex");
  converge();
  EXPECT_EQ(status(id).ready.reason, "MachineNotReady");
  EXPECT_THAT(link("a").pkeys, ElementsAre(api::default_pkey));
  stuck.clear();
  sweep();
  converge();
  EXPECT_TRUE(status(id).ready.ok);
  EXPECT_THAT(link("a", 1).pkeys, ElementsAre(second_key.full(), api::default_pkey));
}

TEST_F(Fabrics, AKeyHasNoNewOwnerWhileASwitchStillLetsItThrough) {
  const Name old = attach("a");
  converge();
  stuck = {guid_of("a", 0)};
  detach(old);
  world.vpcs.erase({"acme", "blue"});
  give("b", "globex");
  add_partitioned_vpc("red", "globex");
  attach("b", "red", "globex");
  converge();
  EXPECT_EQ(link("b").pkeys.front(), second_key.full());
  EXPECT_EQ(fabric().status.partitions.size(), 2);
  stuck.clear();
  sweep();
  converge();
  EXPECT_EQ(fabric().status.partitions.size(), 1);
}

TEST_F(Fabrics, OthersKeysArePassedOverAndTooFewAreReported) {
  edit(world.fabrics, {.name = "ib"}, [](auto& spec) { spec.keys.last = second_key.value; });
  subnet.partitions.push_back({first_key, "storage"});
  add_partitioned_vpc("green", "acme");
  attach("a");
  const Name last = attach("b", "green");
  converge();
  EXPECT_EQ(link("a").pkeys.front(), second_key.full());
  EXPECT_EQ(fabric().status.ready.reason, "KeysExhausted");
  EXPECT_FALSE(status(last).ready.ok);
  EXPECT_EQ(subnet.partitions.front().name, "storage");
}

TEST_F(Fabrics, VpcsKeepTheirKeysWhenTheStatusIsLost) {
  add_partitioned_vpc("amber", "acme");
  attach("a");
  converge();
  attach("b", "amber");
  converge();
  const auto before = fabric().status.partitions;
  changes = 0;
  store_status(world.fabrics, {.name = "ib"}, {});
  converge();
  EXPECT_EQ(fabric().status.partitions, before);
  EXPECT_EQ(changes, 0);
}

TEST_F(Fabrics, AKeyInARestoredStatusIsNotUsedIfAnotherVpcHasHadItSince) {
  give("b", "globex");
  add_partitioned_vpc("red", "globex");
  attach("b", "red", "globex");
  converge();
  const api::Meta& blue = world.vpcs.find(Name{"acme", "blue"})->meta;
  store_status(world.fabrics, {.name = "ib"}, {.partitions = {{blue.id, blue.uid, first_key}}});
  attach("a");
  stuck = {guid_of("b", 0)};
  converge();
  EXPECT_EQ(link("b", 1).pkeys.front(), first_key.full());
  EXPECT_THAT(link("a").pkeys, ElementsAre(second_key.full(), api::default_pkey));
}

TEST_F(Fabrics, ATableThatChangesIsDriftAndAMembershipThatIsAddedIsUndone) {
  attach("a");
  converge();
  link("b").switch_pkeys.push_back(first_key);
  step();
  EXPECT_EQ(membership("b").reason, "Drifted");
  EXPECT_THAT(membership("b").message, HasSubstr("the switch has the key 0x1000"));

  subnet.partitions.at(0).members.push_back({guid_of("c", 0)});
  sweep();
  step();
  EXPECT_THAT(link("c").pkeys, ElementsAre(api::default_pkey));
}

TEST_F(Fabrics, AGuidThatShowsOnlyOnAnotherTenantsCableLosesItsKeysAndKeepsItsPlace) {
  attach("a");
  give("b", "globex");
  converge();
  std::erase_if(subnet.links, [](auto& one) { return one.guid == guid_of("a", 0); });
  api::SubnetLink& impostor = link("b");
  impostor.guid = guid_of("a", 0);
  sweep();
  step();
  EXPECT_THAT(impostor.switch_pkeys, ElementsAre(api::default_pkey));
  converge();
  EXPECT_THAT(subnet.disabled, ElementsAre(impostor.place));
  EXPECT_EQ(of("a").fabric_ports.at(0).place.number, 1);
  EXPECT_THAT(links_of("b"), HasSubstr("Impostor: port 2 of switch leaf-1"));

  impostor.guid = guid_of("b", 0);
  converge();
  EXPECT_EQ(subnet.disabled.size(), 1);
  give("b", "");
  converge();
  EXPECT_THAT(subnet.disabled, IsEmpty());
  EXPECT_THAT(fabric().status.disabled_ports, IsEmpty());
}

TEST_F(Fabrics, LeafgroupsAndSuperpodsFollowTheCabling) {
  for (const uint64_t leaf : {3U, 4U}) add_leaf(leaf, 100);
  for (const uint64_t leaf : {5U, 6U}) add_leaf(leaf, 200);
  subnet.switches.back().name = subnet.switches.at(subnet.switches.size() - 3).name =
      "Quantum Mellanox";
  plug_in("d", {3, 4});
  plug_in("e", {5, 6});
  edit(world.machines, {.name = "d"}, [](auto& spec) { spec.topology = {{"leafgroup", "typed"}}; });
  converge();
  const auto place = [&](const char* name) {
    const api::Machine& machine = *world.machines.find(name);
    return join(std::array{machine.location("fabric"), machine.location("superpod"),
                           machine.location("leafgroup")});
  };
  EXPECT_EQ(place("c"), "ib, spine-100, leaf-1");
  EXPECT_EQ(place("d"), "ib, spine-100, leaf-3");
  EXPECT_EQ(place("e"), "ib, spine-200, 0x0000000000000005");
}

TEST_F(Fabrics, SwappedCablesAreBlamedOnTheOneMachineThatHasThem) {
  std::swap(link("b", 0).place, link("b", 1).place);
  give("b", "");
  converge();
  EXPECT_THAT(links_of("b"), AllOf(HasSubstr("Miscabled"), HasSubstr("port 2 of switch leaf-2"),
                                   HasSubstr("mlx5_0/1 on switch leaf-1")));
  EXPECT_THAT(links_of("a"), HasSubstr("Healthy"));
}

TEST_F(Fabrics, ASlowLinkIsJudgedByItsPeersOrTheFabricsRate) {
  link("a", 1).gbps = 100;
  step();
  EXPECT_THAT(links_of("a"), HasSubstr("port 1 of switch leaf-2 runs at 100 Gb/s, not 400"));
  EXPECT_THAT(links_of("b"), HasSubstr("Healthy"));
  edit(world.fabrics, {.name = "ib"}, [](auto& spec) { spec.port_gbps = 800; });
  step();
  EXPECT_THAT(links_of("b"), HasSubstr("runs at 400 Gb/s, not 800"));
}

TEST_F(Fabrics, FlapsBetweenReadingsCountAndAreForgotten) {
  link("a").downs += 2;
  step();
  EXPECT_THAT(links_of("a"), HasSubstr("Healthy"));
  ++link("a").downs;
  step();
  EXPECT_THAT(links_of("a"), AllOf(HasSubstr("Flapping"), HasSubstr("port 1 of switch leaf-1")));
  now += fabric().spec.flap_window;
  step();
  EXPECT_THAT(links_of("a"), HasSubstr("Healthy"));
}

TEST_F(Fabrics, ASwitchThatDoesNotAnswerConfirmsNothing) {
  std::erase_if(subnet.links, [](auto& one) { return one.place.switch_guid == Guid{2}; });
  std::erase_if(subnet.switches, [](auto& one) { return one.guid == Guid{2}; });
  step();
  EXPECT_EQ(membership("a").reason, "SwitchUnreachable");
  EXPECT_FALSE(membership("a").passes());
}

TEST_F(Fabrics, ARoceMachineIsAttachedOnlyOnceAFabricIsDeclaredForIt) {
  add_machine("r");
  edit(world.machines, {.name = "r"},
       [](auto& spec) { spec.topology = {{"flavor", "roce"}, {"fabric", "ethernet"}}; });
  const Name id = attach("r");
  converge();
  EXPECT_EQ(membership("r").reason, "NoFabric");
  EXPECT_EQ(status(id).ready.reason, "MachineNotReady");

  world.fabrics.put({meta({.name = "ethernet"}),
                     {.tenancy = api::Fabric::Tenancy::single_tenant, .tenant = "globex"}});
  converge();
  EXPECT_EQ(status(id).ready.reason, "MachineNotReady");
  edit(world.fabrics, {.name = "ethernet"}, [](auto& spec) { spec.tenant = "acme"; });
  converge();
  EXPECT_TRUE(status(id).ready.ok);

  world.fabrics.erase({.name = "ethernet"});
  converge();
  EXPECT_TRUE(status(id).ready.ok);
}

}  // namespace
}  // namespace nimbus::controller
