#include "dataplane/tables/local_routes.h"

namespace nimbus::dataplane {

config::speaker::Links speaker_links(const Tables& tables) {
  config::speaker::Links links;
  for (const Attachment& attachment : tables.attachments) {
    if (!attachment || !attachment.interface->bgp) continue;
    const config::Bgp& bgp = *attachment.interface->bgp;
    config::speaker::Link& link =
        links[attachment.port] = {attachment.interface->link_name(), attachment.identity, bgp};
    for (const config::HostAddress& host : attachment.interface->addresses)
      link.gateways.push_back(host.gateway);
    link.has_carrier = attachment.has_carrier;
    link.is_usable = bgp.exports.empty() || !tables.is_cut_off_from(*attachment.vpc);
  }
  return links;
}

void LocalRoutes::lose_speaker(Instant now) {
  for (auto& [port, report] : std::exchange(reports_, {})) {
    if (report.routes.empty()) continue;
    if (stale_.contains(port) && stale_[port].report.identity == report.identity)
      report.routes.merge(stale_[port].report.routes);
    stale_[port] = {std::move(report), now + kept_for};
  }
}

const config::speaker::Report* LocalRoutes::report_on(const Attachment& attachment) const {
  const auto found = reports_.find(attachment.port);
  return found != reports_.end() && found->second.identity == attachment.identity ? &found->second
                                                                                  : nullptr;
}

std::map<PortId, std::set<Prefix>> LocalRoutes::current(const Tables& tables, Instant now) {
  // A host may have a session for each family, and those return one by one.
  for (auto& [port, stale] : stale_)
    if (const auto* fresh = report_on(tables.attachment(port)))
      std::erase_if(stale.report.routes,
                    [&](const Prefix& route) { return fresh->complete.contains(route.family()); });
  std::erase_if(stale_, [&](const auto& item) {
    const Attachment& attachment = tables.attachment(item.first);
    return attachment.identity != item.second.report.identity || now >= item.second.until ||
           attachment.interface->is_to_a_router() || !attachment.has_carrier ||
           item.second.report.routes.empty();
  });
  std::map<PortId, std::set<Prefix>> routes;
  for (const auto& [port, stale] : stale_) routes[port] = stale.report.routes;
  for (const Attachment& attachment : tables.attachments)
    if (const auto* report = report_on(attachment); report != nullptr && !report->routes.empty())
      routes[attachment.port].insert(report->routes.begin(), report->routes.end());
  return routes;
}

}  // namespace nimbus::dataplane
