#include "dataplane/tables/vpc_table.h"

#include <set>

#include "config/boot.h"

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

// Never the Internet's (RFC 1918, RFC 6598, RFC 4193).
const std::vector<Prefix>& private_ranges() {
  static const auto all =
      parse_all({"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"});
  return all;
}

class Claims {
 public:
  Claims(const config::Vpc& vpc, Ip4 own_vtep) {
    std::vector<Prefix> reserved = martians();
    for (const config::Interface& interface : vpc.interfaces)
      for (const Prefix& prefix : interface.announced()) reserved.push_back(prefix);
    const auto grant = [&](const Prefix& prefix, Ip4 vtep) {
      if (vtep != own_vtep && !any_contains(reserved, prefix)) insert_sorted(owners_[prefix], vtep);
    };
    for (const Prefix& prefix : reserved) owners_.try_emplace(prefix);
    for (const Prefix& prefix : vpc.prefixes) owners_.try_emplace(prefix);
    for (const config::Member& member : vpc.members)
      for (const Prefix& prefix : member.prefixes) grant(prefix, member.vtep);
    for (const config::StaticRoute& route : vpc.routes) grant(route.prefix, route.vtep);
    for (const auto& [prefix, vteps] : owners_) lengths_.insert(prefix.length());
  }

  bool allows(const Prefix& prefix, Ip4 vtep) const {
    for (auto length = lengths_.lower_bound(prefix.length()); length != lengths_.end(); ++length)
      if (const auto claim = owners_.find({prefix.first(), *length}); claim != owners_.end())
        return std::ranges::binary_search(claim->second, vtep);
    return false;
  }

  const std::map<Prefix, std::vector<Ip4>>& owners() const { return owners_; }

 private:
  std::map<Prefix, std::vector<Ip4>> owners_;
  std::set<unsigned, std::greater<>> lengths_;
};

tl::expected<Tunnel, std::string_view> tunnel_for(const evpn::Route& route, Vni vni,
                                                  const Claims& claims) {
  using Refusal = tl::unexpected<std::string_view>;
  const evpn::Path& path = route.path;
  if (!path.vtep.is_v4() || !claims.allows(route.key.prefix, path.vtep.v4()))
    return Refusal("not_a_member");
  if (path.vni != vni) return Refusal("wrong_vni");
  if (path.has_overlay_index) return Refusal("overlay_index");
  if (!path.router_mac || !path.router_mac->is_unicast()) return Refusal("no_router_mac");
  return Tunnel{path.vtep.v4(), *path.router_mac};
}

void add_tunnel(NextHop& hop, const Tunnel& tunnel) {
  hop.kind = Kind::tunnel;
  insert_sorted(hop.tunnels, tunnel);
}

// What is claimed but not announced must not fall through to a default route.
void add_claims(std::map<Prefix, NextHop>& hops, const config::Vpc& vpc, const Claims& claims) {
  for (const Prefix& prefix : vpc.prefixes) hops[prefix] = {Kind::unreachable};
  for (const config::Member& member : vpc.members)
    for (const Prefix& prefix : member.prefixes)
      if (claims.allows(prefix, member.vtep)) hops[prefix] = {Kind::unreachable};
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
  for (const config::SharedAddress& one : interface.shared)
    hops[Prefix::host(one.address)] = {Kind::host, port};
  if (interface.boots) hops[Prefix::host(config::boot::server)] = {Kind::gateway, port};
  if (interface.public_address)
    hops.try_emplace(Prefix::host(*interface.public_address), NextHop{Kind::one_to_one, port});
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

}  // namespace

VpcTable::VpcTable(config::Vpc vpc, Role its_role, const config::Platform& platform, Ip4 own_vtep,
                   const std::vector<evpn::Route>& learnt)
    : config(std::move(vpc)), role(its_role) {
  const Claims claims(config, own_vtep);

  add_claims(listing, config, claims);
  for (const config::StaticRoute& route : config.routes)
    if (claims.allows(route.prefix, route.vtep))
      add_tunnel(listing[route.prefix], {route.vtep, route.router_mac});
  for (const evpn::Route& route : learnt) {
    if (route.path.vtep == Ip(own_vtep)) continue;
    // What the other DPUs announce to the Internet is for the borders.
    const auto is_its_vtep = [&](const config::Member& member) {
      return route.path.vtep == Ip(member.vtep);
    };
    if (role == Role::internet && std::ranges::none_of(config.members, is_its_vtep)) continue;
    if (const auto tunnel = tunnel_for(route, config.vni, claims))
      add_tunnel(listing[route.key.prefix], *tunnel);
    else
      refused.push_back({route.key.prefix, route.path.vtep, tunnel.error()});
  }
  for (const config::Interface& interface : config.interfaces) {
    const PortId port = platform.host_port(interface.port).value();
    add_interface(listing, interface, port);
    if (role != Role::edge) continue;
    for (const Prefix& prefix : config::default_routes) listing[prefix] = {Kind::host, port};
  }
  if (role == Role::connected) add_internet(listing, config);
  for (const Prefix& prefix : martians()) listing[prefix] = {Kind::martian};

  routes = PrefixTable(listing);
  owners = PrefixTable(claims.owners());
}

}  // namespace nimbus::dataplane
