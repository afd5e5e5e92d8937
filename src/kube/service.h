// As much of a Service and its EndpointSlices as a load balancer needs.
#pragma once

#include "kube/condition.h"
#include "kube/core.h"

namespace nimbus::kube {

struct Service {
  static constexpr Kind kind{"v1", "Service", "services"};

  Meta meta;
  Labels annotations;
  bool wants_load_balancer = false;  // Of whoever is the default.
  bool is_local = false;             // A Node sends its traffic only to Pods of its own.
  bool has_client_affinity = false;
  bool has_external_ips = false;
  bool may_have_one_family = false;  // It only prefers to have both.
  std::vector<std::string> families;
  std::vector<Port> ports;
  std::vector<std::string> source_ranges;
  std::string asked_address;
  std::vector<Ingress> ingress;
  Conditions conditions;

  static Service read(const Field& object);
};

// Its ports, and which Nodes can serve them.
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
