#include "dataplane/gateway/gateway.h"

#include "dataplane/gateway/dhcp4.h"
#include "dataplane/gateway/dhcp6.h"
#include "dataplane/gateway/icmp.h"
#include "dataplane/gateway/relay.h"
#include "dataplane/gateway/reset.h"
#include "dataplane/gateway/resolver.h"
#include "dataplane/stages/admit.h"
#include "dataplane/stages/pipeline.h"
#include "dataplane/stages/route.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration first_advertisement_interval = 1s;
constexpr Duration longest_advertisement_interval = 200s;

Link link_of(const Attachment& attachment) {
  return {attachment.vpc->config, *attachment.interface};
}

// The address that an error about a packet is sent from.
std::optional<Ip> gateway_in(const config::Vpc& vpc, const std::optional<Link>& link,
                             Family family) {
  if (link && !link->gateways(family).empty()) return link->gateways(family).front();
  for (const config::Interface& interface : vpc.interfaces)
    if (const auto all = Link{vpc, interface}.gateways(family); !all.empty()) return all.front();
  return std::nullopt;
}

}  // namespace

Verdict Gateway::handle(const Request& request, const Tables& tables, Instant now) {
  const Attachment& attachment = tables.attachment(request.port);
  const VpcTable* vpc = tables.vpc(request.vni);
  Verdict verdict = Drop::port_unattached;  // The config may have changed while it was queued.
  if (vpc != nullptr && (!attachment || attachment.vpc == vpc || vpc == tables.internet ||
                         attachment.vpc->config.peer(request.vni) != nullptr)) {
    Reader in(request.frame);
    const auto ethernet = in.read<EthernetHeader>();
    const auto link = attachment ? std::optional(link_of(attachment)) : std::nullopt;
    const Exchange exchange{tables,          *vpc,      request.port, link,
                            ethernet.source, in.rest(), request.mtu,  now};
    if (ethernet.type != ether_type::arp)
      verdict = dispatch(exchange, request.verdict);
    else if (link)
      verdict = discover(exchange, *link, answer_arp(*link, ethernet.source, in.rest()));
  }
  // A worker has already counted what it dropped.
  if (verdict.dropped() && !request.verdict.dropped())
    output_.drops.emplace_back(request.port, verdict.reason());
  return verdict;
}

Verdict Gateway::dispatch(const Exchange& exchange, Verdict why) {
  if (why.dropped()) {
    if (why == Drop::connection_lost)
      reply(exchange, tcp_reset(exchange.payload));
    else
      report(exchange, why.reason());
    return why;
  }
  if (why == for_link)
    return exchange.link ? serve_link(exchange, *exchange.link) : Drop::port_unattached;

  if (why == for_slow_path) return forward(exchange, exchange.payload);

  const auto datagram = Datagram::parse(exchange.payload);
  if (!datagram) return Drop::malformed;
  if (why == for_resolver) return serve(exchange, *datagram);
  const NextHop* hop = exchange.vpc.routes.find(datagram->addressing.destination);
  const bool is_still_ours = hop != nullptr && hop->kind == NextHop::Kind::gateway;
  return is_still_ours ? serve(exchange, *datagram) : Drop::not_for_gateway;
}

// Link traffic has skipped the source check, since it may come from no address or a link-local one.
Verdict Gateway::serve_link(const Exchange& exchange, const Link& link) {
  if (!link.allows_mac(exchange.sender)) return Drop::wrong_source_mac;
  const auto datagram = Datagram::parse(exchange.payload);
  if (!datagram) return Drop::malformed;
  const auto& [source, destination, ttl] = datagram->addressing;
  const bool is_group = source.is_v4() || destination.v6().is_multicast();
  if (!is_group && !link.is_gateway(destination)) return Drop::not_for_gateway;
  // A DHCP client that rebinds an address from another VPC must still be told no.
  const bool is_dhcp = source.is_v4() && datagram->protocol == Protocol::udp;
  if (!is_dhcp && source.number() != 0 && !source.v6().is_link_local())
    if (const Verdict checked = check_source(link.interface, exchange.sender, source);
        checked.dropped())
      return checked;
  if (is_group && datagram->is_icmp() && !is_neighbour_discovery(*datagram))
    return Drop::not_for_gateway;
  return serve(exchange, *datagram);
}

