#include "evpn/update.h"

#include <algorithm>

#include "evpn/attributes.h"

namespace nimbus::evpn {
namespace {

constexpr uint8_t ip_prefix_route = 5;
constexpr size_t esi_size = 10;
constexpr size_t v4_route_size = 34;
constexpr size_t v6_route_size = 58;

constexpr uint8_t route_target_subtype = 0x02;
constexpr uint16_t encapsulation_community = 0x030c;  // RFC 9012 §4.1
constexpr uint16_t router_mac_community = 0x0603;     // RFC 9135 §8.1
constexpr uint16_t vxlan_tunnel = 8;                  // RFC 8365 §5.1.3

void read_communities(ByteView value, Path& path) {
  for (Reader in(value); in.rest().size() >= 8;) {
    const uint64_t whole = Reader(in).read<Be64>().value();
    const uint16_t type = in.u16();
    const auto mac = in.read<Mac>();
    if ((type & 0xff) == route_target_subtype && type >> 8 <= 2)
      path.targets.push_back(RouteTarget{whole});
    if (type == router_mac_community && !path.router_mac) path.router_mac = mac;
  }
}

std::optional<Ip> read_next_hop(ByteView bytes) {
  if (bytes.size() == sizeof(Ip4)) return Reader(bytes).read<Ip4>();
  if (bytes.size() != sizeof(Ip6) && bytes.size() != 2 * sizeof(Ip6)) return std::nullopt;
  const Ip address = Reader(bytes).read<Ip6>();
  const bool mapped = address.number() >> 32 == 0xffff;  // RFC 4291 §2.5.5.2
  return mapped ? Ip(address.v4()) : address;
}

std::optional<Route> read_prefix_route(ByteView bytes, Path path) {
  if (bytes.size() != v4_route_size && bytes.size() != v6_route_size) return std::nullopt;
  Reader in(bytes);
  const auto address = [&] {
    return bytes.size() == v4_route_size ? Ip(in.read<Ip4>()) : Ip(in.read<Ip6>());
  };
  RouteKey key{.distinguisher = Distinguisher{in.read<Be64>().value()}};
  const bool has_esi = std::ranges::any_of(in.take(esi_size), [](uint8_t b) { return b != 0; });
  key.ethernet_tag = in.u32();
  const unsigned length = in.u8();
  const Ip first = address();
  if (length > bits_in(first.family())) return std::nullopt;
  key.prefix = Prefix(first, length);
  path.has_overlay_index = address().number() != 0 || has_esi;
  path.vni = Vni{in.u24()};
  return Route{key, std::move(path)};
}

// Reads MP_REACH_NLRI if there is a `path` for its routes, else MP_UNREACH_NLRI.
Parsed<void> read_routes(ByteView value, std::optional<Path> path, Update& update) {
  const auto unreadable = [] {
    return notify(Notification::update, 9, "an UPDATE's routes cannot be told apart");  // §5.3
  };
  Reader in(value);
  const uint16_t afi = in.u16();
  const uint8_t safi = in.u8();
  if (!in.ok()) return unreadable();
  if (afi != afi_l2vpn || safi != safi_evpn) return {};
  if (path) {
    const auto vtep = read_next_hop(in.take(in.u8()));
    if (!vtep) return unreadable();  // §7.11
    path->vtep = *vtep;
    in.u8();  // Reserved.
  }
  while (!in.done()) {
    const uint8_t type = in.u8();
    const ByteView bytes = in.take(in.u8());
    if (type != ip_prefix_route) {
      ++update.other_routes;
    } else if (auto route = read_prefix_route(bytes, path.value_or(Path{})); !route) {
      update.parse_error = "a Type-5 route is malformed";
    } else if (path) {
      update.announced.push_back(std::move(*route));
    } else {
      update.withdrawn.push_back(route->key);
    }
  }
  if (!in.ok()) return unreadable();
  return {};
}

Bytes prefix_route(const RouteKey& key, Vni vni) {
  const Bytes address = key.prefix.first().bytes();
  Writer route;
  route.put(Be64(static_cast<uint64_t>(key.distinguisher))).zeros(esi_size).u32(key.ethernet_tag);
  route.u8(key.prefix.length()).bytes(address).zeros(address.size()).u24(number(vni));
  return Writer().u8(ip_prefix_route).u8(route.size()).bytes(route).take();
}

Bytes withdrawal_of(ByteView routes) {
  return update_with(
      attribute(optional, mp_unreach, Writer().u16(afi_l2vpn).u8(safi_evpn).bytes(routes)));
}

}  // namespace

Parsed<Update> parse_update(ByteView body) {
  Reader in(body);
  in.take(in.u16());  // IPv4 unicast, which is not negotiated.
  const Reader attribute_bytes(in.take(in.u16()));
  if (!in.ok()) return notify(Notification::update, 1, "an UPDATE's lengths overrun it");

  Update update;
  const auto attributes = split_attributes(attribute_bytes, update.parse_error);
  if (!attributes) return tl::unexpected(attributes.error());
  if (update.parse_error.empty())
    update.parse_error = find_error(*attributes, attributes->contains(mp_reach));

  if (const auto list = attributes->find(mp_unreach); list != attributes->end()) {
    const ByteView value = list->second.value;
    if (auto read = read_routes(value, {}, update); !read) return tl::unexpected(read.error());
    update.end_of_rib = attributes->size() == 1 &&  // RFC 4724 §2
                        std::ranges::equal(value, Writer().u16(afi_l2vpn).u8(safi_evpn).take());
  }
  if (const auto list = attributes->find(mp_reach); list != attributes->end()) {
    Path path;
    if (attributes->contains(extended_communities))
      read_communities(attributes->at(extended_communities).value, path);
    if (auto read = read_routes(list->second.value, path, update); !read)
      return tl::unexpected(read.error());
  }
  if (!update.parse_error.empty())
    for (const Route& route : std::exchange(update.announced, {}))
      update.withdrawn.push_back(route.key);
  return update;
}

Bytes encode_announcement(const Route& route) {
  const Path& path = route.path;
  const Bytes vtep = path.vtep.bytes();
  Writer reach;
  reach.u16(afi_l2vpn).u8(safi_evpn).u8(vtep.size()).bytes(vtep).u8(0);
  reach.bytes(prefix_route(route.key, path.vni));

  Writer extended;
  for (const RouteTarget target : path.targets) extended.put(Be64(static_cast<uint64_t>(target)));
  extended.u16(encapsulation_community).u32(0).u16(vxlan_tunnel);
  if (path.router_mac) extended.u16(router_mac_community).put(*path.router_mac);

  return update_with(Writer()
                         .bytes(attribute(optional, mp_reach, reach))  // First: RFC 7606 §5.1.
                         .bytes(attribute(transitive, origin, Writer().u8(0)))
                         .bytes(attribute(transitive, as_path, {}))
                         .bytes(attribute(transitive, local_preference, Writer().u32(100)))
                         .bytes(attribute(optional | transitive, extended_communities, extended)));
}

Bytes encode_withdrawal(const RouteKey& key) { return withdrawal_of(prefix_route(key, Vni{})); }

Bytes encode_end_of_rib() { return withdrawal_of({}); }

}  // namespace nimbus::evpn
