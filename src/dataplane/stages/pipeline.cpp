#include "dataplane/stages/pipeline.h"

#include "dataplane/stages/admit.h"
#include "dataplane/stages/esp.h"
#include "dataplane/stages/hand_on.h"
#include "dataplane/stages/parse.h"
#include "dataplane/stages/track.h"
#include "dataplane/stages/translate.h"
#include "dataplane/stages/vxlan.h"

namespace nimbus::dataplane {
namespace {

// The second leg of a packet's way: from its VPC, or from the Internet, to a host.
[[gnu::flatten, gnu::noinline]] void to_host(Batch batch, const Context& context) {
  batch.run(RouteInbound{context})
      .run(FindNatOwner{context})
      .run_guarded(Dissect{})
      .run_guarded(FollowFragments{context})
      .run_guarded(LocateInbound{context})
      .run_guarded(PrefetchFlow{context})
      .run_guarded(Track{context})
      .run(CheckLimits{})
      .run_guarded(Translate{context})
      .run_guarded(RouteToHost{})
      .run(FragmentIfTooBig{})
      .run(Deliver{context.tables})
      .run(ChooseTunnel{context.tables})
      .run(Encapsulate{context.tables});
}

// Forgets all that was looked up.
Packet at_start_of(Direction leg, const Packet& packet) {
  return {.data = packet.data,
          .size = packet.size,
          .buffer = packet.buffer,
          .in_port = packet.in_port,
          .leg = leg,
          .family = packet.family,
          .vni = packet.vni,
          .came_on = packet.came_on,
          .fragment_followed = packet.fragment_followed && leg == packet.leg,
          .transport = packet.transport};
}

void start_second_leg(Packet& packet, const Context& context) {
  packet = at_start_of(Direction::ingress, packet);
  packet.vpc = context.tables.vpc(packet.vni);
  if (packet.vpc == nullptr) packet.verdict = Drop::unknown_vni;
  to_host(Batch({&packet, 1}), context);
}

}  // namespace

[[gnu::flatten]] void from_host(Batch batch, const Context& context, PortId port) {
  const Tables& tables = context.tables;
  const Attachment& attachment = tables.attachment(port);
  batch.run(EnterVpc{attachment})
      .run(Parse{})
      .run(Dissect{})
      .run(FinishChecksum{})
      .run(DivertLinkTraffic{})
      .run(CheckSource{attachment})
      .run(RouteOutbound{context});
  if (attachment.firewall)
    batch.run(FollowFragments{context})
        .run(LocateOutbound{context})
        .run(PrefetchFlow{context})
        .run(Track{context});
  batch.run(CheckLimits{})
      .run_guarded(Translate{context})
      .run(TurnInward{tables})
      .run(FragmentIfTooBig{})
      .run(ChooseTunnel{tables})
      .run(Encapsulate{tables})
      .run(ChooseKey{context})
      .run_looking_ahead(Encrypt{context});
  for (Packet& packet : batch.packets())
    if (packet.verdict == for_host) start_second_leg(packet, context);
}

[[gnu::flatten]] void from_fabric(Batch batch, const Context& context) {
  batch.run(Parse{})
      .run(Decrypt{context})
      .run(Decapsulate{context.tables})
      .run(CheckEncryption{})
      .run(Parse{})
      .run(CheckMember{context.tables})
      .run(CarryCongestionMark{});
  to_host(batch, context);
}

void resume(Packet& packet, const Context& context) {
  if (packet.is_sealed) {
    packet = at_start_of(Direction::ingress, packet);
    return from_fabric(Batch({&packet, 1}), context);
  }
  if (packet.leg == Direction::ingress) return start_second_leg(packet, context);
  const Attachment& attachment = context.tables.attachment(packet.in_port);
  packet = at_start_of(Direction::egress, packet);
  if (!attachment || attachment.vpc->config.vni != packet.vni)
    packet.verdict = Drop::port_unattached;
  from_host(Batch({&packet, 1}), context, packet.in_port);
}

void from_gateway(Batch batch, const Tables& tables) {
  batch.run(Parse{})
      .run([](Packet& packet) { return route_in(*packet.vpc, packet, nullptr); })
      .run(Deliver{tables})
      .run(ChooseTunnel{tables})
      .run(Encapsulate{tables});
}

Verdict from_gateway_to_fabric(Packet& packet, const Context& context) {
  packet.vpc = context.tables.vpc(packet.at<TunnelHeaders>(0).vxlan.vni());
  if (packet.vpc == nullptr) return Drop::unknown_vni;
  Batch({&packet, 1}).run(ChooseKey{context}).run(Encrypt{context});
  return packet.verdict;
}

}  // namespace nimbus::dataplane
