#include "api/zone.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

Range read_range(const Field& field) {
  return {field["first"].as<uint32_t>(), field["last"].as<uint32_t>()};
}

ForeignVtep read_foreign_vtep(const Field& field) {
  ForeignVtep foreign;
  foreign.vpc.namespace_name = field["namespace"].text();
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
  internet.nat_ports = field["natPortsPerNode"].in_range(1U, limits::max_nat_ports);
  internet.rest = std::chrono::seconds(field["restSeconds"].value_or<int64_t>(internet.rest / 1s));
  internet.borders = field["borders"].each(read_border);
  return internet;
}

Timers read_timers(const Field& field) {
  Timers timers;
  for (const auto& [key, timer] : {std::pair("checkSeconds", &timers.check),
                                   {"proofSeconds", &timers.proof},
                                   {"seatrialSeconds", &timers.seatrial},
                                   {"graceSeconds", &timers.grace},
                                   {"bmcSeconds", &timers.bmc},
                                   {"flashSeconds", &timers.flash},
                                   {"bootSeconds", &timers.boot},
                                   {"testSeconds", &timers.test},
                                   {"certifySeconds", &timers.certify},
                                   {"drainSeconds", &timers.drain},
                                   {"rebootDrainSeconds", &timers.reboot_drain},
                                   {"triageSeconds", &timers.triage},
                                   {"repeatSeconds", &timers.repeat}})
    if (field[key]) *timer = std::chrono::seconds(field[key].as<uint32_t>());
  return timers;
}

Lifecycle read_lifecycle(const Field& field) {
  Lifecycle lifecycle{.onboarding_cluster = field["onboardingCluster"].text_or_empty()};
  lifecycle.image = field["image"].text_or_empty();
  lifecycle.needs_technician = field["technician"].value_or(false);
  lifecycle.secure_boot = field["secureBoot"].value_or(true);
  for (const Field& test : field["tests"].items()) {
    NodeTest& added = lifecycle.tests.emplace_back(NodeTest{test["name"].text()});
    added.job_spec = serialise(test["job"].json());
  }
  lifecycle.timers = read_timers(field["timers"]);
  return lifecycle;
}

InstanceType read_instance_type(const Field& field) {
  return {field["dpuSettings"].texts(), kube::read_resources(field["resources"]),
          field["architecture"].value_or<std::string>("amd64"), field["labels"].texts(),
          field["diskless"].value_or(false)};
}

// The endpoints on port 53 are the resolvers. Clients fall back to TCP for a long answer (RFC
// 7766), so that is opened too.
void add_resolvers(Zone::Spec& spec) {
  constexpr config::PortRange dns{53, 53};
  for (config::Service service : std::vector(spec.service_endpoints)) {
    config::Rule& rule = service.rule;
    const bool is_dns =
        rule.ports.empty() ? service.name == "dns" : std::ranges::count(rule.ports, dns) > 0;
    if (!is_dns) continue;
    for (const Prefix& peer : rule.peers)
      if (peer.host_bits() == 0 && std::ranges::count(spec.resolvers, peer.first()) == 0 &&
          spec.resolvers.size() < limits::max_dns_servers)
        spec.resolvers.push_back(peer.first());
    if (!rule.protocol) continue;
    rule.protocol = rule.protocol == Protocol::udp ? Protocol::tcp : Protocol::udp;
    rule.ports = {dns};
    spec.service_endpoints.push_back(service);
  }
}

HealthRule read_health_rule(const Field& field) {
  constexpr std::array<std::string_view, 6> responses{"Ignore",    "Cordon", "Reboot",
                                                      "RebootNow", "Triage", "TriageNow"};
  return {field["condition"].text_or_empty(),
          field["response"] ? field["response"].one_of<HealthRule::Response>(responses)
                            : HealthRule::Response::cordon};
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

kube::Resources InstanceType::devices() const {
  kube::Resources found = resources;
  std::erase_if(found, [](const auto& one) { return one.first.find('/') == std::string::npos; });
  return found;
}

const InstanceType& Zone::instance_type(const std::string& name) const {
  static const InstanceType unlisted;
  const auto found = spec.instance_types.find(name);
  return found == spec.instance_types.end() ? unlisted : found->second;
}

Zone Zone::read(const Field& object) {
  const Field field = object["spec"];
  Zone zone{.meta = Meta::read(object)};
  Spec& spec = zone.spec;
  spec.dpu_asns = read_range(field["dpuAsns"]);
  spec.route_target_asn = field["routeTargetAsn"].as<uint16_t>();
  spec.vnis = read_range(field["vnis"]);
  spec.vtep_prefix = field["vtepPrefix"].as<Prefix>();
  spec.default_host_prefix = field["defaultHostPrefix"].as<Prefix>();
  spec.primary_prefix_length = field["primaryPrefixLength"].in_range(30U, 31U);
  spec.foreign_vteps = field["foreignVteps"].each(read_foreign_vtep);
  if (field["internet"]) spec.internet = read_internet(field["internet"]);
  spec.service_endpoints = config::read_services(field["serviceEndpoints"]);
  add_resolvers(spec);
  spec.network = NetworkSettings::read(field);
  spec.rollout = RolloutPolicy::read(field["rollout"]);
  spec.region = field["region"].text_or_empty();
  for (const Field& type : field["instanceTypes"].items())
    spec.instance_types[type["name"].text()] = read_instance_type(type);
  spec.lifecycle = read_lifecycle(field["lifecycle"]);
  spec.health_rules = field["healthRules"].each(read_health_rule);
  spec.registry_mirror = field["registryMirror"].text_or_empty();
  zone.status = {RolloutStatus::read(object["status"])};
  zone.status.foreign_vtep_tenants = object["status"]["foreignVtepTenants"].texts();
  return zone;
}

Json Zone::Status::to_json() const {
  Json json = RolloutStatus::to_json();
  if (!foreign_vtep_tenants.empty()) json["foreignVtepTenants"] = foreign_vtep_tenants;
  return json;
}

}  // namespace nimbus::api
