#include "dataplane/tables/router.h"

#include "base/text.h"

namespace nimbus::dataplane {
namespace {

using Marks = std::map<Prefix, Vni>;

// A port that tracks no flows cannot tell which packets to pass on.
Marks marks_of(const config::Interface& interface) {
  Marks marks;
  for (const config::SharedAddress& shared : interface.shared)
    if (interface.stateful)
      marks[Prefix::host(shared.address)] =
          shared.is_draining ? evpn::draining_mark : evpn::active_mark;
  return marks;
}

}  // namespace

// It is stored with the flows, so it is the same in every release.
uint64_t identity_of(const config::Vpc& vpc, const config::Interface& interface) {
  return fingerprint(fmt::format("{} {} {} {}", interface.link_name(), number(vpc.vni),
                                 interface.stateful, interface.id));
}

Router::Router(config::Platform platform, uint32_t last_revision,
               const std::vector<std::string>& vlan_ids)
    : platform_(std::move(platform)), ports_(platform_, vlan_ids), revisions_(last_revision) {
  refresh();
}

void Router::set_network(config::Network network) {
  const bool same_identity = network.vtep == network_.vtep && network.evpn == network_.evpn;
  network_ = std::move(network);
  remote_vpcs_ = network_.remote_vpcs();
  ports_.follow(network_);
  // A port's routes must not pass to its next attachment.
  std::map<PortId, std::set<Prefix>> earlier = std::exchange(local_routes_, {});
  for (const config::Vpc& vpc : network_.vpcs)
    for (const config::Interface& interface : vpc.interfaces)
      if (const PortId port = ports_.of(interface);
          tables_->attachment(port).identity == identity_of(vpc, interface))
        local_routes_.insert(earlier.extract(port));
  const auto all = routed();
  std::erase_if(books_, [&](const auto& item) {
    return !same_identity || std::ranges::none_of(all, [&](const config::Vpc* vpc) {
      return vpc->vni == item.first && item.second->is_of(*vpc, role_of(*vpc));
    });
  });
  public_table_.reset();
  compile_parts();
  changed_ = true;
}

std::vector<const config::Vpc*> Router::routed() const {
  std::vector<const config::Vpc*> all = network_.routed();
  for (const config::Vpc& vpc : remote_vpcs_) all.push_back(&vpc);
  return all;
}

VpcTable::Role Router::role_of(const config::Vpc& vpc) const {
  using Role = VpcTable::Role;
  if (!network_.internet) return Role::isolated;
  const bool is_edge = network_.internet->is_edge();
  if (&vpc == &network_.internet->vpc) return is_edge ? Role::edge : Role::internet;
  return is_edge || vpc.interfaces.empty() ? Role::isolated : Role::connected;
}

void Router::compile_parts() {
  const auto before = std::exchange(parts_, {});
  for (const config::Vpc* vpc : network_.routed()) {
    for (const config::Interface& interface : vpc->interfaces) {
      const size_t port = index(ports_.of(interface));
      const Parts& old = before[port];
      Parts& parts = parts_[port];
      auto limits = RateLimits::Source::of(*vpc, interface);
      if (old.limits && old.limits->source == limits)
        parts.limits = old.limits;
      else if (limits != RateLimits::Source())
        parts.limits = std::make_shared<RateLimits>(std::move(limits));
      if (!interface.stateful) continue;
      auto rules = Firewall::Source::of(network_, *vpc, interface);
      if (old.firewall && old.firewall->source() == rules)
        parts.firewall = old.firewall;
      else
        parts.firewall =
            std::make_shared<Firewall>(std::move(rules), ++revisions_, old.firewall.get());
    }
  }
}

void Router::accept_local_routes(const config::Vpc& vpc) {
  for (const config::Interface& interface : vpc.interfaces) {
    if (!interface.bgp) continue;
    const PortId port = ports_.of(interface);
    std::set<Prefix> routes =
        local_routes_.contains(port) ? local_routes_[port] : std::set<Prefix>();
    std::erase_if(
        routes, [&](const Prefix& route) { return !any_contains(interface.bgp->imports, route); });
    Parts& parts = parts_[index(port)];
    routes = book_of(vpc).learn_locally(port, std::move(routes));
    if (std::exchange(parts.accepted, std::move(routes)) == parts.accepted) continue;
    std::map<Prefix, Prefix> listed;
    for (const Prefix& route : parts.accepted) listed[route] = route;
    parts.announced = std::make_shared<PrefixTable<Prefix>>(listed);
  }
}

Attachment Router::attachment_of(const VpcTable& vpc, const config::Interface& interface) const {
  const PortId port = ports_.of(interface);
  const uint64_t identity = identity_of(vpc.config, interface);
  std::string addressing =
      fmt::format("{}; {}; {}; {}", identity, join(interface.announced()),
                  join(vpc.config.exposed(interface)), interface.is_nat_draining);
  for (const config::NatBlock& block : interface.nat_blocks())
    addressing += fmt::format("; {}:{}", block.address, block.ports.text());
  for (const config::HostAddress& host : interface.addresses)
    addressing += "; " + host.address.text();
  for (const config::Peer& peer : vpc.config.peers)
    addressing +=
        fmt::format("; {} {} {}", number(peer.vni), join(peer.imports), join(peer.exports));
  if (interface.bgp) addressing += "; " + join(interface.bgp->imports);
  const Parts& parts = parts_[index(port)];
  const PortId wire = platform_.host_port(interface.port).value();
  return {.port = port,
          .vpc = &vpc,
          .interface = &interface,
          .firewall = parts.firewall.get(),
          .identity = identity,
          .addressing = fingerprint(addressing),
          .wire = wire,
          .vlan = interface.vlan,
          .has_carrier = !without_carrier_.contains(wire),
          .limits = parts.limits.get(),
          .announced = parts.announced.get()};
}

void Router::add_attachments(Tables& tables) const {
  for (size_t port = 0; port < max_ports; ++port) {
    tables.attachments[port] = {.port = static_cast<PortId>(port)};
    const Parts& parts = parts_[port];
    tables.owned.insert(tables.owned.end(), {parts.firewall, parts.limits, parts.announced});
    tables.has_firewalls |= parts.firewall != nullptr;
    tables.has_limits |= parts.limits != nullptr;
  }
  for (const auto& vpc : tables.vpcs) {
    tables.has_peers |= !vpc->config.peers.empty();
    for (const config::Interface& interface : vpc->config.interfaces) {
      Attachment attachment = attachment_of(*vpc, interface);
      if (vpc->names) attachment.names.push_back(vpc->names.get());
      for (const auto& other : tables.vpcs)
        if (other->names && std::ranges::count(interface.also_resolves, other->config.name) > 0)
          attachment.names.push_back(other->names.get());
      if (interface.vlan != 0) tables.ports_with_vlans |= 1U << index(attachment.wire);
      tables.has_exports |= interface.bgp && !interface.bgp->exports.empty();
      tables.attachments[index(attachment.port)] = std::move(attachment);
    }
  }
}

void Router::set_underlay(const UnderlayRoutes& routes) {
  if (routes == underlay_routes_) return;
  underlay_routes_ = routes;
  underlay_ = std::make_shared<Underlay>(routes);
  changed_ = true;
}

void Router::set_neighbours(const NeighbourTable& neighbours) {
  neighbours_ = std::make_shared<NeighbourTable>(neighbours);
  changed_ = true;
}

void Router::learn() {
  const auto changes = rib_.take_changes();
  for (const auto& [vni, book] : books_) {
    const auto target = target_of(vni);
    if (!target || !changes.contains(*target)) continue;
    for (const evpn::RouteKey& key : changes.at(*target))
      book->learn(key, rib_.path_for(key, *target));
    if (network_.internet && vni == network_.internet->vpc.vni) public_table_.reset();
    changed_ = true;
  }
}

RouteBook& Router::book_of(const config::Vpc& vpc) {
  std::shared_ptr<RouteBook>& book = books_[vpc.vni];
  if (book) return *book;
  book = std::make_shared<RouteBook>(vpc, role_of(vpc), ports_, network_.vtep);
  for (const evpn::Route& route : learnt_routes(vpc.vni)) book->learn(route.key, &route.path);
  return *book;
}

bool Router::build() {
  if (!std::exchange(changed_, false)) return false;

  Tables tables{.serial = tables_ ? tables_->serial + 1 : 1,
                .vtep = network_.vtep,
                .router_mac = network_.router_mac,
                .ports = ports_,
                .log_interval = network_.flow_logs ? network_.flow_logs->interval_seconds : 0,
                .underlay = underlay_,
                .neighbours = neighbours_,
                .keys = keys_,
                .switch_ports = switch_ports_,
                .offloads = switch_ports_ != SwitchPorts()};
  for (const config::Vpc* vpc : routed()) {
    accept_local_routes(*vpc);
    tables.by_vni.emplace_back(vpc->vni, tables.vpcs.emplace_back(book_of(*vpc).table()).get());
  }
  std::ranges::sort(tables.by_vni);
  add_attachments(tables);
  if (network_.internet) {
    const Vni vni = network_.internet->vpc.vni;
    tables.internet = tables.vpc(vni);
    if (!public_table_)
      public_table_ = std::make_shared<PublicTable>(network_, ports_, learnt_routes(vni));
    tables.public_table = public_table_;
  }
  tables_ = std::make_shared<Tables>(std::move(tables));
  return true;
}

std::optional<evpn::RouteTarget> Router::target_of(Vni vni) const {
  if (!network_.evpn) return std::nullopt;
  return evpn::route_target(network_.evpn->route_target_asn, vni);
}

std::vector<evpn::Route> Router::learnt_routes(Vni vni) const {
  const auto target = target_of(vni);
  return target ? rib_.routes_for(*target) : std::vector<evpn::Route>();
}

std::vector<evpn::Route> Router::own_routes() const {
  if (!network_.evpn) return {};
  std::vector<evpn::Route> routes;
  const auto announce = [&](const auto& prefixes, const Marks& marks, Vni vni, size_t assigned) {
    const auto distinguisher = evpn::distinguisher(network_.vtep, static_cast<uint16_t>(assigned));
    for (const Prefix& prefix : prefixes) {
      std::vector targets{*target_of(vni)};
      if (marks.contains(prefix)) targets.push_back(*target_of(marks.at(prefix)));
      routes.push_back({{.distinguisher = distinguisher, .prefix = prefix},
                        {network_.vtep, vni, network_.router_mac, std::move(targets)}});
    }
  };

  // A VNI does not fit beside the VTEP in a distinguisher, but a port has only one VPC.
  std::set<Prefix> exposed;
  Marks exposed_marks;
  for (const config::Vpc& vpc : network_.vpcs) {
    for (const config::Interface& interface : vpc.interfaces) {
      const Marks marks = marks_of(interface);
      const PortId port = ports_.of(interface);
      announce(interface.announced(), marks, vpc.vni, index(port));
      announce(accepted_routes(port), {}, vpc.vni, index(port));
      for (const Prefix& prefix : vpc.exposed(interface)) {
        exposed.insert(prefix);
        if (marks.contains(prefix)) exposed_marks[prefix] = marks.at(prefix);
      }
    }
  }
  if (!network_.internet) return routes;
  for (const config::Interface& link : network_.internet->vpc.interfaces)
    if (!without_carrier_.contains(ports_.of(link)))
      for (const config::HostAddress& router : link.addresses) exposed.emplace(router.address, 0);
  announce(exposed, exposed_marks, network_.internet->vpc.vni, max_ports);
  return routes;
}

}  // namespace nimbus::dataplane
