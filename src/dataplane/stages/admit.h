// Admits a packet from a host. The host is hostile: its port decides its VPC, and it may send only
// from the addresses that it was given (RFC 2827).
#pragma once

#include "dataplane/stages/packet.h"
#include "net/dns.h"

namespace nimbus::dataplane {

struct EnterVpc {
  const Attachment& attachment;

  Verdict operator()(Packet& packet) const {
    if (!attachment) return Drop::port_unattached;
    packet.direction = Direction::egress;
    packet.vpc = attachment.vpc;
    packet.vni = attachment.vpc->config.vni;
    packet.set_guard(attachment);
    const bool is_arp = packet.size >= sizeof(EthernetHeader) + sizeof(ArpMessage) &&
                        packet.ethernet().type == ether_type::arp;
    return is_arp ? for_link : pass;
  }
};

// DHCP and neighbour discovery come before the host has an address, so the gateway checks those.
struct DivertLinkTraffic {
  Verdict operator()(const Packet& packet) const {
    const Ip6& to = packet.ip6().destination;
    const bool stays_on_link = packet.is_v4() ? packet.ip4().destination.is_multicast_or_broadcast()
                                              : to.is_multicast() || to.is_link_local() ||
                                                    packet.ip6().source.is_link_local();
    if (stays_on_link) return for_link;
    return packet.ethernet().destination == config::gateway_mac ? pass
                                                                : Drop::wrong_destination_mac;
  }
};

// `is_also_its_own` knows of the addresses that are in none of the interface's blocks.
Verdict check_source(const config::Interface& interface, Mac mac, const Ip& address,
                     const auto& is_also_its_own) {
  const Verdict if_from_host = mac == interface.mac ? pass : Drop::wrong_source_mac;
  for (const config::HostAddress& host : interface.addresses)
    if (host.address == address) return if_from_host;
  for (const Prefix& block : interface.routed)
    if (block.contains(address)) return if_from_host;
  // Endpoints on a segment bring their own MACs.
  for (const config::Segment& segment : interface.attached)
    if (segment.subnet.contains(address) && address != segment.gateway)
      return mac.is_unicast() ? pass : Drop::wrong_source_mac;
  return is_also_its_own() ? if_from_host : Drop::wrong_source_address;
}

inline Verdict check_source(const config::Interface& interface, Mac mac, const Ip& address) {
  return check_source(interface, mac, address, [&] {
    return interface.find_shared(address) != nullptr || interface.may_announce(address);
  });
}

struct CheckSource {
  const Attachment& attachment;
  mutable const Packet* admitted = nullptr;  // Most of a burst has the source of the one before.

  Verdict operator()(const Packet& packet) const {
    if (admitted != nullptr && have_one_source(packet, *admitted)) [[likely]]
      return pass;
    const Verdict verdict =
        attachment.vpc->role == VpcTable::Role::edge ? check_at_edge(packet) : check_host(packet);
    if (verdict.passed()) admitted = &packet;
    return verdict;
  }

 private:
  static bool have_one_source(const Packet& one, const Packet& other) {
    return one.family == other.family && one.ethernet().source == other.ethernet().source &&
           (one.is_v4() ? one.ip4().source == other.ip4().source
                        : one.ip6().source == other.ip6().source);
  }

  Verdict check_host(const Packet& packet) const {
    const Ip source = packet.source();
    return check_source(*attachment.interface, packet.ethernet().source, source, [&] {
      return attachment.find_shared(source) != nullptr || attachment.announces(source);
    });
  }

  // The Internet may send from any address that is routed back to it (RFC 3704 §2.2).
  Verdict check_at_edge(const Packet& packet) const {
    const NextHop* back = packet.find_source(attachment.vpc->routes);
    if (back == nullptr || back->kind != NextHop::Kind::host) return Drop::wrong_source_address;
    return packet.ethernet().source == attachment.interface->mac ? pass : Drop::wrong_source_mac;
  }
};

inline bool is_dns_over_udp(const Transport& transport) {
  return transport.destination_port == dns::port && transport.protocol == Protocol::udp;
}

// The gateway answers for attachments' names in the resolver's stead. Other queries go on as they
// are, so the DPU needs neither a cache nor a way out of its own.
struct DivertNameQuery {
  const Attachment& attachment;

  Verdict operator()(const Packet& packet) const {
    return is_dns_over_udp(packet.transport) && asks_for_ours(packet) ? for_resolver : pass;
  }

 private:
  [[gnu::noinline]] bool asks_for_ours(const Packet& packet) const {
    const Transport& transport = packet.transport;
    if (transport.is_error || !transport.parse_verdict.passed() ||
        transport.piece != Transport::Piece::whole || packet.segment().size() < sizeof(UdpHeader) ||
        std::ranges::count(attachment.vpc->config.dns.servers, packet.destination()) == 0)
      return false;
    const auto query = dns::Query::parse(packet.segment().subspan(sizeof(UdpHeader)));
    return query && attachment.find_name(query->name()) != nullptr;
  }
};

}  // namespace nimbus::dataplane
