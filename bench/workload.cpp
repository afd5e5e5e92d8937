#include "workload.h"

#include <algorithm>
#include <random>

#include "net/checksum.h"

namespace nimbus::bench {
namespace {

constexpr size_t routes_per_rule = 16;
constexpr size_t block_count = Workload::route_count / routes_per_rule;
constexpr uint8_t sent_ttl = 64;
constexpr size_t frame_check_size = 4;

// What is translated must not be bound for a private range.
Ip first_routed(const Workload& job) {
  if (job.family == Family::v6) return {Family::v6, Uint128{0xfd00'0040} << 96};
  return Ip4{{static_cast<uint8_t>(job.translates || job.balances ? 240 : 10), 64, 0, 0}};
}

unsigned host_bits(Family family) { return family == Family::v4 ? 8 : 64; }

Be16 port_of_rule(size_t nth) { return be16(1024 + 7 * (nth / block_count)); }

}  // namespace

Ip Workload::host() const {
  return family == Family::v4 ? Ip(Ip4{{10, 0, 0, 1}})
                              : Ip(Family::v6, (Uint128{0xfd00} << 112) + 1);
}

Prefix Workload::subnet(size_t far, size_t nth) const {
  return {first_routed(*this) + (Uint128{far << 8 | nth} << host_bits(family)),
          bits_in(family) - host_bits(family)};
}

config::StaticRoute Workload::route(size_t nth) const {
  const Ip4 far = far_vtep(nth / routes_per_vtep);
  return {subnet(nth / routes_per_vtep, nth % routes_per_vtep), far,
          config::default_router_mac(far)};
}

config::StaticRoute Workload::route_to(const Ip& address) const {
  const auto place =
      static_cast<size_t>((address.number() - first_routed(*this).number()) >> host_bits(family));
  return route((place >> 8) * routes_per_vtep + (place & 0xff));
}

config::Rule Workload::rule(size_t nth) const {
  const Prefix first = route(nth % block_count * routes_per_rule).prefix;
  const uint16_t port = balances && nth < block_count ? balancer_port : port_of_rule(nth).value();
  return {.peers = {Prefix(first.first(), first.length() - 4)},
          .protocol = protocol,
          .ports = {{port, port}}};
}

config::Network Workload::network() const {
  const Prefix link(host(), bits_in(family) - 1);
  config::Interface interface{.port = "host",
                              .mac = host_mac,
                              .addresses = {{host(), link, link.first()}},
                              .stateful = rule_count > 0};
  config::Network network{.vtep = vtep, .router_mac = router_mac};
  if (rule_count > 0) {
    config::Policy& policy = network.policies.emplace_back(config::Policy{"rules", "rules"});
    policy.rules[index(nimbus::Direction::ingress)].emplace();
    const auto opened = balances ? nimbus::Direction::ingress : nimbus::Direction::egress;
    auto& rules = policy.rules[index(opened)].emplace();
    for (size_t nth = 0; nth < rule_count; ++nth) rules.push_back(rule(nth));
    interface.policies = {policy.id};
  }
  config::Vpc routed{.name = "bench", .vni = vni};
  for (size_t nth = 0; nth < route_count; ++nth) routed.routes.push_back(route(nth));
  if (translates) interface.nat = nat_block;
  if (balances) interface.shared = {{balancer, true, {{protocol, balancer_port}}}};
  if (translates || balances)
    network.internet = {std::exchange(routed, {.name = "bench", .vni = Vni{1}})};
  routed.interfaces = {interface};
  network.vpcs = {routed};
  if (is_peered) {
    // A peer has static routes only if it has an interface too, so it gets one on a VLAN.
    const Prefix far(first_routed(*this), bits_in(family) - host_bits(family) - 14);
    config::Vpc& peer = network.vpcs.front();
    peer.interfaces = {{.port = "host", .mac = host_mac, .stateful = false, .vlan = 1}};
    const Prefix last_link(far.last(), link.length());
    peer.interfaces[0].addresses = {{far.last(), last_link, last_link.first()}};
    peer.peers = {{.name = "own", .vni = inbound_vni(), .imports = {link}, .exports = {far}}};
    network.vpcs.push_back(
        {.name = "own",
         .vni = inbound_vni(),
         .interfaces = {interface},
         .peers = {{.name = "bench", .vni = vni, .imports = {far}, .exports = {link}}}});
  }
  return network;
}

Workload::FlowEnds Workload::ends_of(size_t flow) const {
  constexpr size_t coprime_stride = 7919;
  const size_t to = flow * coprime_stride % route_count;
  const size_t block = to / routes_per_rule;
  const size_t rules_of_block =
      (std::max(rule_count, block_count) - block + block_count - 1) / block_count;
  const Be16 client_port = be16(10'000 + flow / route_count + flow % 500 * 100);
  if (balances) return {to, Be16(balancer_port), client_port};
  return {to, client_port,
          port_of_rule((flow + flow / route_count) % rules_of_block * block_count)};
}

std::vector<Bytes> Workload::frames(size_t flows, size_t size) const {
  const size_t headers = sizeof(EthernetHeader) + sizeof(UdpHeader) + frame_check_size +
                         (family == Family::v4 ? sizeof(Ip4Header) : sizeof(Ip6Header));
  const Bytes payload(std::max(size, headers) - headers);
  std::vector<Bytes> all;
  all.reserve(flows);
  for (size_t flow = 0; flow < flows; ++flow) {
    const FlowEnds ends = ends_of(flow);
    all.push_back(ip_frame(config::gateway_mac, host_mac,
                           udp_packet({own_end(), route(ends.route).prefix.first() + 1, sent_ttl},
                                      ends.source_port, ends.destination_port, payload)));
  }
  std::ranges::shuffle(all, std::mt19937(1));
  return all;
}

Bytes Workload::from_fabric(ByteView packet, const Ip& source, Be16 entropy) const {
  const config::StaticRoute back = route_to(source);
  const Bytes tunnelled = Writer()
                              .put(VxlanHeader::of(inbound_vni()))
                              .bytes(ip_frame(router_mac, back.router_mac, packet))
                              .take();
  const UdpHeader udp{be16(0xc000U | entropy.value()), udp_port::vxlan,
                      be16(sizeof udp + tunnelled.size())};
  return ip_frame(uplink_mac, switch_mac,
                  ip_packet({back.vtep, vtep}, Protocol::udp, Writer().put(udp).bytes(tunnelled)));
}

Bytes Workload::reply_to(ByteView tunnelled) const {
  const Datagram request =
      Datagram::parse(tunnelled.subspan(sizeof(TunnelHeaders) + sizeof(EthernetHeader))).value();
  const auto& [near, far, ttl] = request.addressing;
  const auto udp = Reader(request.payload).read<UdpHeader>();
  return from_fabric(udp_packet({far, near, sent_ttl}, udp.destination_port, udp.source_port,
                                request.payload.subspan(sizeof udp)),
                     far, udp.source_port);
}

Bytes Workload::request_for(ByteView frame) const {
  return reply_to(Writer().zeros(sizeof(TunnelHeaders)).bytes(frame));
}

std::vector<Bytes> Workload::connection(size_t nth) const {
  constexpr uint8_t syn = TcpHeader::syn;
  constexpr uint8_t ack = TcpHeader::ack;
  constexpr uint8_t fin = TcpHeader::fin;
  struct Segment {
    uint8_t flags;
    uint32_t sent;  // Both ends count from the same number.
    uint32_t heard;
  };
  constexpr std::array<Segment, connection_steps.size()> segments{{{syn, 0, 0},
                                                                   {syn | ack, 0, 1},
                                                                   {ack, 1, 1},
                                                                   {fin | ack, 1, 1},
                                                                   {fin | ack, 1, 2},
                                                                   {ack, 2, 2}}};
  const FlowEnds ends = ends_of(nth);
  const Ip server = route(ends.route).prefix.first() + 1;
  const auto first = static_cast<uint32_t>(nth << 8);
  std::vector<Bytes> all;
  for (const auto& [flags, sent, heard] : segments) {
    const bool is_reply = connection_steps.at(all.size()) == Direction::fabric_to_host;
    TcpHeader tcp{ends.source_port, ends.destination_port, Be32(first + sent),
                  Be32(flags == syn ? 0 : first + heard)};
    tcp.flags = flags;
    tcp.window = Be16(UINT16_MAX);
    if (is_reply) std::swap(tcp.source_port, tcp.destination_port);
    Bytes packet =
        tcp_packet(is_reply ? Addressing{server, host()} : Addressing{host(), server}, tcp);
    auto& ip = *reinterpret_cast<Ip4Header*>(packet.data());
    ip.id = be16(all.size());
    set_checksum(ip);
    all.push_back(is_reply ? from_fabric(packet, server, ends.source_port)
                           : ip_frame(config::gateway_mac, host_mac, packet));
  }
  return all;
}

std::string Workload::fault_in(ByteView frame, Direction direction) const {
  Reader in(frame);
  const bool tunnelled = direction == Direction::host_to_fabric;
  const auto outer = tunnelled ? in.read<TunnelHeaders>() : TunnelHeaders();
  const auto ethernet = in.read<EthernetHeader>();
  const auto datagram = Datagram::parse(in.rest());
  if (!datagram || !datagram->is_intact() ||
      (family == Family::v4 && !Checksum().add(bytes_of(Reader(in).read<Ip4Header>())).verifies()))
    return "a checksum or a length is wrong";
  const auto& [source, destination, ttl] = datagram->addressing;
  if (ttl != sent_ttl - 1) return "the TTL was not lowered";
  if (!tunnelled)
    return ethernet.destination == host_mac && ethernet.source == config::gateway_mac &&
                   destination == own_end()
               ? ""
               : "it is not from the gateway to the host";

  if (source != (translates ? Ip(nat_block.address) : own_end())) return "its source is wrong";
  const config::StaticRoute wanted = route_to(destination);
  if (ethernet.destination != wanted.router_mac || outer.ip.destination != wanted.vtep)
    return "it follows the wrong route";
  if (outer.ethernet.destination != switch_mac || outer.ip.source != vtep ||
      !Checksum().add(bytes_of(outer.ip)).verifies() ||
      outer.udp.destination_port != udp_port::vxlan || outer.vxlan.vni() != vni)
    return "the tunnel's headers are wrong";
  return "";
}

}  // namespace nimbus::bench
