// The slow path: the router that each host sees. It runs on the control thread, takes the packets
// that workers cannot finish, and gives back frames to send. It does no I/O.
#pragma once

#include "dataplane/gateway/boot.h"
#include "dataplane/gateway/discovery.h"
#include "dataplane/gateway/neighbours.h"

namespace nimbus::dataplane {

// A packet as a worker left it: parsed, and out of its tunnel if it came in one.
struct Request {
  ByteView frame;
  PortId port{};
  Vni vni{};
  Verdict verdict;
  unsigned mtu = 0;  // Of its way on.
};

struct Outgoing {
  PortId port{};
  Bytes frame;
};

struct GatewayOutput {
  std::vector<Outgoing> frames;
  std::vector<std::pair<PortId, Drop>> drops;
  std::vector<Bytes> for_boot_server;
  std::vector<Bytes> for_speaker;
};

class Gateway {
 public:
  Verdict handle(const Request& request, const Tables& tables, Instant now);

  void handle_from_boot_server(ByteView packet, const Tables& tables);
  void handle_from_speaker(ByteView packet, const Tables& tables);

  // Follows the config, advertises, and probes neighbours.
  void tick(const Tables& tables, Instant now);

  GatewayOutput take_output() { return std::exchange(output_, {}); }
  std::optional<NeighbourTable> take_neighbours() { return neighbours_.take_table(); }
  uint64_t dhcp_replies(PortId port) const { return dhcp_replies_.at(index(port)); }

 private:
  // One request, with what it refers to.
  struct Exchange {
    const Tables& tables;
    const VpcTable& vpc;
    PortId port;
    std::optional<Link> link;  // Absent for a packet from the fabric.
    Mac sender;
    ByteView payload;
    unsigned mtu;
    Instant now;
  };

  struct PortState {
    Vni vni{};
    std::vector<config::Segment> segments;
    std::vector<Bytes> advertisements;
    Instant next_advertisement;
    Duration interval{};
  };

  Verdict dispatch(const Exchange& exchange, Verdict why);
  Verdict serve_link(const Exchange& exchange, const Link& link);
  Verdict serve(const Exchange& exchange, const Datagram& datagram);
  static Verdict relay(const Exchange& exchange, Answer packet, std::vector<Bytes>& queue);
  void relay_back(const Attachment& attachment, const Answer& packet);
  Verdict serve_udp(const Exchange& exchange, const Link& link, const Datagram& datagram);
  Verdict discover(const Exchange& exchange, const Link& link, const Discovered& discovered);
  void report(const Exchange& exchange, Drop reason);
  Verdict reply(const Exchange& exchange, const Answer& packet);
  Verdict forward(const Exchange& exchange, ByteView packet);
  void follow_config(PortId port, const Attachment& attachment, Instant now);

  Neighbours neighbours_;
  BootRelay boot_;
  std::map<PortId, PortState> ports_;
  std::array<uint64_t, max_ports> dhcp_replies_{};
  GatewayOutput output_;
};

}  // namespace nimbus::dataplane
