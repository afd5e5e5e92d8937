#include "kube/service.h"

#include <algorithm>

namespace nimbus::kube {
namespace {

// An endpoint that says nothing of itself is ready.
EndpointSlice::State read_endpoint_state(const Field& conditions) {
  using enum EndpointSlice::State;
  if (conditions["ready"].value_or(true)) return ready;
  return conditions["serving"].value_or(true) && conditions["terminating"].value_or(false)
             ? terminating
             : unready;
}

}  // namespace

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

EndpointSlice EndpointSlice::read(const Field& object) {
  EndpointSlice slice{.meta = Meta::read(object)};
  slice.family = object["addressType"].text_or_empty();
  slice.ports = object["ports"].each(Port::read);
  for (const Field& endpoint : object["endpoints"].items()) {
    if (!endpoint["nodeName"]) continue;
    State& best =
        slice.nodes.try_emplace(endpoint["nodeName"].text(), State::unready).first->second;
    best = std::min(best, read_endpoint_state(endpoint["conditions"]));
  }
  return slice;
}

size_t EndpointSlice::footprint(const Field& object) const {
  constexpr size_t for_each_node = 128;
  size_t bytes = sizeof *this + family.size() + kube::footprint(object["metadata"]);
  for (const Port& port : ports) bytes += sizeof port + port.name.size() + port.protocol.size();
  for (const auto& [node, state] : nodes) bytes += for_each_node + node.size();
  return bytes;
}

}  // namespace nimbus::kube
