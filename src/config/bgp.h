// BGP with what is behind an interface: a host's own speaker, or a tenant's router.
#pragma once

#include <optional>
#include <vector>

#include "base/field.h"
#include "config/limits.h"
#include "net/address.h"

namespace nimbus::config {

// What hosts know their DPU by. The defaults of Calico, Cilium and MetalLB use others.
inline constexpr uint32_t gateway_asn = 65534;

struct Bgp {
  uint32_t asn = gateway_asn;
  std::optional<uint32_t> peer_asn;  // Any other than ours, if there is none.
  std::vector<Prefix> imports;       // The peer's routes must lie within these.
  std::vector<Prefix> exports;       // If there are any, it is told of them and reaches no other.
  unsigned max_routes = limits::max_host_routes;
  unsigned bfd_milliseconds = 0;  // Zero: BFD is answered if the peer begins it.

  bool imports_address(const Ip& address) const {
    return any_contains(imports, Prefix::host(address));
  }
  bool operator==(const Bgp&) const = default;
};

// Generated from schema/dataplane.yaml.
Bgp read_bgp(const Field& field);
Json write_bgp(const Bgp& bgp);

}  // namespace nimbus::config
