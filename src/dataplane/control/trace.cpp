#include "dataplane/control/trace.h"

#include "dataplane/control/flow_reports.h"
#include "dataplane/control/trace_formatter.h"
#include "dataplane/stages/pipeline.h"
#include "net/frames.h"
#include "net/hex.h"

namespace nimbus::dataplane {
namespace {

constexpr uint16_t usual_source_port = 49'152;
constexpr size_t largest_frame = 1280;

struct Arrival {
  PortId port{};
  Bytes frame;
};

Bytes first_packet(const Field& request, const Addressing& addressing) {
  if (addressing.source.family() != addressing.destination.family())
    fail("{} and {} are of different families", addressing.source, addressing.destination);
  const Protocol protocol = config::read_protocol(request["protocol"]).value_or(Protocol::icmp);
  const Be16 source(request["sourcePort"].value_or(usual_source_port));
  if (protocol == Protocol::icmp) {
    const uint8_t echo_request = addressing.source.is_v4() ? 8 : 128;
    return icmp_packet(addressing,
                       {.type = echo_request, .detail = Be32(uint32_t{source.value()} << 16)}, {});
  }
  const Be16 destination(request["destinationPort"].in_range<uint16_t>(1, UINT16_MAX));
  if (protocol == Protocol::udp) return udp_packet(addressing, source, destination, {});
  if (protocol != Protocol::tcp) request["protocol"].refuse("must be TCP, UDP or ICMP");
  return tcp_packet(addressing, {.source_port = source,
                                 .destination_port = destination,
                                 .flags = TcpHeader::syn,
                                 .window = Be16(UINT16_MAX)});
}

Arrival from_own_host(const Field& request, const Attachment& attachment) {
  const auto to = request["to"].as<Ip>();
  const config::HostAddress* own = attachment.interface->address(to.family());
  if (own == nullptr && !request["from"])
    fail("the attachment has no {} address to send from", to.is_v4() ? "IPv4" : "IPv6");
  const Ip from = request["from"] ? request["from"].as<Ip>() : own->address;
  return {attachment.port, ip_frame(config::gateway_mac, attachment.interface->mac,
                                    first_packet(request, {from, to}))};
}

// It may be only for the attachment itself, or the trace would tell of others.
Arrival from_border(const Field& request, const Attachment& attachment, const Tables& tables,
                    PortId uplink) {
  const config::Interface& interface = *attachment.interface;
  const Addressing addressing{request["from"].as<Ip>(), request["to"].as<Ip>()};
  const config::SharedAddress* shared = interface.find_shared(addressing.destination);
  if (addressing.destination != interface.public_address &&
      (shared == nullptr || !shared->is_public) &&
      !any_contains(interface.public_prefixes, Prefix::host(addressing.destination)))
    fail("{} is not a public address of the attachment", addressing.destination);
  const Claim* borders = tables.internet->owners.find(addressing.source);
  const Ip4 border = borders != nullptr ? borders->first.value_or(Ip4()) : Ip4();
  const Bytes inner = ip_frame(tables.router_mac, {}, first_packet(request, addressing));
  return {uplink,
          ip_frame(
              {}, {},
              udp_packet({border, tables.vtep}, Be16(usual_source_port), udp_port::vxlan,
                         Writer().put(VxlanHeader::of(tables.internet->config.vni)).bytes(inner)))};
}

PortId first_uplink(const config::Platform& platform) {
  if (!platform.ports.front().is_uplink()) fail("this data plane has no uplink");
  return PortId{0};
}

Arrival read_arrival(const Field& request, const config::Platform& platform, const Tables& tables) {
  if (const Field frame = request["frame"]) {
    Bytes bytes = frame.as<Hex>().bytes;
    if (bytes.size() > largest_frame) frame.refuse("the limit is {} bytes", largest_frame);
    return {first_uplink(platform), std::move(bytes)};
  }
  const Attachment& attachment = attachment_named(request, tables);
  return request["fromInternet"].value_or(false)
             ? from_border(request, attachment, tables, first_uplink(platform))
             : from_own_host(request, attachment);
}

// A trace travels in clear, so that it uses no nonce and shows no ciphertext. This stands in for
// decrypting it.
Verdict take_as_decrypted(Packet& packet, const Tables& tables) {
  const auto tunnel = Reader(packet.frame()).read<TunnelHeaders>();
  packet.sealed_for = tunnel.vxlan.vni();
  return std::ranges::count(tables.keys->from(tunnel.ip.source), packet.sealed_for, &Channel::vni) >
                 0
             ? pass
             : Drop::no_key;
}

}  // namespace

Json trace(const Field& request, const config::Platform& platform, const Tables& tables,
           const OnWorker& on_worker) {
  const Arrival arrival = read_arrival(request, platform, tables);
  Bytes buffer = Writer().zeros(headroom).bytes(arrival.frame).take();
  Packet packet{
      .data = buffer.data() + headroom, .size = arrival.frame.size(), .in_port = arrival.port};
  TraceFormatter formatter(tables.ports);
  if (request["frame"] && request["encrypted"].value_or(false)) {
    packet.verdict = take_as_decrypted(packet, tables);
    if (packet.verdict.passed()) formatter.decrypting();
  }
  const auto run = [&](Context context) {
    context.tracer = &formatter;
    if (packet.verdict == for_worker)
      resume(packet, context);
    else if (!tables.ports.is_vlan(arrival.port) && platform.ports[index(arrival.port)].is_uplink())
      from_fabric(Batch({&packet, 1}), context);
    else
      from_host(Batch({&packet, 1}), context, arrival.port);
  };
  do {
    on_worker(packet.worker, run);
  } while (packet.verdict == for_worker);
  return formatter.conclude(packet, tables);
}

}  // namespace nimbus::dataplane
