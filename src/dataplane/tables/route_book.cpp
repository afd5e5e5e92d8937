#include "dataplane/tables/route_book.h"

#include <ranges>

#include "config/boot.h"
#include "dataplane/tables/private_ranges.h"
#include "net/checksum.h"

namespace nimbus::dataplane {
namespace {

using Kind = NextHop::Kind;

template <class T>
void insert_sorted(std::vector<T>& items, const T& item) {
  const auto place = std::ranges::lower_bound(items, item);
  if (place == items.end() || *place != item) items.insert(place, item);
}

std::vector<Prefix> parse_all(std::initializer_list<std::string_view> texts) {
  std::vector<Prefix> parsed;
  for (const std::string_view text : texts) parsed.push_back(must(Prefix::parse(text)));
  return parsed;
}

// Never forwarded, whatever default route there is (RFC 1812 §5.3.7, RFC 4291 §2.5).
const std::vector<Prefix>& martians() {
  static const auto all =
      parse_all({"0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "255.255.255.255/32",
                 "::/127", "::ffff:0:0/96", "fe80::/10", "ff00::/8"});
  return all;
}

Tunnel::Role role_in(const evpn::Path& path) {
  for (const evpn::RouteTarget target : path.targets) {
    if (evpn::is_mark(target, evpn::active_mark)) return Tunnel::Role::active;
    if (evpn::is_mark(target, evpn::draining_mark)) return Tunnel::Role::draining;
  }
  return Tunnel::Role::plain;
}

tl::expected<Tunnel, std::string_view> tunnel_for(const Prefix& prefix, const evpn::Path& path,
                                                  Vni vni, const Claims& claims) {
  using Refusal = tl::unexpected<std::string_view>;
  if (!path.vtep.is_v4() || !claims.allows(prefix, path.vtep.v4())) return Refusal("not_a_member");
  if (path.vni != vni) return Refusal("wrong_vni");
  if (path.has_overlay_index) return Refusal("overlay_index");
  if (!path.router_mac || !path.router_mac->is_unicast()) return Refusal("no_router_mac");
  return Tunnel{path.vtep.v4(), *path.router_mac, role_in(path)};
}

void add_tunnel(NextHop& hop, const Tunnel& tunnel) {
  if (!hop.shared) hop.kind = Kind::tunnel;
  insert_sorted(hop.tunnels, tunnel);
}

// A packet that is passed on to a host of release d1cc057 would be lost.
void agree_on_roles(std::vector<Tunnel>& tunnels) {
  if (std::ranges::count(tunnels, Tunnel::Role::plain, &Tunnel::role) == 0) return;
  std::erase_if(tunnels, [](const Tunnel& one) { return one.role == Tunnel::Role::unconfirmed; });
  for (Tunnel& tunnel : tunnels) tunnel.role = Tunnel::Role::plain;
}

bool knows_all_hosts(const std::vector<Tunnel>& announcing, const std::vector<Ip4>& claiming) {
  return std::ranges::count(announcing, Tunnel::Role::unconfirmed, &Tunnel::role) == 0 &&
         std::ranges::includes(announcing, claiming, {}, &Tunnel::vtep);
}

// What is claimed but not announced must not fall through to a default route.
void add_claims(std::map<Prefix, NextHop>& hops, const config::Vpc& vpc, const Claims& claims) {
  for (const Prefix& prefix : vpc.prefixes) hops[prefix] = {Kind::unreachable};
  for (const Prefix& prefix : vpc.connected) hops[prefix] = {Kind::unreachable};
  for (const config::Interface& interface : vpc.interfaces)
    if (interface.bgp)
      for (const Prefix& prefix : interface.bgp->imports) hops[prefix] = {Kind::unreachable};
  for (const config::Member& member : vpc.members)
    for (const Prefix& prefix : member.prefixes)
      if (claims.allows(prefix, member.vtep)) hops[prefix] = {Kind::unreachable};
}

void add_peers(std::map<Prefix, NextHop>& hops, const config::Vpc& vpc) {
  for (uint16_t position = 0; const config::Peer& peer : vpc.peers) {
    for (const Prefix& prefix : peer.imports)
      hops.try_emplace(prefix, NextHop{.kind = Kind::peer, .peer = position});
    ++position;
  }
}

void add_interface(std::map<Prefix, NextHop>& hops, const config::Interface& interface,
                   PortId port) {
  for (const config::HostAddress& host : interface.addresses) {
    hops[host.subnet] = {Kind::unreachable};
    hops[Prefix::host(host.address)] = {Kind::host, port};
    hops[Prefix::host(host.gateway)] = {Kind::gateway, port};
  }
  for (const Prefix& block : interface.routed) hops[block] = {Kind::host, port};
  for (const config::Segment& segment : interface.attached) {
    hops[segment.subnet] = {Kind::segment, port};
    hops[Prefix::host(segment.gateway)] = {Kind::gateway, port};
  }
  for (const Ip& server : {Ip(config::boot::server), Ip(config::boot::server_v6)})
    if (interface.boots || interface.bgp) hops[Prefix::host(server)] = {Kind::gateway, port};
  if (interface.public_address)
    hops.try_emplace(Prefix::host(*interface.public_address), NextHop{Kind::one_to_one, port});
}

void add_shared(std::map<Prefix, NextHop>& hops, const config::Interface& interface, PortId port,
                Ip4 own_vtep, const Claims& claims) {
  for (uint16_t position = 0; const config::SharedAddress& one : interface.shared) {
    const Prefix prefix = Prefix::host(one.address);
    const Tunnel own{own_vtep, {}, one.is_draining ? Tunnel::Role::draining : Tunnel::Role::active};
    hops[prefix] = {.kind = Kind::host,
                    .port = port,
                    .shared = position++,
                    .knows_all_hosts = claims.owners().at(prefix).vteps.empty(),
                    .tunnels = {own}};
  }
}

// The Internet gets only what nothing in the VPC covers.
void add_internet(std::map<Prefix, NextHop>& hops, const config::Vpc& vpc) {
  std::map<Prefix, NextHop> outside;
  for (const Prefix& prefix : config::default_routes) outside[prefix] = {Kind::internet};
  for (const Prefix& prefix : private_ranges()) outside[prefix] = {Kind::unreachable};
  for (const config::Service& service : vpc.services)
    for (const Prefix& prefix : service.rule.peers) outside[prefix] = {Kind::internet};
  std::erase_if(outside, [&](const auto& item) {
    for (unsigned length = 0; length <= item.first.length(); ++length)
      if (hops.contains({item.first.first(), length})) return true;
    return false;
  });
  hops.merge(outside);
}

TunnelHeaders blank_headers(Ip4 vtep, Vni vni) {
  TunnelHeaders outer{
      .ethernet = {.type = ether_type::ipv4},
      .ip = {.fragment = Be16(Ip4Header::dont_fragment), .protocol = Protocol::udp, .source = vtep},
      .udp = {.destination_port = udp_port::vxlan},
      .vxlan = VxlanHeader::of(vni)};
  set_checksum(outer.ip);
  return outer;
}

// Calls `grant` with each prefix that some VTEP may announce, and that VTEP.
void for_each_grant(const config::Vpc& vpc, const auto& grant) {
  for (const config::Member& member : vpc.members) {
    for (const Prefix& prefix : member.prefixes) grant(prefix, member.vtep);
    if (member.name.empty()) continue;
    for (const Prefix& prefix : vpc.host_announced) grant(prefix, member.vtep);
  }
  for (const config::StaticRoute& route : vpc.routes) grant(route.prefix, route.vtep);
}

}  // namespace

Claims::Claims(const config::Vpc& vpc, Ip4 own_vtep) {
  std::vector<Prefix> reserved = martians();
  for (const config::Interface& interface : vpc.interfaces)
    for (const Prefix& prefix : interface.announced()) reserved.push_back(prefix);
  for (const Prefix& prefix : reserved) owners_.try_emplace(prefix);
  for (const config::Interface& interface : vpc.interfaces)
    for (const config::SharedAddress& one : interface.shared)
      std::erase(reserved, Prefix::host(one.address));
  // No member can draw a peer's traffic to itself.
  for (const config::Peer& peer : vpc.peers)
    for (const Prefix& prefix : peer.imports) owners_.try_emplace(reserved.emplace_back(prefix));
  for (const Prefix& prefix : vpc.prefixes) owners_.try_emplace(prefix);
  for_each_grant(vpc, [&](const Prefix& prefix, Ip4 vtep) {
    if (vtep == own_vtep || any_contains(reserved, prefix)) return;
    Claim& claim = owners_[prefix];
    insert_sorted(claim.vteps, vtep);
    claim.first = claim.vteps.front();
  });
  for (const config::Interface& interface : vpc.interfaces)
    for (const Prefix& prefix : interface.bgp ? interface.bgp->imports : std::vector<Prefix>())
      owners_[prefix].is_open = !any_contains(reserved, prefix) &&
                                !(prefix.host_bits() == 0 && interface.owns(prefix.first()));
  for (const auto& [prefix, claim] : owners_) lengths_.insert(prefix.length());
}

const Claim& Claims::covering(const Prefix& prefix) const {
  static const Claim nobody;
  for (auto length = lengths_.lower_bound(prefix.length()); length != lengths_.end(); ++length)
    if (const auto claim = owners_.find({prefix.first(), *length}); claim != owners_.end())
      return claim->second;
  return nobody;
}

// A learnt route lies within a claim, so it never changes what is left for the Internet.
RouteBook::RouteBook(const config::Vpc& vpc, VpcTable::Role role, const PortIds& ports,
                     Ip4 own_vtep)
    : own_vtep_(own_vtep),
      claims_(vpc, own_vtep),
      blank_{.config = vpc,
             .role = role,
             .outer = blank_headers(own_vtep, vpc.vni),
             .owners = PrefixTable(claims_.owners()),
             .may_seal = vpc.encryption.seals() || vpc.has_encrypted_peers(),
             .names = vpc.domains.empty() ? nullptr : std::make_shared<Names>(vpc)} {
  add_claims(configured_, vpc, claims_);
  add_peers(configured_, vpc);
  for (const config::StaticRoute& route : vpc.routes)
    if (claims_.allows(route.prefix, route.vtep))
      add_tunnel(configured_[route.prefix], {route.vtep, route.router_mac});
  for (const config::Interface& interface : vpc.interfaces) {
    const PortId port = ports.of(interface);
    add_shared(configured_, interface, port, own_vtep, claims_);
    add_interface(configured_, interface, port);
    if (role != VpcTable::Role::edge) continue;
    for (const Prefix& prefix : config::default_routes) configured_[prefix] = {Kind::host, port};
  }
  if (role == VpcTable::Role::connected) add_internet(configured_, vpc);
  for (const Prefix& prefix : martians()) configured_[prefix] = {Kind::martian};
  routes_ = PrefixTable<NextHop>::Editor(configured_);
}

// What the other DPUs announce to the Internet is for the borders.
bool RouteBook::concerns_us(const evpn::Path& path) const {
  const auto is_its_vtep = [&](const config::Member& member) {
    return path.vtep == Ip(member.vtep);
  };
  return path.vtep != Ip(own_vtep_) && (blank_.role != VpcTable::Role::internet ||
                                        std::ranges::any_of(blank_.config.members, is_its_vtep));
}

// BGP is quicker than a Membership, and goes on while our operator is down.
bool RouteBook::is_unconfirmed_host(const Prefix& prefix, const Ip& vtep) const {
  const auto configured = configured_.find(prefix);
  return configured != configured_.end() && configured->second.shared && vtep.is_v4() &&
         std::ranges::count(blank_.config.members, vtep.v4(), &config::Member::vtep) > 0;
}

void RouteBook::learn(const evpn::RouteKey& key, const evpn::Path* path) {
  auto& tunnels = learnt_[key.prefix];
  bool has_changed = tunnels.erase(key) > 0;
  refused_.erase(key);
  if (path != nullptr && concerns_us(*path)) {
    const auto tunnel = tunnel_for(key.prefix, *path, blank_.config.vni, claims_);
    if (!tunnel) refused_[key] = {key.prefix, path->vtep, tunnel.error()};
    if (tunnel || is_unconfirmed_host(key.prefix, path->vtep)) {
      tunnels[key] = tunnel.value_or(Tunnel{path->vtep.v4(), {}, Tunnel::Role::unconfirmed});
      has_changed = true;
    }
  }
  if (has_changed) choose_hop(key.prefix);
  if (tunnels.empty()) learnt_.erase(key.prefix);
}

std::set<Prefix> RouteBook::learn_locally(PortId port, std::set<Prefix> routes) {
  std::erase_if(routes, [&](const Prefix& route) { return !claims_.covering(route).is_open; });
  std::vector<Prefix> changed;
  std::ranges::set_symmetric_difference(std::exchange(local_[port], routes), routes,
                                        std::back_inserter(changed));
  for (const Prefix& prefix : changed) choose_hop(prefix);
  return routes;
}

// What is behind one of our ports goes before the same route from another DPU.
void RouteBook::choose_hop(const Prefix& prefix) {
  const auto configured = configured_.find(prefix);
  const bool is_configured = configured != configured_.end();
  NextHop hop = is_configured ? configured->second : NextHop();
  if (hop.kind != Kind::unreachable && hop.kind != Kind::tunnel && !hop.shared) return;
  if (const auto learnt = learnt_.find(prefix); learnt != learnt_.end())
    for (const auto& [key, tunnel] : learnt->second) add_tunnel(hop, tunnel);
  for (const auto& [port, routes] : local_ | std::views::reverse)
    if (routes.contains(prefix)) hop = {Kind::host, port};
  agree_on_roles(hop.tunnels);
  if (hop.shared)
    hop.knows_all_hosts = knows_all_hosts(hop.tunnels, claims_.owners().at(prefix).vteps);
  if (is_configured || hop.kind != Kind::unreachable)
    routes_.set(prefix, std::move(hop));
  else
    routes_.erase(prefix);
  table_.reset();
}

std::shared_ptr<const VpcTable> RouteBook::table() {
  if (auto current = table_.lock()) return current;
  const auto fresh = std::make_shared<VpcTable>(blank_);
  fresh->routes = routes_.table();
  fresh->book = shared_from_this();
  table_ = fresh;
  return fresh;
}

}  // namespace nimbus::dataplane
