// A host port has carrier only while it or a VLAN on it is in a VPC, and loses it for a moment when
// its own addresses change. That is how a host learns to ask for a lease now, not when its old one
// runs out. A port that no DHCP client is behind keeps its carrier for its VLANs' sake.
#pragma once

#include "base/time.h"
#include "dataplane/ports/kernel_interface.h"
#include "dataplane/tables/tables.h"

namespace nimbus::dataplane {

class HostLinks {
 public:
  // Ports that are attached in `tables` keep their carrier, so a restart disturbs no host.
  HostLinks(const config::Platform& platform, const Tables& tables);

  void follow(const Tables& tables, Instant now);
  // For an edge that stops, so that the routers beyond it turn to another at once.
  void lower_all() const;

 private:
  using Lease = std::optional<std::pair<Vni, std::vector<config::HostAddress>>>;

  struct HostLink {
    PortId port;
    KernelInterface interface;
    Lease lease;
    bool up = false;
    Instant may_rise_at;
  };

  static Lease lease_on(PortId port, const Tables& tables);

  std::vector<HostLink> links_;
};

}  // namespace nimbus::dataplane
