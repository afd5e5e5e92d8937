#include "controller/hosting/workloads.h"

#include "base/crypto.h"
#include "controller/hosting/manifests.h"

namespace nimbus::controller {
namespace {

constexpr const char* workloads_yaml =
#include "workloads.yaml.inc"
    ;
constexpr const char* claim_kind = "PersistentVolumeClaim";
// More than one incarnation ever writes: 1,000 a second for 30 years.
constexpr int64_t revisions_of_an_incarnation = 1'000'000'000'000;

int issuer_port(const std::optional<api::Oidc>& oidc) {
  const std::string authority = oidc ? split(oidc->issuer_url, '/').at(2) : "";
  return parse_number<int>(split(authority, ':').back()).value_or(443);
}

class WorkloadPlan {
 public:
  explicit WorkloadPlan(const ControlPlane& plane) : plane_(plane) {}

  std::vector<Json> all() && {
    const Json values = values_for(status_.incarnation);
    add("network", values);
    if (service_addresses(plane_).size() > 1) add("public", values);
    if (add_volume(plane_.name_of("archive"), "64Gi")) add("archive", values);
    if (add_etcd_volumes(status_.incarnation)) add("etcd", values);
    // An API server that finds no etcd exits, and is started again only after a wait.
    const kube::Applied* etcd =
        plane_.find("StatefulSet", plane_.name_of("etcd", status_.incarnation));
    if ((etcd != nullptr && etcd->ready_replicas > 0) ||
        plane_.find("Deployment", plane_.name_of("server", status_.incarnation)) != nullptr)
      add("server", values);
    if (plane_.is_restoring()) add_restore();
    if (!status_.ready.ok) keep_all_volumes();
    return std::move(objects_);
  }

 private:
  std::string digest_of_secret(std::string_view part) const {
    return plane_.stored.at({"Secret", plane_.name_of(part)}).digest;
  }

  Json values_for(int incarnation) const {
    const api::Hosting& hosting = plane_.hosting;
    std::vector<std::string> peers;
    std::vector<std::string> urls;
    for (const std::string& member : plane_.etcd_members(incarnation)) {
      peers.push_back(fmt::format("{}=https://{}:2380", member, plane_.etcd_host(member)));
      urls.push_back(fmt::format("https://{}:2379", plane_.etcd_host(member)));
    }
    return {{"name", status_.name},
            {"host", plane_.service_host()},
            {"address", status_.address},
            {"sources", plane_.cluster.spec.public_sources},
            {"services", join(plane_.prefixes(&api::Cluster::PrefixNames::services), ",")},
            {"replicas", status_.replicas},
            {"storageClass", storage_class()},
            {"incarnation", std::to_string(incarnation)},
            {"peers", join(peers, ",")},
            {"etcdUrls", join(urls, ",")},
            {"memberHost", plane_.etcd_host("$(MEMBER)")},
            {"release", plane_.wanted_release()},
            {"images", hosting.images.kubernetes},
            {"etcdImage", hosting.images.etcd},
            {"nimbusImage", hosting.images.nimbus},
            {"issuerPort", issuer_port(hosting.oidc)},
            {"serverMemory", fmt::format("{}Gi", hosting.server_memory_gib)},
            {"rolloutSeconds", hosting.rollout_deadline / 1s},
            {"snapshotSeconds", hosting.snapshot_interval / 1s},
            {"snapshotsKept", hosting.snapshots_kept},
            // A change of these restarts the Pods that have them.
            {"serverSecrets", digest_of_secret("server")},
            {"archiveSecrets", digest_of_secret("archive")}};
  }

  Json storage_class() const {
    return status_.storage_class.empty() ? Json() : Json(status_.storage_class);
  }

  void add(const std::string& key, const Json& values) {
    static const Manifests manifests("workloads.yaml", workloads_yaml);
    manifests.add_to(objects_, key, values);
  }

  // These two return whether the claims exist.
  bool add_volume(const std::string& name, const char* size) {
    add("volume", {{"volume", name}, {"size", size}, {"storageClass", storage_class()}});
    return plane_.find(claim_kind, name) != nullptr;
  }
  bool add_etcd_volumes(int incarnation) {
    bool exist = true;
    for (const std::string& member : plane_.etcd_members(incarnation))
      exist &= add_volume("data-" + member, "8Gi");
    return exist;
  }

  void add_restore() {
    const auto& [snapshot, incarnation] = status_.restore;
    add_etcd_volumes(incarnation);
    Json values = values_for(incarnation);
    values.update(
        {{"snapshot", snapshot}, {"revisions", incarnation * revisions_of_an_incarnation}});
    for (const std::string& member : plane_.etcd_members(incarnation)) {
      values.update({{"member", member}, {"memberHost", plane_.etcd_host(member)}});
      add("restore", values);
    }
  }

  // Those of the last incarnation go only once the next one serves.
  void keep_all_volumes() {
    for (const auto& [id, object] : plane_.stored)
      if (id.first == claim_kind && id.second.starts_with("data-")) add_volume(id.second, "8Gi");
  }

  const ControlPlane& plane_;
  const api::ControlPlaneStatus& status_ = plane_.status();
  std::vector<Json> objects_;
};

}  // namespace

std::vector<Json> plan_workloads(const ControlPlane& plane) { return WorkloadPlan(plane).all(); }

Json stamped(Json manifest, const api::Cluster& cluster) {
  Json& metadata = manifest["metadata"];
  metadata["labels"] = {{control_plane_label, cluster.status.control_plane.name},
                        {api::Tenant::label, cluster.meta.id.namespace_name}};
  metadata["annotations"]["nimbus.dev/cluster"] = cluster.meta.id.name;
  const std::string digest = sha256_hex(serialise(manifest));
  metadata["annotations"][kube::Applied::digest_annotation] = digest;
  return manifest;
}

std::string digest_of(const Json& stamped_manifest) {
  return stamped_manifest["metadata"]["annotations"][kube::Applied::digest_annotation];
}

std::map<std::string, Ip4> service_addresses(const ControlPlane& plane) {
  const api::ControlPlaneStatus& status = plane.status();
  std::map<std::string, Ip4> addresses{{status.name, status.address.value()}};
  if (status.public_address && !plane.cluster.spec.public_sources.empty())
    addresses[plane.name_of("public")] = *status.public_address;
  return addresses;
}

}  // namespace nimbus::controller
