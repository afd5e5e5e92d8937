#include "dataplane/control/reports.h"

#include "base/json.h"

namespace nimbus::dataplane {
namespace {

Json port_report(const config::Port& port, const Attachment& attachment, const PortTotals& totals) {
  Json drops;
  for (size_t reason = 0; reason < drop_names.size(); ++reason)
    drops[std::string(drop_names[reason])] = totals.drops[reason];
  return {{"name", port.name},
          {"role", port.is_uplink() ? "uplink" : "host"},
          {"vpc", attachment ? attachment.vpc->config.name : ""},
          {"received", totals.received},
          {"sent", totals.sent},
          {"toGateway", totals.to_gateway},
          {"drops", drops}};
}

Json evpn_report(const Router& router, const BgpConnection& bgp) {
  size_t refused = 0;
  for (const auto& vpc : router.tables()->vpcs) refused += vpc->refused.size();
  return {{"established", bgp.established()},
          {"lastError", bgp.last_error()},
          {"routes", router.rib().entries().size()},
          {"routesRefused", refused},
          {"routesOverCapacity", router.rib().routes_over_capacity()},
          {"routesOfOtherTypes", bgp.counters().other_routes},
          {"updates", bgp.counters().updates},
          {"malformedMessages", bgp.counters().malformed_messages},
          {"sessionsLost", bgp.counters().sessions_lost}};
}

Json route_report(const Prefix& prefix, const NextHop& hop, const config::Platform& platform) {
  constexpr std::array kinds{"unreachable", "martian", "gateway", "host", "segment", "tunnel"};
  Json route{{"prefix", prefix}, {"kind", kinds.at(static_cast<size_t>(hop.kind))}};
  if (hop.kind == NextHop::Kind::tunnel)
    route["tunnels"] = json_list(hop.tunnels, [](const Tunnel& tunnel) {
      return Json{{"vtep", tunnel.vtep}, {"routerMac", tunnel.router_mac}};
    });
  else if (hop.kind != NextHop::Kind::unreachable)
    route["port"] = platform.ports[index(hop.port)].name;
  return route;
}

Json vpc_report(const VpcTable& vpc, const config::Platform& platform) {
  Json routes = Json::array();
  for (const auto& [prefix, hop] : vpc.listing)
    if (hop.kind != NextHop::Kind::martian) routes.push_back(route_report(prefix, hop, platform));
  const auto refusal = [](const RefusedRoute& route) {
    return Json{{"prefix", route.prefix}, {"vtep", route.vtep}, {"reason", route.reason}};
  };
  return {{"name", vpc.config.name},
          {"vni", number(vpc.config.vni)},
          {"routes", routes},
          {"refused", json_list(vpc.refused, refusal)}};
}

}  // namespace

Json status_report(const Router& router, const Engine& engine, const BgpConnection& bgp) {
  Json status{{"version", router.network().version}, {"buffersInUse", engine.buffers_in_use()}};
  const auto& ports = router.platform().ports;
  for (size_t i = 0; i < ports.size(); ++i)
    status["ports"].push_back(port_report(ports[i], router.tables()->attachments[i],
                                          engine.totals(static_cast<PortId>(i))));
  if (router.network().evpn) status["evpn"] = evpn_report(router, bgp);
  return status;
}

Json routes_report(const Router& router) {
  const config::Platform& platform = router.platform();
  const auto vpc = [&](const auto& table) { return vpc_report(*table, platform); };
  const auto path = [&](const UnderlayPath& way) {
    return Json{{"uplink", platform.ports[index(way.uplink)].name}, {"nextHopMac", way.next_hop}};
  };
  const auto vtep = [&](const auto& route) {
    return Json{{"vtep", route.first.first()}, {"paths", json_list(route.second, path)}};
  };
  return {{"vpcs", json_list(router.tables()->vpcs, vpc)},
          {"underlay", json_list(router.underlay_routes(), vtep)}};
}

}  // namespace nimbus::dataplane
