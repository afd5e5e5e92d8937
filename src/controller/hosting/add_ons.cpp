#include "controller/hosting/add_ons.h"

#include "base/yaml.h"
#include "controller/hosting/manifests.h"
#include "controller/tenants/tenants.h"

namespace nimbus::controller {
namespace {

constexpr const char* add_ons_yaml =
#include "add_ons.yaml.inc"
    ;
constexpr const char* problem_rules_yaml =
#include "node-problem-detector.yaml.inc"
    ;
constexpr int dns_address_in_services = 10;  // As kubelets are told.

Json problem_rules() {
  Json rules;
  read_yaml("node-problem-detector.yaml", problem_rules_yaml,
            [&](const Field& root) { rules = root.json(); });
  return rules;
}

}  // namespace

std::vector<Json> plan_add_ons(const ControlPlane& plane, const api::Tenant* tenant) {
  static const Manifests manifests("add_ons.yaml", add_ons_yaml);
  static const Json rules = problem_rules();
  const api::Cluster::Spec& spec = plane.cluster.spec;
  const api::Hosting::Images& images = plane.hosting.images;
  const api::Tenant::Spec people = tenant != nullptr ? tenant->spec : api::Tenant::Spec();
  const std::string& running = plane.status().release;
  const Json values{
      {"address", plane.status().address},
      {"pods", join(plane.prefixes(&api::Cluster::PrefixNames::pods), ",")},
      {"dnsAddress", plane.prefixes(&api::Cluster::PrefixNames::services).front().first() +
                         dns_address_in_services},
      {"admins", rbac_subjects(people.admins)},
      {"viewers", rbac_subjects(people.viewers)},
      {"images", images.kubernetes},
      // kube-proxy must not be newer than any API server.
      {"release", running.empty() ? plane.wanted_release() : running},
      {"dnsImage", images.core_dns},
      {"detectorImage", images.problem_detector}};
  std::vector<Json> objects;
  manifests.add_to(objects, "always", values);
  if (spec.has_kube_proxy) manifests.add_to(objects, "kubeProxy", values);
  if (spec.has_core_dns) manifests.add_to(objects, "coreDNS", values);
  if (spec.has_problem_detector && !images.problem_detector.empty()) {
    objects.push_back(rules);
    manifests.add_to(objects, "problemDetector", values);
  }
  return objects;
}

}  // namespace nimbus::controller
