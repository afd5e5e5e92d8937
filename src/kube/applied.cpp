#include "kube/applied.h"

#include <array>

namespace nimbus::kube {
namespace {

constexpr std::array applied_kinds{
    Kind{"v1", "ConfigMap", "configmaps"},
    Kind{"v1", "Endpoints", "endpoints"},
    Kind{"v1", "PersistentVolume", "persistentvolumes"},
    Kind{"v1", "PersistentVolumeClaim", "persistentvolumeclaims"},
    Secret::kind,
    Kind{"v1", "Service", "services"},
    Kind{"v1", "ServiceAccount", "serviceaccounts"},
    Kind{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions"},
    Kind{"apps/v1", "DaemonSet", "daemonsets"},
    Kind{"apps/v1", "Deployment", "deployments"},
    Kind{"apps/v1", "StatefulSet", "statefulsets"},
    Kind{"batch/v1", "Job", "jobs"},
    Kind{"discovery.k8s.io/v1", "EndpointSlice", "endpointslices"},
    Kind{"networking.k8s.io/v1", "NetworkPolicy", "networkpolicies"},
    Kind{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"},
    Kind{"rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles"},
    Kind{"rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings"}};

void read_progress(const Field& object, Applied& applied) {
  const Field status = object["status"];
  const auto count = [&](const char* key) { return status[key].value_or(0); };
  const int wanted = object["spec"]["replicas"].value_or(-1);
  applied.ready_replicas = count("readyReplicas");
  const bool is_observed =
      status["observedGeneration"].value_or<int64_t>(0) == applied.meta.generation;
  applied.is_rolled_out = is_observed && count("replicas") == wanted &&
                          count("updatedReplicas") == wanted && applied.ready_replicas == wanted;
  for (const Field& condition : status["conditions"].items()) {
    const std::string type = condition["type"].text();
    const bool holds = condition["status"].text() == "True";
    applied.is_rolled_out |= type == "Complete" && holds;
    applied.has_failed |=
        (type == "Failed" && holds) || (type == "Progressing" && !holds && is_observed);
  }
}

}  // namespace

const Kind& kind_named(std::string_view name) {
  const auto* found = std::ranges::find(applied_kinds, name, &Kind::name);
  if (found == applied_kinds.end()) fail("Nimbus writes no {}", name);
  return *found;
}

Applied Applied::read(const Field& object) {
  Applied applied{.meta = Meta::read(object)};
  applied.digest = object["metadata"]["annotations"][digest_annotation].text_or_empty();
  // The items of a list do not name their kind, but only a Secret has a type here.
  if (object["type"]) applied.data = Secret::read(object).data;
  for (const Field& ingress : object["status"]["loadBalancer"]["ingress"].items())
    applied.address = ingress["ip"].text_or_empty();
  read_progress(object, applied);
  return applied;
}

}  // namespace nimbus::kube