Verdict Gateway::serve(const Exchange& exchange, const Datagram& datagram) {
  if (exchange.link && BootRelay::is_for_server(*exchange.link, datagram))
    return relay(exchange, boot_.to_server(exchange.port, *exchange.link, datagram),
                 output_.for_boot_server);
  if (exchange.link && exchange.link->interface.bgp &&
      is_bgp_or_bfd(datagram.protocol, destination_port_of(datagram)))
    return relay(exchange, to_speaker(exchange.port, *exchange.link, datagram),
                 output_.for_speaker);
  const bool is_udp = datagram.protocol == Protocol::udp;
  if (datagram.is_fragment || !(is_udp || datagram.is_icmp())) return Drop::not_for_gateway;
  if (!datagram.is_intact()) return Drop::bad_checksum;
  if (!exchange.link)
    return is_udp ? Drop::not_for_gateway : reply(exchange, answer_echo(datagram));
  const Link& link = *exchange.link;
  if (is_udp) return serve_udp(exchange, link, datagram);
  if (is_neighbour_discovery(datagram))
    return discover(exchange, link, answer_neighbour_discovery(link, exchange.sender, datagram));
  return reply(exchange, answer_echo(datagram));
}

Verdict Gateway::relay(const Exchange& exchange, Answer packet, std::vector<Bytes>& queue) {
  if (exchange.sender != exchange.link->interface.mac) return Drop::wrong_source_mac;
  if (!packet) return packet.error();
  queue.push_back(std::move(*packet));
  return pass;
}

void Gateway::relay_back(const Attachment& attachment, const Answer& packet) {
  if (packet)
    output_.frames.push_back(
        {attachment.port, ip_frame(attachment.interface->mac, config::gateway_mac, *packet)});
}

void Gateway::handle_from_boot_server(ByteView packet, const Tables& tables) {
  const auto datagram = Datagram::parse(packet);
  const auto client =
      datagram ? config::boot::Client::at(datagram->addressing.destination) : std::nullopt;
  if (!client) return;
  if (const Attachment& attachment = tables.attachment(client->port))
    relay_back(attachment, boot_.to_host(*client, link_of(attachment), *datagram));
}

void Gateway::handle_from_speaker(ByteView packet, const Tables& tables) {
  const auto datagram = Datagram::parse(packet);
  const auto caller =
      datagram ? config::speaker::Caller::at(datagram->addressing.destination) : std::nullopt;
  if (!caller) return;
  if (const Attachment& attachment = tables.attachment(caller->port))
    relay_back(attachment, from_speaker(*caller, link_of(attachment), *datagram));
}

Verdict Gateway::serve_udp(const Exchange& exchange, const Link& link, const Datagram& datagram) {
  const Ip& asked = datagram.addressing.destination;
  if (destination_port_of(datagram) == dns::port &&
      (asked.is_v4() ? !asked.v4().is_multicast_or_broadcast() : !asked.v6().is_multicast()))
    return reply(exchange, answer_name_query(exchange.tables.attachment(exchange.port), datagram));
  Reader in(datagram.payload);
  const Ip& client = datagram.addressing.source;
  const Be16 served = client.is_v4() ? udp_port::dhcp_server : udp_port::dhcp6_server;
  if (in.read<UdpHeader>().destination_port != served) return Drop::not_for_gateway;
  if (exchange.sender != link.interface.mac) return Drop::wrong_source_mac;

  Answer answer = client.is_v4() ? dhcp4::answer(link, in.rest()) : dhcp6::answer(link, in.rest());
  if (!answer) return answer.error();
  if (answer->empty()) return pass;
  ++dhcp_replies_.at(index(exchange.port));
  if (!client.is_v4())
    return reply(exchange, udp_packet({config::gateway_link_local, client}, udp_port::dhcp6_server,
                                      udp_port::dhcp6_client, *answer));
  output_.frames.push_back({exchange.port, std::move(*answer)});
  return pass;
}

Verdict Gateway::discover(const Exchange& exchange, const Link& link,
                          const Discovered& discovered) {
  if (!link.allows_mac(exchange.sender)) return Drop::wrong_source_mac;
  if (!discovered) return discovered.error();
  for (const Bytes& frame : discovered->frames) output_.frames.push_back({exchange.port, frame});
  const std::optional<Ip> seen = discovered->seen;
  if (!seen || link.segment_of(*seen) == nullptr)
    return discovered->frames.empty() ? Drop::not_for_gateway : pass;
  for (const Bytes& waiting :
       neighbours_.learn({exchange.port, *seen}, exchange.sender, exchange.now))
    forward(exchange, waiting);
  return pass;
}

