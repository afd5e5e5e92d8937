#include "net/frames.h"

#include <algorithm>

#include "net/checksum.h"

namespace nimbus {
namespace {

Checksum transport_checksum(const Addressing& addressing, Protocol protocol, ByteView segment) {
  Checksum sum;
  if (protocol != Protocol::icmp)
    sum.add_pseudo_header(addressing.source, addressing.destination, protocol, segment.size());
  return sum.add(segment);
}

std::optional<Datagram> parse_v4(Reader in) {
  const auto header = in.read<Ip4Header>();
  if (header.length() < sizeof header) return std::nullopt;
  in.take(header.length() - sizeof header);
  const ByteView payload = in.take(header.total_length.value() - header.length());
  if (!in.ok()) return std::nullopt;
  return Datagram{.addressing = {header.source, header.destination, header.ttl},
                  .protocol = header.protocol,
                  .payload = payload,
                  .is_fragment = header.is_fragment(),
                  .is_later_fragment = (header.fragment.value() & Ip4Header::offset_mask) != 0};
}

std::optional<Datagram> parse_v6(Reader packet) {
  const auto header = packet.read<Ip6Header>();
  Reader in(packet.take(header.payload_length.value()));
  Datagram datagram{.addressing = {header.source, header.destination, header.hop_limit},
                    .protocol = header.next_header};
  while (in.ok() && is_extension_header(datagram.protocol) && !datagram.is_later_fragment) {
    const Protocol extension = std::exchange(datagram.protocol, in.read<Protocol>());
    const size_t extra_length = size_t{in.u8()} * 8;
    Reader body(in.take(extension == Protocol::fragment ? 6 : 6 + extra_length));
    if (extension != Protocol::fragment) continue;
    datagram.is_fragment = true;
    datagram.is_later_fragment = body.u16() >> 3 != 0;
  }
  if (!packet.ok() || !in.ok()) return std::nullopt;
  datagram.payload = in.rest();
  return datagram;
}

// Later fragments repeat only the options that are marked to be copied (RFC 791 §3.1).
Bytes copied_options(ByteView options) {
  constexpr uint8_t end = 0;
  constexpr uint8_t no_operation = 1;
  constexpr uint8_t copied = 0x80;
  Writer kept;
  for (Reader in(options); !in.done();) {
    const uint8_t type = in.u8();
    if (type == end) break;
    if (type == no_operation) continue;
    const size_t length = in.u8();
    const ByteView value = in.take(length - 2);
    if (in.ok() && (type & copied) != 0) kept.u8(type).u8(length).bytes(value);
  }
  return kept.zeros(-kept.size() % 4).take();
}

}  // namespace

Bytes ip_packet(const Addressing& addressing, Protocol protocol, ByteView payload) {
  Writer packet;
  if (addressing.source.is_v4()) {
    Ip4Header header{.total_length = be16(sizeof header + payload.size()),
                     .fragment = Be16(Ip4Header::dont_fragment),
                     .ttl = addressing.ttl,
                     .protocol = protocol,
                     .source = addressing.source.v4(),
                     .destination = addressing.destination.v4()};
    header.checksum = Checksum().add(bytes_of(header)).value();
    packet.put(header);
  } else {
    packet.put(Ip6Header{.payload_length = be16(payload.size()),
                         .next_header = protocol,
                         .hop_limit = addressing.ttl,
                         .source = addressing.source.v6(),
                         .destination = addressing.destination.v6()});
  }
  return packet.bytes(payload).take();
}

Bytes udp_packet(const Addressing& addressing, Be16 source_port, Be16 destination_port,
                 ByteView payload) {
  UdpHeader header{source_port, destination_port, be16(sizeof header + payload.size())};
  header.checksum = never_zero(
      transport_checksum(addressing, Protocol::udp, Writer().put(header).bytes(payload)).value());
  return ip_packet(addressing, Protocol::udp, Writer().put(header).bytes(payload));
}

Bytes tcp_packet(const Addressing& addressing, TcpHeader header, ByteView rest) {
  header.checksum = Be16();
  header.checksum =
      transport_checksum(addressing, Protocol::tcp, Writer().put(header).bytes(rest)).value();
  return ip_packet(addressing, Protocol::tcp, Writer().put(header).bytes(rest));
}

Bytes icmp_packet(const Addressing& addressing, IcmpHeader header, ByteView body) {
  const Protocol protocol = addressing.source.is_v4() ? Protocol::icmp : Protocol::icmp6;
  header.checksum = Be16();
  header.checksum =
      transport_checksum(addressing, protocol, Writer().put(header).bytes(body)).value();
  return ip_packet(addressing, protocol, Writer().put(header).bytes(body));
}

Bytes ethernet_frame(const EthernetHeader& header, ByteView payload) {
  return Writer().put(header).bytes(payload).take();
}

Bytes ip_frame(Mac destination, Mac source, ByteView packet) {
  const Be16 type = packet.front() >> 4 == 4 ? ether_type::ipv4 : ether_type::ipv6;
  return ethernet_frame({destination, source, type}, packet);
}

std::vector<Bytes> fragment(ByteView packet, size_t mtu) {
  Reader in(packet);
  const auto whole = in.read<Ip4Header>();
  Bytes options = Writer().bytes(in.take(whole.length() - sizeof whole)).take();
  std::vector<Bytes> pieces;
  for (size_t offset = 0; !in.done(); options = copied_options(options)) {
    const size_t header_length = sizeof whole + options.size();
    const ByteView part = in.take(std::min((mtu - header_length) / 8 * 8, in.rest().size()));
    Ip4Header header = whole;
    header.version_and_length = static_cast<uint8_t>(0x40 | header_length / 4);
    header.total_length = be16(header_length + part.size());
    header.fragment =
        be16((whole.fragment.value() + offset / 8) | (in.done() ? 0 : Ip4Header::more_fragments));
    header.checksum = Be16();
    header.checksum = Checksum().add(bytes_of(header)).add(options).value();
    pieces.push_back(Writer().put(header).bytes(options).bytes(part).take());
    offset += part.size();
  }
  return pieces;
}

std::optional<Datagram> Datagram::parse(ByteView packet) {
  if (packet.empty()) return std::nullopt;
  return packet.front() >> 4 == 4 ? parse_v4(Reader(packet)) : parse_v6(Reader(packet));
}

bool Datagram::is_intact() const {
  static_assert(sizeof(UdpHeader) == sizeof(IcmpHeader));
  if (is_fragment || payload.size() < sizeof(UdpHeader)) return false;
  if (protocol == Protocol::udp) {
    const auto udp = Reader(payload).read<UdpHeader>();
    if (udp.length.value() != payload.size()) return false;
    if (udp.checksum == Be16()) return addressing.source.is_v4();
  }
  return transport_checksum(addressing, protocol, payload).verifies();
}

}  // namespace nimbus
