#include "controller/networks/balancer_endpoints.h"

#include <bitset>

#include "base/text.h"
#include "controller/networks/balancer_filters.h"

namespace nimbus::controller {
namespace {

using EndpointState = kube::EndpointSlice::State;
using PortSet = std::bitset<limits::max_balancer_ports>;

// Pairs the ports of slices with those of their Service.
class PortIndex {
 public:
  explicit PortIndex(const kube::Service& service) {
    for (const kube::Port& port : service.ports)
      if (positions_.size() < limits::max_balancer_ports)
        positions_.try_emplace({port.name, port.protocol}, positions_.size());
  }

  std::optional<size_t> position_of(const kube::Port& of_slice) const {
    const auto found = positions_.find({of_slice.name, of_slice.protocol});
    if (found == positions_.end() || of_slice.number == 0) return std::nullopt;
    return found->second;
  }

  PortSet served_by(const kube::EndpointSlice& slice) const {
    PortSet served;
    for (const kube::Port& port : slice.ports)
      if (const auto position = position_of(port)) served.set(*position);
    return served;
  }

 private:
  std::map<std::pair<std::string_view, std::string_view>, size_t> positions_;
};

}  // namespace

BalancerEndpoints::BalancerEndpoints(const ClusterView& view) {
  for (const kube::Service& service : view.services)
    if (service.wants_load_balancer) slices_[service.meta.id];
  if (slices_.empty()) return;
  for (const kube::EndpointSlice& slice : view.endpoint_slices) {
    const Name service{slice.meta.id.namespace_name,
                       value_in(slice.meta.labels, kube::EndpointSlice::service_label)};
    if (const auto found = slices_.find(service); found != slices_.end())
      found->second.push_back(&slice);
  }
}

std::vector<const kube::EndpointSlice*> BalancerEndpoints::slices_of(const kube::Service& service,
                                                                     Family family) const {
  std::vector<const kube::EndpointSlice*> slices = slices_.at(service.meta.id);
  std::erase_if(slices, [&](const auto* slice) { return slice->family != family_name(family); });
  return slices;
}

// With named target ports, a Pod may serve only some of its Service's ports.
EndpointsByNode BalancerEndpoints::by_node(const kube::Service& service, Family family) const {
  const PortIndex index(service);
  EndpointsByNode nodes;
  std::map<std::string_view, PortSet> ready_on;
  PortSet ready_anywhere;
  for (const kube::EndpointSlice* slice : slices_of(service, family)) {
    const PortSet served = index.served_by(*slice);
    const bool is_used = served.any();
    for (const auto& [node, state] : slice->nodes) {
      LocalEndpoints& best = nodes.try_emplace(node, LocalEndpoints::unready).first->second;
      if (is_used && state == EndpointState::terminating) best = LocalEndpoints::terminating;
      if (!is_used || state != EndpointState::ready) continue;
      ready_on[node] |= served;
      ready_anywhere |= served;
    }
  }
  for (const auto& [node, served] : ready_on)
    nodes[std::string(node)] =
        served == ready_anywhere ? LocalEndpoints::ready : LocalEndpoints::ready_on_some_ports;
  return nodes;
}

std::set<config::ServicePort> BalancerEndpoints::ports(const kube::Service& service,
                                                       Family family) const {
  const PortIndex index(service);
  std::set<config::ServicePort> found;
  for (const kube::EndpointSlice* slice : slices_of(service, family))
    for (const kube::Port& port : slice->ports)
      if (found.size() <= limits::max_balancer_ports && index.position_of(port))
        if (const auto served = service_port_of(port)) found.insert(*served);
  return found;
}

}  // namespace nimbus::controller
