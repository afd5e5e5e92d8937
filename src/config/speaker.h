// What the data plane and the BGP speaker agree on. The data plane relays the speaker's packets by
// a TUN device, and each tells the other its whole state, in a line of JSON, whenever that changes.
#pragma once

#include <map>
#include <set>

#include "config/bgp.h"
#include "config/platform.h"
#include "net/headers.h"

namespace nimbus::config::speaker {

inline constexpr const char* default_socket = "/run/nimbus/speaker.sock";
inline constexpr Be16 bgp_port{179};
inline constexpr Be16 bfd_port{3784};

// The speaker knows a peer only by its link and by which of our addresses it has called, so peers
// in different VPCs may have the same address and none can pass for another.
struct Caller {
  PortId port{};
  Family family{};
  bool calls_common_address = false;  // That of the boot server, and not its gateway's.

  Ip4 address() const {
    const int way = (family == Family::v4 ? 4 : 6) + (calls_common_address ? 1 : 0);
    return {{169, 254, uint8_t(way), uint8_t(index(port) + 1)}};
  }

  static std::optional<Caller> at(const Ip& address) {
    const auto bytes = address.v4().bytes;
    const Caller caller{PortId(bytes[3] - 1), bytes[2] < 6 ? Family::v4 : Family::v6,
                        bytes[2] % 2 == 1};
    const bool fits = index(caller.port) < max_ports && Ip(caller.address()) == address;
    return fits ? std::optional(caller) : std::nullopt;
  }
  auto operator<=>(const Caller&) const = default;
};

struct Link {
  std::string name;
  uint64_t identity = 0;  // Of its attachment. Sessions end when it changes.
  Bgp bgp;
  std::vector<Ip> gateways;  // The next hops of our routes, one of each family at most.
  bool is_usable = true;     // If not, the peer is told of no routes, so that it uses another way.
  bool has_carrier = true;

  bool operator==(const Link&) const = default;
};

struct Report {
  uint64_t identity = 0;
  std::string state;  // Idle, Established, or Restarting while its routes are kept for it.
  std::string problem;
  bool has_bfd = false;
  std::set<Family> complete;  // The peer has had time to send all its routes of these.
  size_t refused = 0;
  std::set<Prefix> routes;

  bool operator==(const Report&) const = default;
};

using Links = std::map<PortId, Link>;
using Reports = std::map<PortId, Report>;

Json write_links(const Links& links);
Links read_links(const Field& field);
Json write_reports(const Reports& reports);
Reports read_reports(const Field& field);

}  // namespace nimbus::config::speaker
