// What the gateway's protocols share: the link to one host, as its config describes it.
#pragma once

#include "base/text.h"
#include "config/network.h"
#include "dataplane/drop.h"
#include "net/dns.h"
#include "net/frames.h"

namespace nimbus::dataplane {

// A frame or packet to send back (empty if none is due), or why the request is dropped.
using Answer = tl::expected<Bytes, Drop>;

inline tl::unexpected<Drop> drop(Drop reason) { return tl::unexpected(reason); }

struct Link {
  const config::Vpc& vpc;
  const config::Interface& interface;

  // The addresses that the gateway holds on this link.
  std::vector<Ip> gateways(Family family) const {
    std::vector<Ip> all;
    if (const auto* host = interface.address(family)) all.push_back(host->gateway);
    for (const config::Segment& segment : interface.attached)
      if (segment.gateway.family() == family) all.push_back(segment.gateway);
    return all;
  }

  bool is_gateway(const Ip& address) const {
    return address == Ip(config::gateway_link_local) ||
           std::ranges::count(gateways(address.family()), address) > 0;
  }

  const config::Segment* segment_of(const Ip& address) const {
    for (const config::Segment& segment : interface.attached)
      if (segment.subnet.contains(address) && address != segment.gateway) return &segment;
    return nullptr;
  }

  // Segments' endpoints bring their own MACs; elsewhere only the host may speak.
  bool allows_mac(Mac mac) const {
    return mac == interface.mac || (!interface.attached.empty() && mac.is_unicast());
  }

  // A host has one resolver, so only its primary interface names one. If it can reach none, the
  // gateway serves for the VPC's own names.
  Bytes dns_servers(Family family) const {
    if (!interface.primary) return {};
    Writer servers;
    bool reaches_one = false;
    for (const Ip& server : vpc.dns.servers) {
      if (server.family() == family) servers.bytes(server.bytes());
      reaches_one |= interface.address(server.family()) != nullptr;
    }
    if (const auto* host = interface.address(family); host && !reaches_one && !vpc.domains.empty())
      servers.bytes(host->gateway.bytes());
    return servers.take();
  }

  // As many as one DHCP reply holds, the VPC's own first.
  std::vector<Prefix> destinations(Family family) const {
    std::vector<Prefix> all = vpc.destinations();
    std::erase_if(all, [&](const Prefix& prefix) { return prefix.family() != family; });
    all.resize(std::min(all.size(), limits::max_exported_prefixes));
    return all;
  }

  Bytes search_list() const {
    Writer names;
    if (!interface.primary) return {};
    for (const std::string& domain : vpc.dns.search_domains) names.bytes(dns::encode_name(domain));
    return names.take();
  }
};

}  // namespace nimbus::dataplane
