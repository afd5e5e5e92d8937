// What comes from an InfiniBand network: OpenSM's partitions.conf, and a reading of a subnet, in
// which hosts say what they like.
#include "base/json.h"
#include "controller/fabrics/fabrics.h"
#include "fabric_agent/partitions_file.h"
#include "target.h"

namespace nimbus::fuzz {
namespace {

void run_partitions_file(ByteView input) {
  using namespace fabric_agent;
  const api::SubnetPartition ours{{0x1000}, "nimbus-a", {{{1}, true}}};
  auto found =
      partitions_in(write_partitions({ours}, {0x7fe0}, others_in(as_text(input), {ours.pkey})));
  std::erase_if(found, std::not_fn(is_ours));
  require(found == std::vector{ours}, "nothing that an admin writes changes our partitions");
}

std::vector<Bytes> partitions_file_seeds() {
  return {
      as_bytes("Default=0x7fff,ipoib : ALL=limited, SELF=full ;  # a\n"
               "nimbus-b=0x1000,indx0 :\n  0x0000000000000002 ;\nnimbus-marker=0x7fe1 : SELF ;\n")};
}

// Two tenants have a Machine each, with ports on the switches 1 and 2.
controller::World two_tenants() {
  controller::World world;
  for (const int number : {1, 2}) {
    api::Machine machine{{.id = {.name = fmt::format("m{}", number)}}};
    machine.spec.tenant = machine.status.claim.tenant = fmt::format("t{}", number);
    for (const uint64_t leaf : {1U, 2U})
      machine.status.fabric_ports.push_back(
          {{uint64_t(number) * 16 + leaf}, "a", "ib", "", {{leaf}, number}});
    world.machines.put(machine);
  }
  return world;
}

void run_subnet(ByteView input) {
  static const controller::World world = two_tenants();
  const api::Fabric fabric{{.id = {.name = "ib"}}, {.manager = api::Fabric::Manager()}};
  controller::Readings readings;
  if (!is_accepted([&] { readings.last = Field::parse_json(as_text(input)).as<api::Subnet>(); }))
    return;
  readings.links.note(readings.last, 1min, {});
  for (const auto& [name, found] : plan_fabric(fabric, readings, {}, world).machines)
    for (const api::FabricPort& port : found.ports)
      require(port.place.number != (name == "m1" ? 2 : 1) || port.place.switch_guid.value > 2 ||
                  !port.place.switch_guid,
              "no GUID is pinned to another tenant's cable");
}

std::vector<Bytes> subnet_seeds() {
  api::Subnet subnet{.is_settled = true,
                     .hazards = {"a"},
                     .switches = {{{1}, "a", {{3}}}, {{2}, "b", {{3}}}, {{3}, "c", {{1}, {2}}}},
                     .disabled = {{{1}, 3}},
                     .partitions = {{{1}, "nimbus-a", {{{17}, true}, {{33}, false, true}}}}};
  for (const controller::World world = two_tenants(); const api::Machine& machine : world.machines)
    for (const api::FabricPort& port : machine.status.fabric_ports)
      subnet.links.push_back({port.place, port.guid, 1, true, 400, 1, {{0x8001}}, {{0x8002}}});
  return {json_bytes(subnet.to_json())};
}

}  // namespace

Target fabric_target() {
  return {{run_partitions_file, partitions_file_seeds}, {run_subnet, subnet_seeds, true}};
}

}  // namespace nimbus::fuzz
