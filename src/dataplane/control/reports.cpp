#include "dataplane/control/reports.h"

#include "base/json.h"
#include "dataplane/control/flow_reports.h"

namespace nimbus::dataplane {
namespace {

Json port_report(const std::string& name, bool is_uplink, const Attachment& attachment,
                 const PortTotals& totals) {
  Json drops;
  for (size_t reason = 0; reason < drop_names.size(); ++reason)
    drops[std::string(drop_names[reason])] = totals.drops[reason];
  return {{"name", name},
          {"role", is_uplink ? "uplink" : "host"},
          {"vpc", attachment ? attachment.vpc->config.name : ""},
          {"received", totals.received},
          {"sent", totals.sent},
          {"receivedBytes", totals.received_bytes},
          {"sentBytes", totals.sent_bytes},
          {"toGateway", totals.to_gateway},
          {"offloaded", totals.offloaded},
          {"drops", drops}};
}

Json nat_report(const config::Interface& interface, const FlowUsage& usage) {
  Json nat = config::write_nat_block(*interface.nat);
  nat.update({{"size", interface.nat_port_count()},
              {"exhausted", usage.lacks_nat_ports},
              {"draining", interface.is_nat_draining}});
  for (size_t i = 0; i < nat_protocols.size(); ++i) {
    size_t in_use = 0;
    for (const auto& of_block : usage.nat_ports) in_use += of_block[i];
    nat["inUse"][config::protocol_name(nat_protocols[i])] = in_use;
  }
  for (size_t position = 1; const config::NatBlock& block : interface.extra_nat) {
    Json extra = config::write_nat_block(block);
    extra.update(
        {{"size", block.ports.size()}, {"inUse", std::ranges::max(usage.nat_ports[position++])}});
    nat["extra"].push_back(std::move(extra));
  }
  return nat;
}

Json usage_report(const Attachment& attachment, const FlowUsage& usage) {
  Json report{{"flows", usage.flows}, {"flowsFull", usage.is_full}};
  if (attachment && attachment.interface->nat)
    report["nat"] = nat_report(*attachment.interface, usage);
  return report;
}

Json encryption_report(const config::Network& network, const Keyring& keyring) {
  Json vpcs = Json::array();
  for (const config::Vpc& vpc : network.vpcs) {
    if (!vpc.encryption.is_on()) continue;
    std::set<Ip4> keyless;
    for (const config::Member& member : vpc.members) keyless.insert(member.vtep);
    for (const config::StaticRoute& route : vpc.routes) keyless.insert(route.vtep);
    std::erase_if(keyless, [&](Ip4 vtep) {
      return vtep == network.vtep || vtep == config::no_vtep ||
             keyring.table()->to(vpc.vni, vtep) != nullptr;
    });
    vpcs.push_back(
        {{"name", vpc.name}, {"mode", name(vpc.encryption.mode)}, {"peersWithoutKeys", keyless}});
  }
  return {{"publicKeys", keyring.public_keys()},
          {"epochsBegun", keyring.epochs_begun()},
          {"vpcs", vpcs}};
}

Json offload_report(const Offload& offload) {
  const RuleInstaller::Totals& totals = offload.installer.totals();
  return {{"enabled", offload.joined != SwitchPorts()},
          {"rules", totals.installed - totals.removed},
          {"installed", totals.installed},
          {"refused", totals.refused},
          {"lastRefusal", totals.last_refusal}};
}

Json evpn_report(const Router& router, const BgpConnection& bgp) {
  size_t refused = 0;
  for (const auto& vpc : router.tables()->vpcs) refused += vpc->book->refused().size();
  return {{"asn", router.network().evpn.value_or(config::Evpn()).asn},
          {"vtep", router.network().vtep},
          {"established", bgp.established()},
          {"lastError", bgp.last_error()},
          {"routes", router.rib().entries().size()},
          {"routesRefused", refused},
          {"routesOverCapacity", router.rib().routes_over_capacity()},
          {"routesOfOtherTypes", bgp.counters().other_routes},
          {"updates", bgp.counters().updates},
          {"malformedMessages", bgp.counters().malformed_messages},
          {"sessionsLost", bgp.counters().sessions_lost}};
}

Json route_report(const Prefix& prefix, const NextHop& hop, const VpcTable& vpc,
                  const Tables& tables) {
  Json route{{"prefix", prefix}, {"kind", name(hop.kind)}};
  if (hop.kind == NextHop::Kind::tunnel)
    route["tunnels"] = json_list(hop.tunnels, [](const Tunnel& tunnel) {
      return Json{{"vtep", tunnel.vtep}, {"routerMac", tunnel.router_mac}};
    });
  else if (hop.has_port())
    route["port"] = tables.ports.name(hop.port);
  else if (const config::Peer* peering = vpc.peering_of(&hop))
    route["peer"] = peering->name;
  constexpr std::array roles{"plain", "active", "draining", "unconfirmed"};
  for (const Tunnel& host : hop.tunnels)
    if (hop.shared || host.role != Tunnel::Role::plain)
      route["hosts"][host.vtep.text()] = roles.at(static_cast<size_t>(host.role));
  return route;
}

Json vpc_report(const VpcTable& vpc, const Tables& tables) {
  Json routes = Json::array();
  for (const auto& [prefix, hop] : vpc.book->listing())
    if (hop.kind != NextHop::Kind::martian)
      routes.push_back(route_report(prefix, hop, vpc, tables));
  if (&vpc == tables.internet)
    for (const auto& [prefix, hop] : tables.public_table->listing)
      routes.push_back(route_report(prefix, hop, vpc, tables));
  const auto refusal = [](const auto& item) {
    const RefusedRoute& route = item.second;
    return Json{{"prefix", route.prefix}, {"vtep", route.vtep}, {"reason", route.reason}};
  };
  return {{"name", vpc.config.name},
          {"vni", number(vpc.config.vni)},
          {"routes", routes},
          {"refused", json_list(vpc.book->refused(), refusal)}};
}

}  // namespace

Json status_report(const Router& router, Engine& engine, const BgpConnection& bgp,
                   const Keyring& keyring, const Gateway& gateway) {
  const config::Platform& platform = router.platform();
  Json status{{"release", NIMBUS_VERSION},
              {"configLevel", config::level},
              {"tuningFile", platform.tuning_file},
              {"tuning", platform.tuning.to_json()},
              {"version", router.network().version},
              {"configured", router.network().vtep != Ip4()},
              {"buffersInUse", engine.buffers_in_use()},
              {"flowCapacity", platform.flows}};
  const std::vector<FlowUsage> usage = flow_usage(platform, engine.on_worker());
  for (const Attachment& attachment : router.tables()->attachments) {
    const std::string& name = router.ports().name(attachment.port);
    if (name.empty()) continue;
    const bool is_uplink =
        attachment.vlan == 0 && platform.ports[index(attachment.port)].is_uplink();
    Json report = port_report(name, is_uplink, attachment, engine.totals(attachment.port));
    if (attachment.vlan != 0) report["vlan"] = attachment.vlan;
    if (!is_uplink) {
      report.update(usage_report(attachment, usage[index(attachment.port)]));
      report["dhcpReplies"] = gateway.dhcp_replies(attachment.port);
    }
    status["ports"].push_back(std::move(report));
  }
  status["offload"] = offload_report(*engine.offload());
  status["encryption"] = encryption_report(router.network(), keyring);
  if (router.network().evpn) status["evpn"] = evpn_report(router, bgp);
  return status;
}

Json offload_trials_report(const config::Platform& platform, const EmbeddedSwitch& embedded) {
  const auto name_of = [&](PortId port) { return platform.ports[index(port)].name; };
  const auto trial_report = [](const EmbeddedSwitch::Trial& trial) {
    return Json{{"shape", trial.shape}, {"refusal", trial.refusal}};
  };
  Json ports = Json::array();
  for (const config::Port& port : platform.ports) {
    const auto id = static_cast<PortId>(ports.size());
    ports.push_back({{"name", port.name},
                     {"role", port.is_uplink() ? "uplink" : "host"},
                     {"obstacle", embedded.obstacle(id)},
                     {"reaches", json_list(embedded.peers_of(id), name_of)},
                     {"trials", json_list(embedded.try_shapes(id), trial_report)}});
  }
  return {{"wanted", platform.offload}, {"ports", ports}};
}

Json routes_report(const Router& router) {
  const config::Platform& platform = router.platform();
  const auto vpc = [&](const auto& table) { return vpc_report(*table, *router.tables()); };
  const auto path = [&](const UnderlayPath& way) {
    return Json{{"uplink", platform.ports[index(way.uplink)].name}, {"nextHopMac", way.next_hop}};
  };
  const auto vtep = [&](const auto& route) {
    return Json{{"vtep", route.first}, {"paths", json_list(route.second, path)}};
  };
  return {{"vpcs", json_list(router.tables()->vpcs, vpc)},
          {"underlay", json_list(router.underlay_routes(), vtep)}};
}

}  // namespace nimbus::dataplane
