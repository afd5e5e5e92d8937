// What the generated readers and writers of the network model call. The names are those that
// schema/ gives as a `codec`, `parentCodec` or `afterRead`.
#pragma once

#include "base/json.h"
#include "config/network.h"
#include "config/platform.h"
#include "config/upgrade.h"

namespace nimbus::config {

// Values whose C++ type is not their JSON type.
inline void read_vni(const Field& field, Vni& vni) { vni = Vni{field.as<uint32_t>()}; }
inline Json write_vni(Vni vni) { return number(vni); }
inline void read_port_range(const Field& field, PortRange& range) { range = field.as<PortRange>(); }
inline Json write_port_range(PortRange range) {
  return range.size() == 1 ? Json(range.first) : Json(range);
}
void read_traffic_key(const Field& field, TrafficKey& key);
Json write_traffic_key(const TrafficKey& key);
void read_internet_edge(const Field& field, Vpc& internet);
Json write_internet_edge(const Vpc& internet);
Interface read_edge_link(const Field& field);
Json write_edge_link(const Interface& link);

// Checks of one field. check.h has those of how they fit together.
void check_unicast(const Field& field, Mac mac);
void check_unicast(const Field& field, const Ip& address);
void check_addresses(const Field& field, const HostAddress& host);
void check_addresses(const Field& field, const Segment& segment);
void check_domains(const Field& field, Dns& dns);
void check_ports(const Field& field, const Rule& rule);
void check_cpus(const Field& field, const Tuning& tuning);
void check_id(const Field& field, const Encryption& encryption);
void check_format(const Field& field, int format);
void refuse_empty(const Field& list, const auto& items) {
  if (items.empty()) list.refuse("is empty; list something, or leave it out to match all");
}

// Members that are worked out.
void trim_domains(const Field& field, Dns& dns);
inline void sort_ports(const Field& /*field*/, std::vector<ServicePort>& ports) {
  std::ranges::sort(ports);
}
inline void make_stateless(const Field& /*field*/, Interface& link) {
  link.primary = link.stateful = false;
}
inline void add_id(const Field& field, Policy& policy) {
  if (!field["id"]) policy.id = policy.name;
}
void add_router_mac(const Field& field, auto& with_vtep) {
  if (!field["routerMac"]) with_vtep.router_mac = default_router_mac(with_vtep.vtep);
}

}  // namespace nimbus::config
