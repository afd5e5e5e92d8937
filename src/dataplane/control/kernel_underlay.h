// Finds the paths to other VTEPs. The kernel keeps the uplinks, for the routing daemon; this
// follows its routes and neighbours by netlink, and has it resolve the neighbours that we need.
#pragma once

#include <set>

#include "dataplane/tables/tables.h"

struct mnl_socket;

namespace nimbus::dataplane {

class KernelUnderlay {
 public:
  struct Uplink {
    PortId port{};
    config::Port config;
    Mac device_mac;
  };

  explicit KernelUnderlay(std::vector<Uplink> uplinks);

  int fd() const;
  // Whether the kernel has reported a change since the last call.
  bool take_changes() const;

  UnderlayRoutes paths_to(const std::set<Ip4>& vteps) const;

 private:
  std::vector<Uplink> uplinks_;
  std::shared_ptr<mnl_socket> events_;
};

}  // namespace nimbus::dataplane
