#include "controller/hosting/control_plane.h"

#include "base/crypto.h"
#include "base/json.h"

namespace nimbus::controller {
namespace {

// Neither the first nor the last, which some routers take for a subnet's own.
std::optional<Ip4> free_address_in(const Prefix& pool, const World& world) {
  std::set<Ip> taken;
  for (const api::Cluster* other : world.with_unconfirmed(world.clusters)) {
    taken.insert(other->endpoint().address);
    if (const auto& address = other->status.control_plane.public_address) taken.insert(*address);
  }
  for (Ip address = pool.first() + 1; address < pool.last(); address = address + 1)
    if (!taken.contains(address)) return address.v4();
  return std::nullopt;
}

// A snapshot is on record only once the archive has listed it.
void take_up_restore(const api::Cluster& cluster, api::ControlPlaneStatus& status) {
  const std::string& wanted = cluster.spec.restore_from;
  api::ControlPlaneStatus::Restore& restore = status.restore;
  if (wanted == restore.snapshot) return;
  restore.snapshot.clear();
  if (std::ranges::count(status.snapshots, wanted) > 0)
    restore = {wanted, std::max(restore.incarnation, status.incarnation) + 1};
}

}  // namespace

std::string release_of(const api::Hosting& hosting, const std::string& version) {
  for (const std::string& release : hosting.versions)
    if (release.starts_with(fmt::format("v{}.", version))) return release;
  return {};
}

std::string ControlPlane::wanted_release() const {
  const std::string offered = release_of(hosting, cluster.spec.kubernetes_version);
  return offered.empty() ? status().release : offered;
}

std::string ControlPlane::service_host() const {
  return fmt::format("{}.{}.svc", status().name, api::hosting_namespace);
}

std::vector<std::string> ControlPlane::etcd_members(int incarnation) const {
  std::vector<std::string> members;
  members.reserve(size_t(status().replicas));
  for (int number = 0; number < status().replicas; ++number)
    members.push_back(fmt::format("{}-{}", name_of("etcd", incarnation), number));
  return members;
}

std::string ControlPlane::etcd_host(const std::string& member) const {
  return fmt::format("{}.{}.{}.svc", member, name_of("etcd"), api::hosting_namespace);
}

std::vector<Prefix> ControlPlane::prefixes(std::string api::Cluster::PrefixNames::* name) const {
  std::vector<Prefix> found;
  for (const api::Cluster::PrefixNames* names : {&cluster.spec.v4, &cluster.spec.v6})
    if (const api::VpcPrefix* prefix = vpc.prefix(names->*name)) found.push_back(prefix->value);
  return found;
}

std::optional<Ready> hosting_obstacle(const api::Cluster& cluster, const World& world) {
  const api::Zone* zone = world.zone(cluster.spec.zone);
  if (zone == nullptr)
    return not_ready("ZoneNotFound", "spec.zone: there is no Zone {}; ask the platform team",
                     cluster.spec.zone);
  if (!zone->spec.hosting)
    return not_ready("NotHosted", "spec.zone: {} hosts no control planes; ask the platform team",
                     cluster.spec.zone);
  const api::Hosting& hosting = *zone->spec.hosting;
  const api::ControlPlaneStatus& status = cluster.status.control_plane;
  if (status.release.empty() && release_of(hosting, cluster.spec.kubernetes_version).empty())
    return not_ready("VersionNotOffered", "spec.kubernetesVersion: {} offers {}, and not {}",
                     cluster.spec.zone, join(hosting.versions), cluster.spec.kubernetes_version);
  if (const api::Vpc* vpc = world.vpcs.find(cluster.vpc_id());
      vpc != nullptr && world.zone(vpc->spec.zone) != zone)
    return not_ready("WrongZone", "spec.vpc: {} is in {}, and not in {}; use another",
                     cluster.spec.vpc, vpc->spec.zone, cluster.spec.zone);
  if (!status.address && !free_address_in(hosting.endpoint_pool, world))
    return not_ready("ZoneFull", "{} has no address left for an API server; ask the platform team",
                     cluster.spec.zone);
  return std::nullopt;
}

api::ControlPlaneStatus allocate_control_plane(const api::Cluster& cluster, const World& world) {
  const api::Hosting& hosting = world.zone(cluster.spec.zone)->spec.hosting.value();
  api::ControlPlaneStatus status = cluster.status.control_plane;
  if (status.name.empty()) {
    // By its UID, so that a later Cluster of the same name finds nothing of this one's.
    status.name = "c" + sha256_hex(cluster.meta.uid).substr(0, 15);
    status.address = free_address_in(hosting.endpoint_pool, world);
    status.replicas = hosting.replicas;
    status.storage_class = hosting.storage_class;
  }
  if (!cluster.spec.public_sources.empty() && !status.public_address && hosting.public_pool)
    status.public_address = free_address_in(*hosting.public_pool, world);
  take_up_restore(cluster, status);
  return status;
}

Json own_vpc_of(const api::Cluster& cluster) {
  const api::Cluster::PrefixNames& names = cluster.spec.v4;
  const auto prefix = [](const std::string& name, const char* type, const char* value) {
    return Json{{"name", name}, {"type", type}, {"value", value}};
  };
  Json vpc{{"metadata", kube::owned_by(api::Cluster::kind, cluster.meta)}};
  vpc["spec"]["zone"] = cluster.spec.zone;
  vpc["spec"]["hostPrefixes"].push_back(
      {{"name", "nodes"}, {"type", "PRIMARY"}, {"prefixes", Json::array({"10.176.192.0/18"})}});
  vpc["spec"]["vpcPrefixes"] = {
      prefix(names.pods, "POD", "10.0.0.0/13"), prefix(names.services, "SERVICE", "10.16.0.0/22"),
      prefix(names.load_balancers.front(), "LOAD_BALANCER", "10.32.4.0/22")};
  return vpc;
}

}  // namespace nimbus::controller
