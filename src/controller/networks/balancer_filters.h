// Which ports and clients a Service's address admits. What cannot be enforced is not admitted.
#pragma once

#include "controller/model/cluster_changes.h"

namespace nimbus::controller {

// Nothing if a DPU cannot serve it.
std::optional<config::ServicePort> service_port_of(const kube::Port& port);

// One serves all the addresses of a cluster, which share the limits.
class BalancerFilters {
 public:
  // Fills in the ports, sources and affinity. Returns false, and leaves them empty, if the address
  // must admit nothing.
  bool fill(config::SharedAddress& shared, const kube::Service& service, Events& problems);

 private:
  size_t ports_ = 0;
  size_t sources_ = 0;
};

}  // namespace nimbus::controller
