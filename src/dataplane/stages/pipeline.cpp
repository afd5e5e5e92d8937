#include "dataplane/stages/pipeline.h"

#include "dataplane/stages/admit.h"
#include "dataplane/stages/dissect.h"
#include "dataplane/stages/esp.h"
#include "dataplane/stages/hand_on.h"
#include "dataplane/stages/offload.h"
#include "dataplane/stages/parse.h"
#include "dataplane/stages/peering.h"
#include "dataplane/stages/police.h"
#include "dataplane/stages/track.h"
#include "dataplane/stages/translate.h"
#include "dataplane/stages/vlan.h"
#include "dataplane/stages/vxlan.h"

namespace nimbus::dataplane {
namespace {

// clang-format off
// The ingress half of a packet's path: from its VPC, or from the Internet, to a host.
[[gnu::flatten, gnu::noinline]] void to_host(Batch batch, const Context& context) {
  const Tables& tables = context.tables;
  batch.run(RouteInbound{context},
            only_if(tables.has_exports, CheckExports{tables}),
            DissectInbound{},
            FindNatOwner{context});
  if (tables.has_firewalls)
    batch.run(if_guarded(GatherFragments{tables}),
              if_guarded(FollowFragments{context}, LocateInbound{context}))
         .run(if_guarded(PrefetchFlow{context}));
  batch.run(if_guarded(Track{context}, OfferFlow{context}),
            CheckLimits{},
            only_if(tables.has_limits, Police{context}),
            if_guarded(Translate{context}, RouteToHost{}),
            FragmentIfTooBig{},
            Deliver{tables},
            ChooseTunnel{tables},
            Encapsulate{tables},
            if_passed_on(ChooseKey{context}))
       .run_together(Encrypt{context});
}
// clang-format on

// Forgets all that was looked up.
Packet at_start_of(Direction direction, const Packet& packet) {
  return {.data = packet.data,
          .size = packet.size,
          .buffer = packet.buffer,
          .in_port = packet.in_port,
          .direction = direction,
          .family = packet.family,
          .vni = packet.vni,
          .came_on = packet.came_on,
          .fragment_followed = packet.fragment_followed && direction == packet.direction,
          .outer_ecn = packet.outer_ecn,
          .outer_source = packet.outer_source,
          .sealed_for = packet.sealed_for,
          .transport = packet.transport};
}

void start_ingress(Batch batch, const Context& context) {
  for (Packet& packet : batch.packets()) {
    packet = at_start_of(Direction::ingress, packet);
    packet.vpc = context.tables.vpc(packet.vni);
    packet.verdict = packet.vpc ? FindPeering{context.tables}(packet) : Drop::unknown_vni;
  }
  to_host(batch, context);
}

// clang-format off
// The egress half: from a host's port, or a VLAN on that, into a tunnel.
[[gnu::flatten, gnu::noinline]] void from_link(Batch batch, const Context& context, PortId port) {
  const Tables& tables = context.tables;
  const Attachment& attachment = tables.attachment(port);
  const bool has_peers = attachment && !attachment.vpc->config.peers.empty();
  batch.run(EnterVpc{attachment},
            Parse{},
            only_if(attachment.looks_past_ip(), Dissect{}),
            DivertLinkTraffic{},
            CheckSource{attachment},
            only_if(!attachment.names.empty(), DivertNameQuery{attachment}))
       .run(RouteOutbound{context});
  if (tables.has_exports)
    batch.run(CheckExports{tables});
  if (has_peers)
    batch.run(RouteInPeer{tables, context.tracer});
  if (attachment.firewall)
    batch.run(FollowFragments{context}, LocateOutbound{context})
         .run(PrefetchFlow{context})
         .run(Track{context}, OfferFlow{context});
  batch.run(CheckLimits{},
            only_if(attachment.limits, Police{context}),
            if_guarded(Translate{context}),
            only_if(has_peers, EnterPeer{tables}),
            TurnInward{tables},
            FragmentIfTooBig{},
            ChooseTunnel{tables})
       .run(Encapsulate{tables});
  if (attachment && attachment.vpc->may_seal)
    batch.run(ChooseKey{context})
         .run_together(Encrypt{context});
  for (Packet& packet : batch.packets())
    if (packet.verdict == for_host) start_ingress(Batch({&packet, 1}), context);
}
// clang-format on

// Calls `run` for each stretch of packets that `are_alike`.
void in_stretches(Batch batch, const auto& are_alike, const auto& run) {
  for (std::span<Packet> rest = batch.packets(); !rest.empty();) {
    const auto is_like_the_first = [&](const Packet& other) {
      return are_alike(rest.front(), other);
    };
    const std::span alike(rest.begin(), std::ranges::find_if_not(rest, is_like_the_first));
    rest = rest.subspan(alike.size());
    run(Batch(alike));
  }
}

// For packets that came by one port and had got equally far.
void resume_alike(Batch batch, const Context& context) {
  const Packet& first = batch.packets().front();
  if (first.is_sealed) {
    for (Packet& packet : batch.packets()) packet = at_start_of(Direction::ingress, packet);
    return from_fabric(batch, context);
  }
  if (first.direction == Direction::ingress) return start_ingress(batch, context);
  const Attachment& attachment = context.tables.attachment(first.in_port);
  for (Packet& packet : batch.packets()) {
    packet = at_start_of(Direction::egress, packet);
    if (!attachment || attachment.vpc->config.vni != packet.vni)
      packet.verdict = Drop::port_unattached;
  }
  from_link(batch, context, first.in_port);
}

}  // namespace

void from_host(Batch batch, const Context& context, PortId port) {
  if (!context.tables.has_vlans(port)) return from_link(batch, context, port);
  in_stretches(
      batch.run(RemoveTag{context.tables}),
      [](const Packet& one, const Packet& other) { return one.in_port == other.in_port; },
      [&](Batch alike) { from_link(alike, context, alike.packets().front().in_port); });
}

// clang-format off
[[gnu::flatten]] void from_fabric(Batch batch, const Context& context) {
  batch.run(Parse{})
       .run_together(Decrypt{context})
       .run(Decapsulate{context.tables},
            Parse{},
            only_if(context.tables.has_peers, FindPeering{context.tables}),
            CheckEncryption{})
       .run(CheckMember{context.tables},
            CarryCongestionMark{});
  to_host(batch, context);
}
// clang-format on

void resume(Batch batch, const Context& context) {
  const auto go_the_same_way = [](const Packet& one, const Packet& other) {
    return one.is_sealed == other.is_sealed && one.direction == other.direction &&
           one.in_port == other.in_port;
  };
  in_stretches(batch, go_the_same_way, [&](Batch alike) { resume_alike(alike, context); });
}

void from_gateway(Batch batch, const Tables& tables) {
  batch.run(Parse{})
      .run([](Packet& packet) { return route_in(*packet.vpc, packet, nullptr); })
      .run(RouteInPeer{tables, nullptr}, EnterPeer{tables})
      .run(Deliver{tables})
      .run(ChooseTunnel{tables})
      .run(Encapsulate{tables});
}

Verdict from_gateway_to_fabric(Packet& packet, const Context& context) {
  const auto& tunnel = packet.at<TunnelHeaders>(0);
  if (tunnel.udp.destination_port == udp_port::esp) return pass;  // The keyring's.
  const VpcTable* vpc = packet.vpc = context.tables.vpc(tunnel.vxlan.vni());
  if (vpc == nullptr) return Drop::unknown_vni;
  Packet inner{.data = packet.data + sizeof tunnel, .size = packet.size - sizeof tunnel};
  if (const Verdict verdict = Parse{}(inner); !verdict.passed()) return verdict;
  packet.peering = vpc->peering_of(inner.find_source(vpc->routes));
  if (packet.peering == nullptr && vpc->config.interfaces.empty() && vpc != context.tables.internet)
    return Drop::not_exported;
  Batch({&packet, 1}).run(ChooseKey{context}).run_together(Encrypt{context});
  return packet.verdict;
}

}  // namespace nimbus::dataplane
