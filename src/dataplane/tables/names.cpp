#include "dataplane/tables/names.h"

#include "net/dns.h"

namespace nimbus::dataplane {

Names::Names(const config::Vpc& vpc) {
  zones_.reserve(1 + vpc.peers.size());
  add(vpc.domains, vpc.members, config::default_routes);
  for (const config::Peer& peer : vpc.peers)
    if (!peer.domain.empty()) add({peer.domain}, peer.members, peer.imports);
  std::ranges::sort(by_address_);
}

void Names::add(std::vector<std::string> domains, const std::vector<config::Member>& members,
                std::span<const Prefix> visible) {
  if (domains.empty()) return;
  Zone& zone = zones_.emplace_back(Zone{std::move(domains)});
  for (const config::Member& member : members) {
    Host host{member.name, &zone.domains.front(), member.addresses};
    std::erase_if(host.addresses,
                  [&](const Ip& one) { return !any_contains(visible, Prefix::host(one)); });
    if (!host.addresses.empty() && dns::is_name(host.name + "." + *host.domain))
      zone.hosts.push_back(std::move(host));
  }
  std::ranges::sort(zone.hosts, {}, &Host::name);
  for (const Host& host : zone.hosts)
    for (const Ip& address : host.addresses) by_address_.emplace_back(address, &host);
}

const Names::Host* Names::find(std::string_view name) const {
  if (const auto address = dns::address_named(name)) {
    const auto found =
        std::ranges::lower_bound(by_address_, *address, {}, &std::pair<Ip, const Host*>::first);
    return found != by_address_.end() && found->first == *address ? found->second : nullptr;
  }
  for (const Zone& zone : zones_) {
    for (const std::string& domain : zone.domains) {
      if (!name.ends_with(domain) || !name.substr(0, name.size() - domain.size()).ends_with('.'))
        continue;
      const std::string_view own = name.substr(0, name.size() - domain.size() - 1);
      const auto found = std::ranges::lower_bound(zone.hosts, own, std::less(), &Host::name);
      if (found != zone.hosts.end() && found->name == own) return &*found;
    }
  }
  return nullptr;
}

}  // namespace nimbus::dataplane
