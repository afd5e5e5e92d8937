#include "workload.h"

#include <algorithm>
#include <random>

#include "net/checksum.h"

namespace nimbus::bench {
namespace {

constexpr uint32_t first_routed = 0x0a400000;  // 10.64.0.0
constexpr size_t around_payload = 46;          // With the frame check sequence.
constexpr uint8_t sent_ttl = 64;

Bytes frame_of(size_t flow, Direction direction, size_t size) {
  const config::StaticRoute route = Workload::route(flow);
  const Ip remote = route.prefix.first() + 1;
  const Be16 port = be16(10'000 + flow);
  const Bytes payload(size - around_payload);
  if (direction == Direction::host_to_fabric)
    return ip_frame(config::gateway_mac, Workload::host_mac,
                    udp_packet({Workload::host, remote, sent_ttl}, port, port, payload));
  const Bytes inner = ip_frame(Workload::router_mac, route.router_mac,
                               udp_packet({remote, Workload::host, sent_ttl}, port, port, payload));
  const Bytes tunnelled = Writer().put(VxlanHeader::of(Workload::vni)).bytes(inner).take();
  const UdpHeader udp{be16(49'152 + flow), udp_port::vxlan, be16(sizeof udp + tunnelled.size())};
  return ip_frame(
      Workload::uplink_mac, Workload::switch_mac,
      ip_packet({route.vtep, Workload::vtep}, Protocol::udp, Writer().put(udp).bytes(tunnelled)));
}

}  // namespace

config::StaticRoute Workload::route(size_t nth) {
  const Ip4 far{{192, 0, 2, static_cast<uint8_t>(100 + nth % vtep_count)}};
  return {Prefix(Ip4::from_number(first_routed + static_cast<uint32_t>(nth << 8)), 24), far,
          config::default_router_mac(far)};
}

config::Network Workload::network() {
  const Prefix subnet(host, 31);
  config::Vpc vpc{.name = "bench", .vni = vni};
  vpc.interfaces = {{.port = "host",
                     .mac = host_mac,
                     .addresses = {{host, subnet, subnet.first()}},
                     .stateful = false}};
  for (size_t nth = 0; nth < route_count; ++nth) vpc.routes.push_back(route(nth));
  return {.vtep = vtep, .router_mac = router_mac, .vpcs = {vpc}};
}

std::vector<Bytes> Workload::frames(Direction direction, size_t flows, size_t size) {
  std::vector<Bytes> all;
  all.reserve(flows);
  for (size_t flow = 0; flow < flows; ++flow) all.push_back(frame_of(flow, direction, size));
  std::ranges::shuffle(all, std::mt19937(1));
  return all;
}

std::string Workload::fault_in(ByteView frame, Direction direction) {
  Reader in(frame);
  const bool tunnelled = direction == Direction::host_to_fabric;
  const auto outer = tunnelled ? in.read<TunnelHeaders>() : TunnelHeaders();
  const auto ethernet = in.read<EthernetHeader>();
  const auto ip = Reader(in).read<Ip4Header>();
  const auto datagram = Datagram::parse(in.rest());
  if (!datagram || !datagram->is_intact() || !Checksum().add(bytes_of(ip)).verifies())
    return "a checksum or a length is wrong";
  if (ip.ttl != sent_ttl - 1) return "the TTL was not lowered";
  if (!tunnelled)
    return ethernet.destination == host_mac && ethernet.source == config::gateway_mac
               ? ""
               : "the MACs are not the host's and its gateway's";

  const config::StaticRoute wanted = route((ip.destination.number() - first_routed) >> 8);
  if (ethernet.destination != wanted.router_mac || outer.ip.destination != wanted.vtep)
    return "it follows the wrong route";
  if (outer.ethernet.destination != switch_mac || outer.ip.source != vtep ||
      !Checksum().add(bytes_of(outer.ip)).verifies() ||
      outer.udp.destination_port != udp_port::vxlan || outer.vxlan.vni() != vni)
    return "the tunnel's headers are wrong";
  return "";
}

}  // namespace nimbus::bench
