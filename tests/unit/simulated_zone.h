// Three DPUs of three workers each and an edge, which exchange real frames and routes.
//
//   DPU      Port  VPC    Host                       NAT ports of 203.0.113.128
//   a  (.1)  eth0  blue   10.0.1.1, 2001:db8:1::1    1024-2023    and 10.0.8.0/28 routed to it
//            eth1  red    10.0.1.1                   2024-3023
//   b  (.2)  eth0  blue   10.0.1.3, 2001:db8:1::3    3024-4023    and the public address
//   203.0.113.1 c  (.3)  eth0  green  10.0.1.1                   4024-5023 edge     eth0
//   198.51.100.1, and all the Internet behind it
#pragma once

#include "base/files.h"
#include "net/socket.h"
#include "simulated_dpu.h"

namespace nimbus {

inline std::ostream& operator<<(std::ostream& out, const IpAndPort& end) {
  return out << end.text();
}

}  // namespace nimbus

namespace nimbus::dataplane {

enum class Host : uint8_t { a, red, b, c, internet };
enum class Box : uint8_t { a, b, c, edge };

inline const Ip a4 = "10.0.1.1"_ip;
inline const Ip b4 = "10.0.1.3"_ip;
inline const Ip a6 = "2001:db8:1::1"_ip;
inline const Ip b6 = "2001:db8:1::3"_ip;
inline const Ip far4 = "198.51.100.1"_ip;
inline const Ip far6 = "2001:db8:ffff::1"_ip;
inline const Ip nat_address = "203.0.113.128"_ip;
inline const Ip public_address = "203.0.113.1"_ip;

struct Arrival {
  Host host{};
  Bytes packet;

  Datagram datagram() const { return Datagram::parse(packet).value(); }
  IcmpHeader icmp() const { return Reader(datagram().payload).read<IcmpHeader>(); }
  ByteView quote() const { return datagram().payload.subspan(sizeof(IcmpHeader)); }
  // An ICMP query's identifier stands for both its ports.
  IpAndPort source() const;
  IpAndPort destination() const;
};

struct Journey {
  std::vector<Arrival> arrivals;
  std::optional<Drop> drop;
  size_t drops = 0;
  std::vector<Bytes> frames;  // Those that crossed the fabric.

  // Fails unless exactly one packet arrived.
  Arrival only() const;
  bool reached(Host host) const {
    return !drop && arrivals.size() == 1 && arrivals[0].host == host;
  }
};

class SimulatedZone {
 public:
  explicit SimulatedZone(uint32_t flows = 65'536, unsigned workers = 3);

  // Fails if a checksum of anything that arrives is wrong.
  Journey send(Host from, ByteView packet);
  Journey advance(Duration time);

  // The change goes through JSON and the config's checks; memberships and routes then follow.
  void change(Host host, const std::function<void(config::Vpc&, config::Interface&)>& edit);
  // Each is a policy's YAML, without its name.
  void set_policies(Host host, const std::vector<std::string>& policies);
  void set_policies_to(Host host, std::vector<config::Policy> policies);

  // Starts its data plane again, with the flows that it had.
  void set_workers(Box box, unsigned workers);

  // Tells each DPU of the others' prefixes, keys and routes.
  void converge();

  // Follows a trace from DPU to DPU; returns its steps and verdict.
  Json trace(Host from, Json request);
  std::vector<Field> flows(Host host);
  std::vector<uint64_t> hits(Host host);

  SimulatedDpu& operator[](Box box) { return *dpus_.at(static_cast<size_t>(box)); }

  // Where the border sends what is for that address, which several DPUs announce.
  std::optional<Box> landing;
  Ip landing_address = nat_address;

 private:
  void carry(Box from, const Fate& fate, Journey& journey);

  TemporaryDirectory directory_;
  std::vector<std::unique_ptr<SimulatedDpu>> dpus_;
  std::vector<evpn::Route> routes_;
};

Bytes udp_between(const IpAndPort& from, const IpAndPort& to, size_t size = 8, uint8_t ttl = 64);
Bytes echo(const Ip& from, const Ip& to, uint16_t identifier, bool is_reply = false);
// About `packet`, to its sender.
Bytes error_about(ByteView packet, const Ip& from, IcmpHeader header, size_t quoted = 548);
// Splits either family into pieces with this much data each.
std::vector<Bytes> in_fragments(ByteView packet, size_t each, uint16_t id = 77);

struct Segment {
  uint8_t flags = TcpHeader::ack;
  uint32_t sequence = 0;
  uint32_t acknowledgement = 0;
  size_t size = 0;
  uint16_t window = 1000;
  std::optional<uint8_t> scale;
};

Bytes tcp_between(const IpAndPort& from, const IpAndPort& to, const Segment& segment);

inline constexpr uint8_t syn = TcpHeader::syn;
inline constexpr uint8_t ack = TcpHeader::ack;
inline constexpr uint8_t fin = TcpHeader::fin;
inline constexpr uint8_t rst = TcpHeader::rst;

// The client's first sequence number is 100, and the server's 5000.
struct Connection {
  SimulatedZone& zone;
  Host client;
  IpAndPort source;
  Host server;
  IpAndPort destination;
  IpAndPort seen_source = source;  // By the server, once the client's first segment has arrived.
  IpAndPort seen_destination = destination;

  Journey forth(const Segment& segment);
  Journey back(const Segment& segment) const;

  bool open();
  bool close();
  bool carries() {
    return forth({ack, 101, 5001}).reached(server) && back({ack, 5001, 101}).reached(client);
  }
};

}  // namespace nimbus::dataplane
