// All that workers read. A Tables value never changes: the control thread builds another, which
// shares the parts that are the same, and swaps it in under RCU.
#pragma once

#include <memory>

#include "config/platform.h"
#include "dataplane/esp/key_table.h"
#include "dataplane/tables/firewall.h"
#include "dataplane/tables/port_ids.h"
#include "dataplane/tables/public_table.h"
#include "dataplane/tables/rate_limits.h"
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

// What a host port, or a VLAN on one, is attached to; empty for an uplink or a port in no VPC.
struct Attachment {
  PortId port{};
  const VpcTable* vpc = nullptr;
  const config::Interface* interface = nullptr;
  const Firewall* firewall = nullptr;  // Unless it is stateless.

  // Its flows end when the first changes, and are checked when the second does.
  uint64_t identity = 0;
  uint64_t addressing = 0;

  PortId wire = port;  // The port that a VLAN is on.
  uint16_t vlan = 0;
  bool has_carrier = true;  // Known only where routes depend on it.
  RateLimits* limits = nullptr;
  const PrefixTable<Prefix>* announced = nullptr;  // By BGP, from behind it.
  std::vector<const Names*> names;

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
  // A route does not hand over the parts of its prefix that are someone else's.
  bool announces(const Ip& address) const {
    return announced != nullptr && announced->find(address) != nullptr &&
           vpc->owners.find(address)->is_open;
  }
  const Names::Host* find_name(std::string_view name) const {
    for (const Names* of_vpc : names)
      if (const Names::Host* host = of_vpc->find(name)) return host;
    return nullptr;
  }
  bool looks_past_ip() const {
    return firewall != nullptr ||
           (interface != nullptr && (interface->boots || interface->bgp || !names.empty()));
  }
};

struct Tables {
  uint64_t serial = 0;  // Rises with each new value.
  Ip4 vtep;
  Mac router_mac;
  PortIds ports;
  std::vector<std::shared_ptr<const VpcTable>> vpcs;    // With the peers that have no port here.
  std::vector<std::pair<Vni, const VpcTable*>> by_vni;  // Sorted.
  const VpcTable* internet = nullptr;                   // One of `vpcs`.
  std::shared_ptr<const PublicTable> public_table;
  std::array<Attachment, max_ports> attachments;
  std::vector<std::shared_ptr<const void>> owned;  // What those point to.
  uint32_t ports_with_vlans = 0;                   // A bit for each.
  bool has_firewalls = false;
  bool has_limits = false;
  bool has_peers = false;
  bool has_exports = false;   // Whether any interface reaches only part of its VPC.
  unsigned log_interval = 0;  // In seconds; zero if flows are not logged.
  std::shared_ptr<const Underlay> underlay;
  std::shared_ptr<const NeighbourTable> neighbours;
  std::shared_ptr<const KeyTable> keys;
  SwitchPorts switch_ports;
  bool offloads = false;  // Whether any of those are joined.

  bool is_edge() const { return internet != nullptr && internet->role == VpcTable::Role::edge; }
  const Attachment& attachment(PortId port) const { return attachments[index(port)]; }

  // Whether it has other members, and the underlay leads to none of them.
  bool is_cut_off_from(const VpcTable& vpc) const {
    bool has_others = false;
    for (const config::Member& member : vpc.config.members) {
      if (member.vtep == vtep || member.vtep == config::no_vtep) continue;
      if (underlay->find(member.vtep) != nullptr) return false;
      has_others = true;
    }
    return has_others;
  }

  bool has_vlans(PortId port) const { return (ports_with_vlans >> index(port) & 1) != 0; }

  const VpcTable* vpc(Vni vni) const {
    const auto found =
        std::ranges::lower_bound(by_vni, vni, {}, &std::pair<Vni, const VpcTable*>::first);
    return found != by_vni.end() && found->first == vni ? found->second : nullptr;
  }
};

}  // namespace nimbus::dataplane
