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

Router::Router(config::Platform platform, uint32_t last_revision)
    : platform_(std::move(platform)),
      firewalls_(platform_.ports.size()),
      revisions_(last_revision) {
  refresh();
}

void Router::set_network(config::Network network) {
  const bool same_identity = network.vtep == network_.vtep && network.evpn == network_.evpn;
  network_ = std::move(network);
  const auto routed = network_.routed();
  std::erase_if(books_, [&](const auto& item) {
    return !same_identity || std::ranges::none_of(routed, [&](const config::Vpc* vpc) {
      return item.second->is_of(*vpc, role_of(*vpc));
    });
  });
  public_table_.reset();
  compile_firewalls();
  changed_ = true;
}

VpcTable::Role Router::role_of(const config::Vpc& vpc) const {
  using Role = VpcTable::Role;
  if (!network_.internet) return Role::isolated;
  const bool is_edge = network_.internet->is_edge();
  if (&vpc == &network_.internet->vpc) return is_edge ? Role::edge : Role::internet;
  return is_edge ? Role::isolated : Role::connected;
}

void Router::compile_firewalls() {
  const auto before = std::exchange(firewalls_, decltype(firewalls_)(platform_.ports.size()));
  for (const config::Vpc& vpc : network_.vpcs) {
    for (const config::Interface& interface : vpc.interfaces) {
      if (!interface.stateful) continue;
      const size_t port = index(platform_.host_port(interface.port).value());
      auto source = Firewall::Source::of(network_, vpc, interface);
      const Firewall* previous = before[port].get();
      if (previous != nullptr && previous->source() == source)
        firewalls_[port] = before[port];
      else
        firewalls_[port] = std::make_shared<Firewall>(std::move(source), ++revisions_, previous);
    }
  }
}

Attachment Router::attachment_of(const VpcTable& vpc, const config::Interface& interface) const {
  const PortId port = platform_.host_port(interface.port).value();
  const std::string identity = fmt::format("{} {} {} {}", interface.port, number(vpc.config.vni),
                                           interface.stateful, interface.id);
  std::string addressing =
      fmt::format("{}; {}; {}; {}", identity, join(interface.announced()),
                  join(vpc.config.exposed(interface)), interface.is_nat_draining);
  for (const config::NatBlock& block : interface.nat_blocks())
    addressing += fmt::format("; {}:{}", block.address, block.ports.text());
  for (const config::HostAddress& host : interface.addresses)
    addressing += "; " + host.address.text();
  return {port,
          &vpc,
          &interface,
          firewalls_[index(port)].get(),
          fingerprint(identity),
          fingerprint(addressing)};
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
  book = std::make_shared<RouteBook>(vpc, role_of(vpc), platform_, network_.vtep);
  for (const evpn::Route& route : learnt_routes(vpc.vni)) book->learn(route.key, &route.path);
  return *book;
}

bool Router::build() {
  if (!std::exchange(changed_, false)) return false;

  Tables tables{.serial = tables_ ? tables_->serial + 1 : 1,
                .vtep = network_.vtep,
                .router_mac = network_.router_mac,
                .firewalls = firewalls_,
                .underlay = underlay_,
                .neighbours = neighbours_,
                .keys = keys_,
                .switch_ports = switch_ports_,
                .offloads = switch_ports_ != SwitchPorts()};
  for (size_t port = 0; port < platform_.ports.size(); ++port)
    tables.attachments.push_back({.port = static_cast<PortId>(port)});
  for (const config::Vpc* vpc : network_.routed()) {
    const auto table = book_of(*vpc).table();
    tables.vpcs.push_back(table);
    for (const config::Interface& interface : table->config.interfaces) {
      const Attachment attachment = attachment_of(*table, interface);
      tables.attachments[index(attachment.port)] = attachment;
    }
  }
  if (network_.internet) {
    const Vni vni = network_.internet->vpc.vni;
    tables.internet = tables.vpc(vni);
    if (!public_table_)
      public_table_ = std::make_shared<PublicTable>(network_, platform_, learnt_routes(vni));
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
      announce(interface.announced(), marks, vpc.vni,
               index(platform_.host_port(interface.port).value()));
      for (const Prefix& prefix : vpc.exposed(interface)) {
        exposed.insert(prefix);
        if (marks.contains(prefix)) exposed_marks[prefix] = marks.at(prefix);
      }
    }
  }
  if (!network_.internet) return routes;
  for (const config::Interface& link : network_.internet->vpc.interfaces)
    for (const config::HostAddress& router : link.addresses) exposed.emplace(router.address, 0);
  announce(exposed, exposed_marks, network_.internet->vpc.vni, max_ports);
  return routes;
}

}  // namespace nimbus::dataplane
