#include "dataplane/stages/pipeline.h"

#include "dataplane/stages/admit.h"
#include "dataplane/stages/dissect.h"
#include "dataplane/stages/esp.h"
#include "dataplane/stages/hand_on.h"
#include "dataplane/stages/offload.h"
#include "dataplane/stages/parse.h"
#include "dataplane/stages/track.h"
#include "dataplane/stages/translate.h"
#include "dataplane/stages/vxlan.h"

namespace nimbus::dataplane {
namespace {

// clang-format off
// The ingress half of a packet's path: from its VPC, or from the Internet, to a host.
[[gnu::flatten, gnu::noinline]] void to_host(Batch batch, const Context& context) {
  batch.run(RouteInbound{context},
            DissectInbound{},
            FindNatOwner{context})
       .run(if_guarded(GatherFragments{context.tables}),
            if_guarded(FollowFragments{context}, LocateInbound{context}))
       .run(if_guarded(PrefetchFlow{context}))
       .run(if_guarded(Track{context}, OfferFlow{context}),
            CheckLimits{},
            if_guarded(Translate{context}, RouteToHost{}),
            FragmentIfTooBig{},
            Deliver{context.tables},
            ChooseTunnel{context.tables},
            Encapsulate{context.tables},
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
    if (packet.vpc == nullptr) packet.verdict = Drop::unknown_vni;
  }
  to_host(batch, context);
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
  from_host(batch, context, first.in_port);
}

}  // namespace

// clang-format off
[[gnu::flatten]] void from_host(Batch batch, const Context& context, PortId port) {
  const Tables& tables = context.tables;
  const Attachment& attachment = tables.attachment(port);
  batch.run(EnterVpc{attachment},
            Parse{},
            only_if(attachment.looks_past_ip(), Dissect{}),
            DivertLinkTraffic{},
            CheckSource{attachment})
       .run(RouteOutbound{context});
  if (attachment.firewall)
    batch.run(FollowFragments{context}, LocateOutbound{context})
         .run(PrefetchFlow{context})
         .run(Track{context}, OfferFlow{context});
  batch.run(CheckLimits{},
            if_guarded(Translate{context}),
            TurnInward{tables},
            FragmentIfTooBig{},
            ChooseTunnel{tables})
       .run(Encapsulate{tables});
  if (attachment && attachment.vpc->config.encryption.seals())
    batch.run(ChooseKey{context})
         .run_together(Encrypt{context});
  for (Packet& packet : batch.packets())
    if (packet.verdict == for_host) start_ingress(Batch({&packet, 1}), context);
}

[[gnu::flatten]] void from_fabric(Batch batch, const Context& context) {
  batch.run(Parse{})
       .run_together(Decrypt{context})
       .run(Decapsulate{context.tables},
            CheckEncryption{},
            Parse{},
            CheckMember{context.tables},
            CarryCongestionMark{});
  to_host(batch, context);
}
// clang-format on

void resume(Batch batch, const Context& context) {
  for (std::span<Packet> rest = batch.packets(); !rest.empty();) {
    const Packet& first = rest.front();
    const auto goes_another_way = [&](const Packet& other) {
      return other.is_sealed != first.is_sealed || other.direction != first.direction ||
             other.in_port != first.in_port;
    };
    const std::span alike(rest.begin(), std::ranges::find_if(rest, goes_another_way));
    rest = rest.subspan(alike.size());
    resume_alike(Batch(alike), context);
  }
}

void from_gateway(Batch batch, const Tables& tables) {
  batch.run(Parse{})
      .run([](Packet& packet) { return route_in(*packet.vpc, packet, nullptr); })
      .run(Deliver{tables})
      .run(ChooseTunnel{tables})
      .run(Encapsulate{tables});
}

Verdict from_gateway_to_fabric(Packet& packet, const Context& context) {
  if (packet.at<TunnelHeaders>(0).udp.destination_port == udp_port::esp)
    return pass;  // The keyring's.
  packet.vpc = context.tables.vpc(packet.at<TunnelHeaders>(0).vxlan.vni());
  if (packet.vpc == nullptr) return Drop::unknown_vni;
  Batch({&packet, 1}).run(ChooseKey{context}).run_together(Encrypt{context});
  return packet.verdict;
}

}  // namespace nimbus::dataplane
