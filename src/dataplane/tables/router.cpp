#include "dataplane/tables/router.h"

namespace nimbus::dataplane {

Router::Router(config::Platform platform) : platform_(std::move(platform)) { refresh(); }

void Router::set_network(config::Network network) {
  const bool same_identity = network.vtep == network_.vtep && network.evpn == network_.evpn;
  std::erase_if(compiled_, [&](const auto& item) {
    return !same_identity || std::ranges::count(network.vpcs, item.second->config) == 0;
  });
  network_ = std::move(network);
  changed_ = true;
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

bool Router::refresh() {
  const auto changed_targets = rib_.take_changes();
  const size_t outdated = std::erase_if(compiled_, [&](const auto& item) {
    const auto target = target_of(item.first);
    return target && changed_targets.contains(*target);
  });
  if (!std::exchange(changed_, false) && outdated == 0) return false;

  Tables tables{.vtep = network_.vtep,
                .router_mac = network_.router_mac,
                .attachments = std::vector<Attachment>(platform_.ports.size()),
                .underlay = underlay_,
                .neighbours = neighbours_};
  for (const config::Vpc& vpc : network_.vpcs) {
    auto& table = compiled_[vpc.vni];
    if (!table)
      table = std::make_shared<VpcTable>(vpc, platform_, network_.vtep, learnt_routes(vpc.vni));
    tables.vpcs.push_back(table);
    for (const config::Interface& interface : table->config.interfaces)
      if (const auto port = platform_.host_port(interface.port))
        tables.attachments[index(*port)] = {table.get(), &interface};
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
  std::vector<evpn::Route> routes;
  for (const config::Vpc& vpc : network_.vpcs) {
    for (const config::Interface& interface : vpc.interfaces) {
      const auto target = target_of(vpc.vni);
      const auto port = platform_.host_port(interface.port);
      if (!target || !port) continue;
      // A VNI does not fit beside the VTEP in a distinguisher, but a port has only one VPC.
      const auto distinguisher = evpn::distinguisher(network_.vtep, static_cast<uint16_t>(*port));
      for (const Prefix& prefix : interface.prefixes())
        routes.push_back({{.distinguisher = distinguisher, .prefix = prefix},
                          {network_.vtep, vpc.vni, network_.router_mac, {*target}}});
    }
  }
  return routes;
}

}  // namespace nimbus::dataplane
