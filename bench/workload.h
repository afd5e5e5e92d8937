// The job that every contender does in `route`, and the packets that it is given.
#pragma once

#include "config/network.h"
#include "net/frames.h"

namespace nimbus::bench {

enum class Direction : uint8_t { host_to_fabric, fabric_to_host };

struct Workload {
  static constexpr size_t route_count = 10'000;
  static constexpr size_t vtep_count = 64;
  static constexpr Vni vni{100'100};
  static constexpr Ip4 vtep{{192, 0, 2, 1}};
  static constexpr Ip4 host{{10, 0, 0, 1}};
  static constexpr Mac host_mac{{2, 0, 0, 0, 0, 1}};
  static constexpr Mac router_mac{{2, 0, 0, 0, 0, 2}};
  static constexpr Mac uplink_mac{{2, 0, 0, 0, 0, 3}};
  static constexpr Mac switch_mac{{2, 0, 0, 0, 0, 4}};

  static config::StaticRoute route(size_t nth);
  static config::Network network();

  // UDP frames, a flow to a route, in an order that is shuffled but always the same.
  static std::vector<Bytes> frames(Direction direction, size_t flows = route_count,
                                   size_t size = 64);

  // Empty if `frame` is what a router should have made of one of those.
  static std::string fault_in(ByteView frame, Direction direction);
};

}  // namespace nimbus::bench
