// What a DPU is told of load balancers.
#pragma once

#include "config/policy.h"

namespace nimbus::config {

// An address that several hosts may have at once, as a load balancer's is. It is not translated.
struct SharedAddress {
  Ip address;
  bool is_public = false;
  std::vector<ServicePort> ports;    // Sorted. With none, anything is let in.
  std::vector<Prefix> sources;       // With none, any client is let in.
  bool has_client_affinity = false;  // All connections from one address go to one host.
  bool is_draining = false;  // This host gets no new connection, unless all others drain too.

  bool serves(Protocol protocol, uint16_t port) const {
    return ports.empty() || std::ranges::binary_search(ports, ServicePort{protocol, port});
  }
  bool admits(const Ip& client) const {
    return sources.empty() || any_contains(sources, Prefix::host(client));
  }
  bool operator==(const SharedAddress&) const = default;
};

// A Node may send a load balancer's connection on to another Node, from its own address. The
// policies have judged the real client at the first Node, so they do not judge that second hop.
struct Backends {
  std::vector<Prefix> pods;        // A member of the VPC with a block of these is a fellow Node.
  std::vector<ServicePort> ports;  // Sorted. Those of the Services' endpoints.

  bool operator==(const Backends&) const = default;
};

}  // namespace nimbus::config