void Gateway::report(const Exchange& exchange, Drop reason) {
  const config::Vpc& vpc = exchange.vpc.config;
  const Family family = exchange.payload.front() >> 4 == 4 ? Family::v4 : Family::v6;
  std::optional<Ip> source = gateway_in(vpc, exchange.link, family);
  // The Internet knows a DPU only by the address that it sent the packet to.
  if (const auto datagram = Datagram::parse(exchange.payload);
      datagram && exchange.vpc.role == VpcTable::Role::internet && !exchange.link)
    source = datagram->addressing.destination;
  if (source) reply(exchange, icmp_error(reason, exchange.payload, *source, exchange.mtu));
}

Verdict Gateway::reply(const Exchange& exchange, const Answer& packet) {
  if (!packet) return packet.error();
  if (packet->empty()) return pass;
  if (!exchange.link) return forward(exchange, *packet);
  output_.frames.push_back(
      {exchange.port, ip_frame(exchange.sender, config::gateway_mac, *packet)});
  return pass;
}

Verdict Gateway::forward(const Exchange& exchange, ByteView ip) {
  if (const size_t mtu = exchange.vpc.config.mtu; ip.size() > mtu) {
    if (ip.front() >> 4 != 4 || !Reader(ip).read<Ip4Header>().may_fragment()) return Drop::too_big;
    Verdict verdict;
    for (const Bytes& piece : fragment(ip, mtu)) verdict = forward(exchange, piece);
    return verdict;
  }

  Bytes buffer = Writer().zeros(headroom).bytes(ip_frame({}, {}, ip)).take();
  Packet packet{.data = &buffer[headroom], .size = buffer.size() - headroom, .vpc = &exchange.vpc};
  from_gateway(Batch({&packet, 1}), exchange.tables);
  if (packet.verdict == for_gateway) return Drop::not_for_gateway;
  if (packet.verdict == for_slow_path) {
    // The workers' table may not have caught up with ours.
    const Neighbour neighbour{packet.hop->port, packet.destination()};
    const auto mac = neighbours_.find(neighbour);
    if (!mac) return neighbours_.hold(neighbour, ip) ? pass : Drop::neighbour_unknown;
    address_to_host(packet, *mac);
  } else if (packet.verdict.dropped()) {
    return packet.verdict;
  }
  output_.frames.push_back({packet.out_port, Writer().bytes(packet.frame()).take()});
  return pass;
}

void Gateway::follow_config(PortId port, const Attachment& attachment, Instant now) {
  if (!attachment) {
    ports_.erase(port);
    neighbours_.forget(port);
    return;
  }
  PortState& state = ports_[port];
  if (state.vni != attachment.vpc->config.vni || state.segments != attachment.interface->attached)
    neighbours_.forget(port);
  state.vni = attachment.vpc->config.vni;
  state.segments = attachment.interface->attached;
  if (auto wanted = router_advertisements(link_of(attachment)); wanted != state.advertisements) {
    state.advertisements = std::move(wanted);
    state.next_advertisement = now;
    state.interval = first_advertisement_interval;
  }
}

void Gateway::tick(const Tables& tables, Instant now) {
  for (size_t port = 0; port < tables.attachments.size(); ++port)
    follow_config(static_cast<PortId>(port), tables.attachments[port], now);

  for (auto& [port, state] : ports_) {
    if (now < state.next_advertisement) continue;
    for (const Bytes& frame : state.advertisements) output_.frames.push_back({port, frame});
    state.next_advertisement = now + state.interval;
    state.interval = std::min(state.interval * 2, longest_advertisement_interval);
  }

  const Neighbours::Due due = neighbours_.tick(now);
  for (const auto& [port, address] : due.to_probe)
    if (const config::Segment* segment = link_of(tables.attachment(port)).segment_of(address))
      output_.frames.push_back({port, solicitation(*segment, address)});
  for (const PortId port : due.lost_packets)
    output_.drops.emplace_back(port, Drop::neighbour_unknown);
}

}  // namespace nimbus::dataplane
