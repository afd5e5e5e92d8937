#include "kube/service.h"

#include "base/json.h"

namespace nimbus::kube {

Port Port::read(const Field& field) {
  Port port{.name = field["name"].text_or_empty()};
  port.protocol = field["protocol"].value_or(port.protocol);
  port.number = field["port"].value_or(0);
  return port;
}

Ingress Ingress::read(const Field& field) {
  Ingress ingress{.address = field["ip"].text_or_empty()};
  for (const Field& item : field["ports"].items()) {
    const Port port = Port::read(item);
    const std::string problem = item["error"].text_or_empty();
    ingress.ports.push_back({port.protocol, port.number, problem});
  }
  // An older API server does not store it.
  ingress.mode = field["ipMode"].value_or(ingress.mode);
  return ingress;
}

Json Ingress::to_json() const {
  Json json{{"ip", address}, {"ipMode", mode}};
  for (const PortStatus& port : ports) {
    json["ports"].push_back({{"protocol", port.protocol}, {"port", port.number}});
    if (!port.error.empty()) json["ports"].back()["error"] = port.error;
  }
  return json;
}

Service Service::read(const Field& object) {
  const Field spec = object["spec"];
  Service service{.meta = Meta::read(object)};
  service.conditions = read_conditions(object["status"]);
  service.wants_load_balancer =
      spec["type"].text_or_empty() == "LoadBalancer" && !spec["loadBalancerClass"];
  if (!service.wants_load_balancer) return service;
  service.annotations = object["metadata"]["annotations"].texts();
  service.is_local = spec["externalTrafficPolicy"].text_or_empty() == "Local";
  service.has_client_affinity = spec["sessionAffinity"].text_or_empty() == "ClientIP";
  service.has_external_ips = !spec["externalIPs"].items().empty();
  service.may_have_one_family = spec["ipFamilyPolicy"].text_or_empty() == "PreferDualStack";
  service.families = spec["ipFamilies"].list<std::string>();
  service.ports = spec["ports"].each(Port::read);
  service.source_ranges = spec["loadBalancerSourceRanges"].list<std::string>();
  service.asked_address = spec["loadBalancerIP"].text_or_empty();
  service.ingress = object["status"]["loadBalancer"]["ingress"].each(Ingress::read);
  return service;
}

}  // namespace nimbus::kube
