// All that workers read. A Tables value never changes: the control thread builds another, which
// shares the parts that are the same, and swaps it in under RCU.
#pragma once

#include <memory>

#include "config/platform.h"
#include "dataplane/esp/key_table.h"
#include "dataplane/tables/firewall.h"
#include "dataplane/tables/public_table.h"
#include "dataplane/tables/switch_ports.h"
#include "dataplane/tables/underlay.h"

namespace nimbus::dataplane {

struct Neighbour {
  PortId port{};
  Ip address;

  auto operator<=>(const Neighbour&) const = default;
};

// The endpoints found on attached segments.
using NeighbourTable = std::map<Neighbour, Mac>;

// What a host port is attached to; empty for an uplink or a port in no VPC.
struct Attachment {
  PortId port{};
  const VpcTable* vpc = nullptr;
  const config::Interface* interface = nullptr;
  const Firewall* firewall = nullptr;  // Unless it is stateless.

  // Its flows end when the first changes, and are checked when the second does.
  uint64_t identity = 0;
  uint64_t addressing = 0;

  explicit operator bool() const { return vpc != nullptr; }
  // These cost one lookup, however many shared addresses it has.
  const NextHop* shared_hop(const Ip& address) const {
    const NextHop* hop = interface->shared.empty() ? nullptr : vpc->routes.find(address);
    return hop != nullptr && hop->shared && hop->port == port ? hop : nullptr;
  }
  const config::SharedAddress* find_shared(const Ip& address) const {
    const NextHop* hop = shared_hop(address);
    return hop != nullptr ? &interface->shared[*hop->shared] : nullptr;
  }
  bool looks_past_ip() const {
    return firewall != nullptr || (interface != nullptr && interface->boots);
  }
};

struct Tables {
  uint64_t serial = 0;  // Rises with each new value.
  Ip4 vtep;
  Mac router_mac;
  std::vector<std::shared_ptr<const VpcTable>> vpcs;
  const VpcTable* internet = nullptr;  // One of `vpcs`.
  std::shared_ptr<const PublicTable> public_table;
  std::vector<Attachment> attachments;                     // By port.
  std::vector<std::shared_ptr<const Firewall>> firewalls;  // By port.
  std::shared_ptr<const Underlay> underlay;
  std::shared_ptr<const NeighbourTable> neighbours;
  std::shared_ptr<const KeyTable> keys;
  SwitchPorts switch_ports;
  bool offloads = false;  // Whether any of those are joined.

  bool is_edge() const { return internet != nullptr && internet->role == VpcTable::Role::edge; }
  const Attachment& attachment(PortId port) const { return attachments[index(port)]; }

  // There is at most a VPC to a port, and a scan of so few beats a hash.
  const VpcTable* vpc(Vni vni) const {
    for (const auto& table : vpcs)
      if (table->config.vni == vni) return table.get();
    return nullptr;
  }
};

}  // namespace nimbus::dataplane
