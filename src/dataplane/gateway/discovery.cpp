#include "dataplane/gateway/discovery.h"

#include "dataplane/stages/admit.h"

namespace nimbus::dataplane {
namespace {

using config::gateway_link_local;
using config::gateway_mac;
using namespace discovery_type;

constexpr uint8_t on_link_ttl = 255;  // Shows that no router has forwarded it (RFC 4861 §3.1).
constexpr uint32_t lifetime_seconds = 1800;
constexpr Ip6 all_nodes{{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

enum Option : uint8_t {
  source_mac = 1,
  target_mac = 2,
  prefix_information = 3,
  link_mtu = 5,
  route_information = 24,
  dns_servers = 25,
  dns_search_list = 31,
};

Bytes option(Option type, ByteView value) {
  const size_t units = (value.size() + 2 + 7) / 8;
  return Writer().u8(type).u8(units).bytes(value).zeros(units * 8 - 2 - value.size()).take();
}

bool are_options(Reader in) {
  while (!in.done()) {
    in.u8();
    const size_t units = in.u8();
    if (units == 0) return false;
    in.take(units * 8 - 2);
  }
  return in.ok();
}

// RFC 2464 §7.
Bytes multicast_frame(const Ip6& group, IcmpHeader header, ByteView body) {
  const auto& g = group.bytes;
  return ip_frame({{0x33, 0x33, g[12], g[13], g[14], g[15]}}, gateway_mac,
                  icmp_packet({gateway_link_local, group, on_link_ttl}, header, body));
}

// RFC 4861 §7.2.4. A solicitation from no address is a test for duplicates, and is told so.
Bytes advertisement_of(const Ip& target, const Ip& asker, Mac asker_mac) {
  constexpr uint32_t router = 1U << 31;
  constexpr uint32_t solicited = 1U << 30;
  constexpr uint32_t overrides = 1U << 29;
  const Bytes body =
      Writer().put(target.v6()).bytes(option(target_mac, bytes_of(gateway_mac))).take();
  IcmpHeader header{.type = neighbour_advertisement, .detail = Be32(router | overrides)};
  if (asker.number() == 0) return multicast_frame(all_nodes, header, body);
  header.detail = Be32(router | solicited | overrides);
  return ip_frame(asker_mac, gateway_mac, icmp_packet({target, asker, on_link_ttl}, header, body));
}

std::vector<Bytes> advertised_options(const Link& link) {
  std::vector<Bytes> options;
  for (const config::Segment& segment : link.interface.attached) {
    constexpr uint8_t on_link = 0x80;
    constexpr uint8_t autonomous = 0x40;
    const Prefix& subnet = segment.subnet;
    if (subnet.is_v4()) continue;
    Writer value;
    value.u8(subnet.length()).u8(subnet.length() == 64 ? on_link | autonomous : on_link);
    value.u32(lifetime_seconds).u32(lifetime_seconds).u32(0).put(subnet.first().v6());
    options.push_back(option(prefix_information, value));
  }
  for (const Prefix& prefix : link.destinations(Family::v6)) {
    if (link.interface.primary) continue;
    Writer value;
    value.u8(prefix.length()).u8(0).u32(lifetime_seconds).put(prefix.first().v6());
    options.push_back(option(route_information, value));
  }
  const auto add_list = [&](Option type, const Bytes& list) {
    if (!list.empty())
      options.push_back(option(type, Writer().u16(0).u32(lifetime_seconds).bytes(list)));
  };
  add_list(dns_servers, link.dns_servers(Family::v6));
  add_list(dns_search_list, link.search_list());
  return options;
}

}  // namespace

Discovered answer_arp(const Link& link, Mac sender, ByteView message) {
  const auto arp = Reader(message).read<ArpMessage>();
  const ArpMessage usual;
  if (arp.hardware_type != usual.hardware_type || arp.protocol_type != usual.protocol_type ||
      arp.hardware_size != usual.hardware_size || arp.protocol_size != usual.protocol_size)
    return drop(Drop::malformed);
  if (arp.sender_mac != sender) return drop(Drop::wrong_source_mac);

  Discovery result;
  if (arp.sender_ip != Ip4{}) {  // Zero in a probe (RFC 5227).
    const Verdict source = check_source(link.interface, sender, arp.sender_ip);
    if (source.dropped()) return drop(source.reason());
    result.seen = arp.sender_ip;
  }
  if (arp.operation == ArpMessage::request && link.is_gateway(arp.target_ip)) {
    const ArpMessage reply{.operation = ArpMessage::reply,
                           .sender_mac = gateway_mac,
                           .sender_ip = arp.target_ip,
                           .target_mac = sender,
                           .target_ip = arp.sender_ip};
    result.frames = {ethernet_frame({sender, gateway_mac, ether_type::arp}, bytes_of(reply))};
  }
  return result;
}

bool is_neighbour_discovery(const Datagram& datagram) {
  if (datagram.protocol != Protocol::icmp6 || datagram.addressing.source.is_v4()) return false;
  const uint8_t type = Reader(datagram.payload).u8();
  return type >= router_solicitation && type <= neighbour_advertisement;
}

Discovered answer_neighbour_discovery(const Link& link, Mac sender, const Datagram& datagram) {
  Reader in(datagram.payload);
  const auto header = in.read<IcmpHeader>();
  if (header.type == router_advertisement) return drop(Drop::not_for_gateway);
  const Ip target = header.type == router_solicitation ? Ip6{} : in.read<Ip6>();
  if (datagram.addressing.ttl != on_link_ttl || header.code != 0 || !are_options(in))
    return drop(Drop::malformed);  // RFC 4861 §6.1.1 and §7.1

  const Ip& source = datagram.addressing.source;
  if (header.type == router_solicitation) return Discovery{router_advertisements(link)};
  if (header.type == neighbour_advertisement) return Discovery{.seen = target};
  if (!link.is_gateway(target)) return Discovery{.seen = source};
  return Discovery{{advertisement_of(target, source, sender)}, source};
}

std::vector<Bytes> router_advertisements(const Link& link) {
  if (link.gateways(Family::v6).empty()) return {};
  constexpr size_t largest_body = 1280 - sizeof(Ip6Header) - sizeof(IcmpHeader);
  constexpr uint32_t hop_limit = 64U << 24;
  constexpr uint32_t use_dhcp = 0xc0U << 16;
  const uint32_t as_default_router = link.interface.primary ? lifetime_seconds : 0;
  const IcmpHeader header{.type = router_advertisement,
                          .detail = Be32(hop_limit | use_dhcp | as_default_router)};
  Writer opening;
  opening.u32(0).u32(0);  // The host keeps its own reachable and retransmit times.
  opening.bytes(option(source_mac, bytes_of(gateway_mac)));
  opening.bytes(option(link_mtu, Writer().u16(0).u32(link.vpc.mtu)));

  std::vector<Bytes> frames;
  Writer body = opening;
  for (const Bytes& next : advertised_options(link)) {
    if (body.size() + next.size() > largest_body)
      frames.push_back(multicast_frame(all_nodes, header, std::exchange(body, opening)));
    body.bytes(next);
  }
  frames.push_back(multicast_frame(all_nodes, header, body));
  return frames;
}

Bytes solicitation(const config::Segment& segment, const Ip& address) {
  if (address.is_v4()) {
    const ArpMessage request{.operation = ArpMessage::request,
                             .sender_mac = gateway_mac,
                             .sender_ip = segment.gateway.v4(),
                             .target_ip = address.v4()};
    return ethernet_frame({broadcast_mac, gateway_mac, ether_type::arp}, bytes_of(request));
  }
  const Ip6 target = address.v6();
  const auto& t = target.bytes;
  const Ip6 solicited_node{{0xff, 0x02, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0xff, t[13], t[14], t[15]}};
  return multicast_frame(solicited_node, {.type = neighbour_solicitation},
                         Writer().put(target).bytes(option(source_mac, bytes_of(gateway_mac))));
}

}  // namespace nimbus::dataplane
