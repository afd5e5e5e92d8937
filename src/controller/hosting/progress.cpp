#include "controller/hosting/progress.h"

namespace nimbus::controller {
namespace {

struct Parts {
  kube::Applied etcd;
  kube::Applied server;
  kube::Applied archive;
  std::vector<kube::Applied> restores;
};

Parts parts_of(const ControlPlane& plane) {
  const auto part = [&](const char* kind, const std::string& name) {
    const kube::Applied* found = plane.find(kind, name);
    return found != nullptr ? *found : kube::Applied();
  };
  const api::ControlPlaneStatus& status = plane.status();
  Parts parts{part("StatefulSet", plane.name_of("etcd", status.incarnation)),
              part("Deployment", plane.name_of("server", status.incarnation)),
              part("StatefulSet", plane.name_of("archive"))};
  if (plane.is_restoring())
    for (const std::string& member : plane.etcd_members(status.restore.incarnation))
      parts.restores.push_back(part("Job", member));
  return parts;
}

// What the tenant has asked for, and will not get.
std::optional<Ready> setback_of(const ControlPlane& plane, const Parts& parts, bool is_as_planned) {
  namespace setback = api::setback;
  const api::Cluster::Spec& spec = plane.cluster.spec;
  const api::ControlPlaneStatus& status = plane.status();
  if (spec.restore_from != status.restore.snapshot)
    return not_ready(
        setback::restore,
        "spec.restoreFrom: there is no snapshot {}; choose one of status.controlPlane.snapshots",
        spec.restore_from);
  if (std::ranges::any_of(parts.restores, &kube::Applied::has_failed))
    return not_ready(setback::restore,
                     "snapshot {} cannot be restored, so nothing has changed; choose another",
                     spec.restore_from);
  if (spec.kubernetes_version != status.version &&
      release_of(plane.hosting, spec.kubernetes_version).empty())
    return not_ready(setback::upgrade, "spec.kubernetesVersion: {} offers {}, and not {}",
                     spec.zone, join(plane.hosting.versions), spec.kubernetes_version);
  if (is_as_planned && parts.server.has_failed && !status.release.empty() &&
      plane.wanted_release() != status.release)
    return not_ready(
        setback::upgrade,
        "{} has not become ready, and {} still serves; go back to that, or ask the platform team",
        plane.wanted_release(), status.release);
  if (!spec.public_sources.empty() && !status.public_address)
    return not_ready(setback::public_address,
                     "{} has no public address for it; ask the platform team", spec.zone);
  return std::nullopt;
}

// Whether it serves is left to the caller.
Ready activity_of(const ControlPlane& plane, const Parts& parts, bool is_as_planned) {
  const api::ControlPlaneStatus& status = plane.status();
  const std::string counts = fmt::format(
      "{1} of {0} etcd members, {2} of {0} API servers and {3} of 1 archive are ready",
      status.replicas, parts.etcd.ready_replicas,
      std::min(parts.server.ready_replicas, status.replicas), parts.archive.ready_replicas);
  if (auto setback = setback_of(plane, parts, is_as_planned)) return *setback;
  if (plane.is_restoring())
    return not_ready("Restoring", "restoring snapshot {}", status.restore.snapshot);
  const bool is_settled = is_as_planned && parts.etcd.is_rolled_out && parts.server.is_rolled_out &&
                          parts.archive.is_rolled_out;
  if (is_settled) return not_ready("Running", "{}", counts);
  if (parts.server.ready_replicas == 0 || status.release.empty())
    return not_ready("Starting", "{}", counts);
  if (plane.wanted_release() != status.release)
    return not_ready("Upgrading", "from {} to {}", status.release, plane.wanted_release());
  const bool is_whole = parts.etcd.ready_replicas == status.replicas &&
                        parts.server.ready_replicas >= status.replicas &&
                        parts.archive.ready_replicas > 0 && !parts.server.has_failed;
  return not_ready(is_whole ? "Updating" : api::setback::degraded, "{}", counts);
}

}  // namespace

api::ControlPlaneStatus control_plane_status(const ControlPlane& plane, bool is_as_planned) {
  const Parts parts = parts_of(plane);
  api::ControlPlaneStatus status = plane.status();
  status.ready = activity_of(plane, parts, is_as_planned);
  status.ready.ok = parts.server.ready_replicas > 0 && !plane.is_restoring();
  if (std::ranges::any_of(parts.restores, &kube::Applied::has_failed))
    status.ready.ok = parts.server.ready_replicas > 0;
  if (is_as_planned && parts.server.is_rolled_out) {
    status.release = plane.wanted_release();
    status.version = status.release.substr(1, status.release.find('.', 3) - 1);
  }
  if (plane.is_restoring() && std::ranges::all_of(parts.restores, &kube::Applied::is_rolled_out))
    status.incarnation = status.restore.incarnation;
  if (plane.cluster.spec.public_sources.empty() &&
      plane.find("Service", plane.name_of("public")) == nullptr)
    status.public_address.reset();
  const api::Oidc oidc = plane.hosting.oidc.value_or(api::Oidc());
  status.issuer_url = oidc.issuer_url;
  status.client_id = oidc.client_id;
  status.proxy_url = plane.hosting.proxy_url;
  return status;
}

}  // namespace nimbus::controller
