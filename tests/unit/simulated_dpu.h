// The real pipeline, tables and gateway, with vectors in place of ports.
//
//   fabric ── p0, p1 ── DPU 192.0.2.1 ── eth0 ── VPC blue, VNI 100100: 10.10.0.1, fd00:10::1
//                                     ── eth1 ── VPC red,  VNI 100200: the same addresses
//                                     ── eth2 ── no VPC
#pragma once

#include <deque>
#include <list>

#include "config/file.h"
#include "dataplane/gateway/epoch_exchange.h"
#include "dataplane/gateway/gateway.h"
#include "dataplane/stages/context.h"
#include "dataplane/tables/router.h"
#include "literals.h"

namespace nimbus::dataplane {

inline constexpr PortId p0{0};
inline constexpr PortId p1{1};
inline constexpr PortId eth0{2};
inline constexpr PortId eth1{3};
inline constexpr PortId eth2{4};
inline constexpr Vni blue{100100};
inline constexpr Vni red{100200};
inline constexpr Mac host_mac{{2, 0, 0, 0, 1, 0}};
inline constexpr Mac peer_mac{{2, 0, 0, 0, 0, 2}};
inline constexpr Ip4 own_vtep{{192, 0, 2, 1}};
inline constexpr Ip4 peer_vtep{{192, 0, 2, 2}};

inline std::ostream& operator<<(std::ostream& out, Drop reason) { return out << name(reason); }

// A frame that the DPU sent, taken apart.
struct Sent {
  PortId port{};
  std::optional<TunnelHeaders> tunnel;
  EthernetHeader ethernet;
  Bytes payload;
  Bytes frame;
  uint16_t vlan = 0;

  Datagram datagram() const { return Datagram::parse(payload).value(); }
  IcmpHeader icmp() const { return Reader(datagram().payload).read<IcmpHeader>(); }
  ByteView transport_body() const { return datagram().payload.subspan(sizeof(UdpHeader)); }
};

Sent take_apart(PortId port, ByteView frame);
Bytes tunnelled(ByteView packet, Vni vni, Ip4 from, Ip4 to);

struct Fate {
  std::optional<Drop> drop;  // The last, if there are several.
  size_t drops = 0;
  std::vector<Sent> sent;
  std::vector<Bytes> for_boot_server;
  std::vector<Bytes> for_speaker;

  // Fails unless exactly one frame was sent.
  Sent only() const;
};

class SimulatedDpu {
 public:
  SimulatedDpu();
  explicit SimulatedDpu(const config::File& file, HashSecret secret = random_hash_secret());

  // Changes the config, and has every member's VTEP reachable over both uplinks.
  void configure(const std::function<void(config::Network&)>& change);

  // As BGP would bring it: encoded, then parsed.
  void learn(const evpn::Route& route);
  void withdraw(const evpn::Route& route);

  Fate receive(PortId port, ByteView frame);
  Fate from_host(ByteView packet, PortId port = eth0);
  Fate from_fabric(ByteView packet, Vni vni = blue, Ip4 vtep = peer_vtep);
  Fate from_boot_server(ByteView packet);
  Fate from_speaker(ByteView packet);
  Fate advance(Duration time);

  // As a new process would: with the records that are in the store, and nothing else.
  void restart_workers();
  void restart();  // With its key file and replay records too.
  void reboot();   // With its key file alone.
  OnWorker on_worker();
  // With every change built in, so that a worker's round does not replace them.
  const Tables& tables();
  FlowLog flow_log(unsigned worker = 0) const { return store_.log(worker); }
  size_t buffers_in_use() const { return buffers_.size(); }

  Router router;
  Keyring keyring;
  Instant now;

 private:
  void follow_keys();
  Context round_of(unsigned worker);
  void finish(Packet packet, Fate& fate);
  void collect(Fate& fate);

  FlowStore store_;
  std::deque<WorkerState> workers_;
  unsigned arrivals_ = 0;
  std::list<Bytes> buffers_;
  Gateway gateway_;
  EpochExchange epochs_;
};

Bytes udp(const Ip& source, const Ip& destination, uint16_t source_port = 1000, uint8_t ttl = 64,
          size_t size = 8);
Bytes echo_request(const Ip& source, const Ip& destination);
Bytes tagged(ByteView frame, uint16_t vlan);
Bytes in_tunnel(ByteView packet, Vni vni = blue, Ip4 vtep = peer_vtep);
evpn::Route route_to(const Prefix& prefix, const Ip& vtep = peer_vtep, Vni vni = blue,
                     Mac router_mac = peer_mac);

}  // namespace nimbus::dataplane
