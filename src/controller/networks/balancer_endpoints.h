// Where a Service's endpoints are, by its EndpointSlices, as kube-proxy reads them.
#pragma once

#include "controller/model/cluster_view.h"

namespace nimbus::controller {

// What the endpoints on one Node can take, best first.
enum class LocalEndpoints : uint8_t { ready, ready_on_some_ports, terminating, unready };
using EndpointsByNode = std::map<std::string, LocalEndpoints>;

// As Services and EndpointSlices spell it.
inline const char* family_name(Family family) { return family == Family::v4 ? "IPv4" : "IPv6"; }

class BalancerEndpoints {
 public:
  explicit BalancerEndpoints(const ClusterView& view);

  EndpointsByNode by_node(const kube::Service& service, Family family) const;
  // Those on which its endpoints listen.
  std::set<config::ServicePort> ports(const kube::Service& service, Family family) const;

 private:
  std::vector<const kube::EndpointSlice*> slices_of(const kube::Service& service,
                                                    Family family) const;

  std::map<Name, std::vector<const kube::EndpointSlice*>> slices_;  // By Service.
};

}  // namespace nimbus::controller
