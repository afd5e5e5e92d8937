#include "api/zone.h"

#include "api/codecs.h"
#include "base/text.h"

namespace nimbus::api {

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

std::string ForeignVtep::key() const { return vpc.text() + "/" + member.vtep.text(); }

bool Zone::offers(const std::string& instance_type) const {
  return std::ranges::count(spec.instance_types, instance_type, &InstanceType::name) > 0;
}

const InstanceType& Zone::instance_type(const std::string& name) const {
  static const InstanceType unlisted;
  const auto found = std::ranges::find(spec.instance_types, name, &InstanceType::name);
  return found == spec.instance_types.end() ? unlisted : *found;
}

std::span<const Border> Zone::borders() const {
  return spec.internet ? spec.internet->borders : std::span<const Border>();
}

// The endpoints on port 53 are the resolvers. Clients fall back to TCP for a long answer (RFC
// 7766), so that is opened too.
void add_resolvers(const Field& /*field*/, Zone::Spec& spec) {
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

}  // namespace nimbus::api
