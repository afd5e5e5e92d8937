// As much of an EndpointSlice as a load balancer needs: its ports, and which Nodes can serve them.
#pragma once

#include "kube/service.h"

namespace nimbus::kube {

struct EndpointSlice {
  static constexpr Kind kind{"discovery.k8s.io/v1", "EndpointSlice", "endpointslices"};
  static constexpr const char* service_label = "kubernetes.io/service-name";
  // The label selector for those that a load balancer may have.
  static constexpr const char* of_proxied_services =
      "kubernetes.io/service-name,!service.kubernetes.io/headless";

  // In kube-proxy's order of preference. It gives an unready one no new connection.
  enum class State : uint8_t { ready, terminating, unready };

  Meta meta;
  std::string family;
  std::vector<Port> ports;
  std::map<std::string, State> nodes;  // The state of the best endpoint on each.

  static EndpointSlice read(const Field& object);
  // Of the little that is kept of it.
  size_t footprint(const Field& object) const;
};

}  // namespace nimbus::kube
