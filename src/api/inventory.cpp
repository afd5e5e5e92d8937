#include "api/inventory.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

Range read_range(const Field& field) {
  return {field["first"].as<uint32_t>(), field["last"].as<uint32_t>()};
}

ForeignVtep read_foreign_vtep(const Field& field) {
  ForeignVtep foreign;
  foreign.vpc.space = field["namespace"].text();
  foreign.vpc.name = field["vpc"].text();
  foreign.member = {field["vtep"].as<Ip4>(), field["prefixes"].list<Prefix>()};
  return foreign;
}

Border read_border(const Field& field) {
  Border border{.name = field["name"].text()};
  border.vtep = field["vtep"].as<Ip4>();
  if (const Field edge = field["edge"])
    border.edge = {edge["asn"].as<uint32_t>(), config::read_edge_link(edge["link"])};
  return border;
}

ZoneInternet read_internet(const Field& field) {
  ZoneInternet internet;
  internet.vni = Vni{field["vni"].in_range(1U, largest_vni)};
  internet.mtu = field["mtu"].as<unsigned>();
  internet.public_pool = field["publicPool"].list<Prefix>();
  internet.nat_pool = field["natPool"].list<Prefix>();
  internet.ipv6_pool = field["ipv6Pool"].list<Prefix>();
  internet.nat_ports = field["natPortsPerNode"].in_range(1U, 64'512U);
  internet.borders = field["borders"].each(read_border);
  return internet;
}

MachineDpu read_machine_dpu(const Field& field) {
  MachineDpu dpu{.name = field["name"].text()};
  for (const Field& interface : field["interfaces"].items())
    dpu.interfaces.push_back({interface["name"].text(), interface["mac"].as<Mac>()});
  return dpu;
}

}  // namespace

Json ReadyStatus::to_json() { return Json::object(); }

std::string zone_object_name(const std::string& zone) { return lower_case(zone); }

std::vector<Prefix> ZoneInternet::pools() const {
  std::vector<Prefix> all = public_pool;
  for (const auto* more : {&nat_pool, &ipv6_pool})
    all.insert(all.end(), more->begin(), more->end());
  return all;
}

Zone Zone::read(const Field& object) {
  const Field field = object["spec"];
  Zone zone{.meta = Meta::read(object)};
  Spec& spec = zone.spec;
  spec.dpu_asns = read_range(field["dpuAsns"]);
  spec.route_target_asn = field["routeTargetAsn"].as<uint16_t>();
  spec.vnis = read_range(field["vnis"]);
  spec.vtep_prefix = field["vtepPrefix"].as<Prefix>();
  spec.mtu = field["mtu"].as<unsigned>();
  spec.default_host_prefix = field["defaultHostPrefix"].as<Prefix>();
  spec.primary_prefix_length = field["primaryPrefixLength"].in_range(30U, 31U);
  spec.lease_seconds = field["leaseSeconds"].as<uint32_t>();
  spec.foreign_vteps = field["foreignVteps"].each(read_foreign_vtep);
  if (field["internet"]) spec.internet = read_internet(field["internet"]);
  spec.service_endpoints = config::read_services(field["serviceEndpoints"]);
  zone.status.ready = Ready::read(object["status"]);
  return zone;
}

Machine Machine::read(const Field& object) {
  const Field spec = object["spec"];
  Machine machine{.meta = Meta::read(object)};
  machine.spec.zone = spec["zone"].text();
  machine.spec.instance_type = spec["instanceType"].text_or_empty();
  machine.spec.tenant = spec["tenant"].text_or_empty();
  machine.spec.dpus = spec["dpus"].each(read_machine_dpu);
  machine.status.ready = Ready::read(object["status"]);
  machine.status.state = object["status"]["state"].text_or_empty();
  return machine;
}

Json Machine::Status::to_json() const { return {{"state", state}}; }

}  // namespace nimbus::api
