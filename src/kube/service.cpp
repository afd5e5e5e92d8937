#include "kube/service.h"

namespace nimbus::kube {

Service Service::read(const Field& object) {
  const Field spec = object["spec"];
  Service service{.meta = Meta::read(object)};
  service.wants_load_balancer =
      spec["type"].text_or_empty() == "LoadBalancer" && !spec["loadBalancerClass"];
  if (!service.wants_load_balancer) return service;
  service.annotations = object["metadata"]["annotations"].texts();
  service.is_local = spec["externalTrafficPolicy"].text_or_empty() == "Local";
  service.selector = spec["selector"].texts();
  service.families = spec["ipFamilies"].list<std::string>();
  service.asked_address = spec["loadBalancerIP"].text_or_empty();
  for (const Field& ingress : object["status"]["loadBalancer"]["ingress"].items())
    service.addresses.push_back(ingress["ip"].text_or_empty());
  service.conditions = read_conditions(object["status"]);
  return service;
}

}  // namespace nimbus::kube
