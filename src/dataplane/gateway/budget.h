// Limits how often each port can make the gateway work. Workers ask before they hand a packet on,
// so a flood costs the control thread nothing.
#pragma once

#include <atomic>

#include "base/time.h"
#include "config/boot.h"
#include "dataplane/gateway/relay.h"
#include "dataplane/stages/admit.h"

namespace nimbus::dataplane {

class ReplyBudgets {
 public:
  ReplyBudgets(size_t ports, unsigned per_second)
      : cost_(Duration(1s) / per_second),
        burst_(cost_ * std::clamp(per_second / 10, 10U, 100U)),
        ports_(ports) {}

  // A token bucket in one word, which holds the time at which it will be full again.
  bool admit(const Packet& packet, const Tables& tables, Instant now) {
    const bool boots = is_booting(packet, tables);
    std::atomic<Instant>& full_at =
        boots ? ports_[index(packet.in_port)].boot : bucket_for(packet, tables);
    const Duration cost = boots ? cost_ / boot_share : cost_;
    for (Instant seen = full_at.load(std::memory_order_relaxed);;) {
      const Instant next = std::max(seen, now) + cost;
      if (next > now + burst_) return false;
      if (full_at.compare_exchange_weak(seen, next, std::memory_order_relaxed)) return true;
    }
  }

 private:
  static constexpr int boot_share = 20;  // An image is fetched no faster than it is acknowledged.

  static bool is_booting(const Packet& packet, const Tables& tables) {
    const Attachment& attachment = tables.attachment(packet.in_port);
    if (!attachment || !attachment.interface->boots || packet.ethernet().type == ether_type::arp)
      return false;
    if (packet.is_v4()) return packet.ip4().destination == config::boot::server;
    const Ip6& destination = packet.ip6().destination;
    return (destination == config::gateway_link_local || destination == config::boot::server_v6) &&
           packet.transport.protocol != Protocol::icmp6;
  }

  // Apart, so that neither a host's pings nor anyone else's can starve its ARP, DHCP, DNS or BGP.
  struct alignas(64) Buckets {
    std::atomic<Instant> link;
    std::atomic<Instant> routed;
    std::atomic<Instant> from_fabric;
    std::atomic<Instant> boot;
    std::atomic<Instant> names;
    std::atomic<Instant> routing;
  };

  std::atomic<Instant>& bucket_for(const Packet& packet, const Tables& tables) {
    Buckets& own = ports_[index(packet.in_port)];
    if (tables.attachment(packet.in_port)) {
      if (packet.verdict == for_link) return own.link;
      if (packet.verdict.dropped()) return own.routed;
      if (is_dns_over_udp(packet.transport)) return own.names;
      return is_bgp_or_bfd(packet.transport.protocol, packet.transport.destination_port)
                 ? own.routing
                 : own.routed;
    }
    // Tenants share the uplinks, so charge a port of the packet's VPC instead.
    for (size_t port = 0; port < ports_.size(); ++port)
      if (tables.attachments[port].vpc == packet.vpc) return ports_[port].from_fabric;
    return own.from_fabric;
  }

  Duration cost_;
  Duration burst_;
  std::vector<Buckets> ports_;
};

}  // namespace nimbus::dataplane
