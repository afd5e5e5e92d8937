#include "controller/networks/reserved_prefixes.h"

namespace nimbus::controller {

ReservedPrefixes::ReservedPrefixes(const api::Vpc& vpc, const World& world) {
  add(vpc.address_space(), "this VPC");
  for (const api::VpcPrefix& prefix : vpc.spec.vpc_prefixes)
    if (!prefix.is_routed()) add({prefix.value}, "this VPC");
  if (const api::Zone* zone = world.zone(vpc.spec.zone))
    for (const config::Service& service : zone->spec.service_endpoints)
      add(service.rule.peers, "the Zone's service endpoint " + service.name);
  std::vector<const api::Cluster*> clusters;
  world.clusters.find_in(vpc.meta.id.namespace_name, clusters);
  for (const api::Cluster* cluster : clusters)
    if (cluster->vpc_id() == vpc.meta.id)
      add({Prefix::host(cluster->endpoint().address)}, "cluster " + cluster->meta.id.name);
}

void ReservedPrefixes::add(const std::vector<Prefix>& prefixes, const std::string& holder) {
  for (const Prefix& prefix : prefixes) reserved_.emplace_back(prefix, holder);
}

std::optional<std::string> ReservedPrefixes::find_overlap(const Prefix& prefix) const {
  for (const auto& [taken, holder] : reserved_)
    if (taken.overlaps(prefix)) return fmt::format("{} overlaps {} of {}", prefix, taken, holder);
  return std::nullopt;
}

std::vector<Prefix> intersection(const std::vector<Prefix>& these,
                                 const std::vector<Prefix>& those) {
  std::set<Prefix> parts;
  for (const Prefix& one : these)
    for (const Prefix& other : those)
      if (one.overlaps(other)) parts.insert(one.contains(other) ? other : one);
  std::vector<Prefix> outermost;
  for (const Prefix& part : parts)
    if ((outermost.empty() || !outermost.back().contains(part)) &&
        outermost.size() < limits::max_exported_prefixes)
      outermost.push_back(part);
  return outermost;
}

std::vector<Prefix> exports_of(const api::Vpc& vpc, const std::vector<Prefix>& chosen) {
  const std::vector<Prefix> space = vpc.address_space();
  return intersection(space, chosen.empty() ? space : chosen);
}

std::optional<Ready> find_stray_export(const char* field, const api::Vpc& vpc,
                                       const std::vector<Prefix>& chosen) {
  for (const Prefix& prefix : chosen)
    if (exports_of(vpc, {prefix}).empty())
      return not_ready("NotInVpc", "{}: {} is no part of VPC {}, which has {}", field, prefix,
                       vpc.meta.id.name, excerpt(join(vpc.address_space()), 500));
  return std::nullopt;
}

}  // namespace nimbus::controller
