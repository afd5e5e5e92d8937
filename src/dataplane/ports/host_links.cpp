#include "dataplane/ports/host_links.h"

namespace nimbus::dataplane {
namespace {

// Linux reports a change of carrier at most once a second, and would hide a shorter loss.
constexpr Duration shortest_outage = 1200ms;

// The upstream router has only static routes to an edge, so only the carrier can turn it to
// another.
bool is_link_of_cut_off_edge(PortId port, const Tables& tables) {
  return tables.is_edge() && tables.attachment(port).vpc == tables.internet &&
         !tables.has_vlans(port) && tables.is_cut_off_from(*tables.internet);
}

}  // namespace

HostLinks::Lease HostLinks::lease_on(PortId port, const Tables& tables) {
  const Attachment& attachment = tables.attachment(port);
  if (!attachment || attachment.interface->is_to_a_router())
    return attachment || tables.has_vlans(port) ? Lease(std::in_place) : std::nullopt;
  return std::pair(attachment.vpc->config.vni, attachment.interface->addresses);
}

HostLinks::HostLinks(const config::Platform& platform, const Tables& tables) {
  for (const config::Port& port : platform.ports) {
    const auto id = platform.host_port(port.name);
    if (!id || port.interface.empty()) continue;
    HostLink& link =
        links_.emplace_back(HostLink{*id, KernelInterface(port.interface), lease_on(*id, tables)});
    link.up = link.lease.has_value();
    link.interface.set_up(link.up);
  }
}

void HostLinks::lower_all() const {
  for (const HostLink& link : links_) link.interface.set_up(false);
}

void HostLinks::follow(const Tables& tables, Instant now) {
  for (HostLink& link : links_) {
    const Lease lease =
        is_link_of_cut_off_edge(link.port, tables) ? Lease() : lease_on(link.port, tables);
    if (link.up && lease != link.lease) {
      link.interface.set_up(false);
      link.up = false;
      link.may_rise_at = now + shortest_outage;
    }
    link.lease = lease;
    if (!link.up && lease && now >= link.may_rise_at) {
      link.interface.set_up(true);
      link.up = true;
    }
  }
}

}  // namespace nimbus::dataplane
