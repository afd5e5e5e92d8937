// The job that every contender is given, and the packets that it does it on.
#pragma once

#include "config/network.h"
#include "net/frames.h"

namespace nimbus::bench {

enum class Direction : uint8_t { host_to_fabric, fabric_to_host };

constexpr const char* name(Direction direction) {
  return direction == Direction::host_to_fabric ? "host-to-fabric" : "fabric-to-host";
}

struct Workload {
  static constexpr size_t route_count = 10'000;
  static constexpr size_t routes_per_vtep = 160;
  static constexpr size_t vtep_count = (route_count + routes_per_vtep - 1) / routes_per_vtep;
  static constexpr Vni vni{100'100};
  static constexpr Ip4 vtep{{192, 0, 2, 1}};
  static constexpr config::NatBlock nat_block{{{203, 0, 113, 1}}, {1024, 65'535}};
  static constexpr Ip4 balancer{{203, 0, 113, 9}};
  static constexpr uint16_t balancer_port = 443;
  static constexpr Mac host_mac{{2, 0, 0, 0, 0, 1}};
  static constexpr Mac router_mac{{2, 0, 0, 0, 0, 2}};
  static constexpr Mac uplink_mac{{2, 0, 0, 0, 0, 3}};
  static constexpr Mac switch_mac{{2, 0, 0, 0, 0, 4}};

  // The frames of one TCP connection, from its SYN to the last ACK, and which way each goes.
  static constexpr std::array connection_steps{
      Direction::host_to_fabric, Direction::fabric_to_host, Direction::host_to_fabric,
      Direction::host_to_fabric, Direction::fabric_to_host, Direction::host_to_fabric};

  Family family = Family::v4;
  size_t rule_count = 0;  // With none, no connection is tracked.
  Protocol protocol = Protocol::udp;
  bool translates = false;
  bool balances = false;   // Clients on the Internet open the flows, to a load balancer's address.
  bool is_peered = false;  // The routes are those of another VPC.

  static Ip4 far_vtep(size_t nth) { return {{192, 0, 2, static_cast<uint8_t>(100 + nth)}}; }
  Ip host() const;
  Vni inbound_vni() const { return is_peered ? Vni{1} : vni; }
  Ip own_end() const { return balances ? balancer : host(); }  // Of each flow, before any NAT.
  // The `nth` /24, or /64, of the 256 that a VTEP has.
  Prefix subnet(size_t far, size_t nth) const;
  config::StaticRoute route(size_t nth) const;
  // Each allows one port at 16 routes. Every flow needs one, and they are spread evenly.
  config::Rule rule(size_t nth) const;
  config::Network network() const;

  // UDP from the host, a frame for each flow, in an order that is shuffled but always the same.
  // An IPv6 one is at least 66 bytes.
  std::vector<Bytes> frames(size_t flows, size_t size = 64) const;
  // To one of those, as it has come out of the tunnel.
  Bytes reply_to(ByteView tunnelled) const;
  // The same, from the frame as the host sent it.
  Bytes request_for(ByteView frame) const;
  // Each has its step as its IP id, and its connection's number in the top of its sequence number.
  std::vector<Bytes> connection(size_t nth) const;

  // Empty if `frame` is what a router should have made of one of these.
  std::string fault_in(ByteView frame, Direction direction) const;

 private:
  struct FlowEnds {
    size_t route;
    Be16 source_port;
    Be16 destination_port;
  };

  FlowEnds ends_of(size_t flow) const;
  config::StaticRoute route_to(const Ip& address) const;
  Bytes from_fabric(ByteView packet, const Ip& source, Be16 entropy) const;
};

}  // namespace nimbus::bench
