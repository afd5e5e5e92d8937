// Gives each VLAN on a host port a PortId of its own, so that the stages, the flows and the
// counters treat it as a port. A VLAN keeps its id for as long as it is configured.
#pragma once

#include "config/network.h"
#include "config/platform.h"

namespace nimbus::dataplane {

class PortIds {
 public:
  PortIds() = default;
  // `vlans` is what vlans() gave in an earlier process.
  explicit PortIds(const config::Platform& platform, const std::vector<std::string>& vlans = {});

  void follow(const config::Network& network);

  PortId of(const config::Interface& interface) const;
  // Refuses a name that is neither a port's nor a VLAN's.
  PortId read(const Field& field) const;
  // Empty if the id is free.
  const std::string& name(PortId port) const { return names_[index(port)]; }
  bool is_vlan(PortId port) const { return index(port) >= port_count_; }
  std::vector<std::string> vlans() const;

  bool operator==(const PortIds&) const = default;

 private:
  size_t port_count_ = 0;
  std::array<std::string, max_ports> names_;
};

}  // namespace nimbus::dataplane
