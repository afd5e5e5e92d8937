#include "dataplane/stages/dissect.h"

namespace nimbus::dataplane {
namespace {

using Piece = Transport::Piece;
using Shape = Transport::Shape;

// A source route would take the packet to another address than the one that was judged.
Verdict check_options(ByteView options) {
  constexpr uint8_t end = 0;
  constexpr uint8_t no_operation = 1;
  constexpr uint8_t loose_source_route = 131;
  constexpr uint8_t strict_source_route = 137;
  Reader in(options);
  while (!in.done()) {
    const uint8_t type = in.u8();
    if (type == end) break;
    if (type == loose_source_route || type == strict_source_route) return Drop::source_route;
    if (type != no_operation) in.take(size_t{in.u8()} - 2);
  }
  return in.ok() ? pass : Drop::malformed;
}

Piece piece_at(size_t offset, bool has_more) {
  if (offset > 0) return Piece::later;
  return has_more ? Piece::first : Piece::whole;
}

// A first fragment must hold all the headers (RFC 1858 §3, RFC 7112).
Drop cut_short(const Transport& transport) {
  return transport.piece == Piece::whole ? Drop::malformed : Drop::bad_fragment;
}

Verdict read_v4(Reader& in, Transport& transport) {
  const auto header = in.read<Ip4Header>();
  const ByteView options = in.take(header.length() - sizeof header);
  if (!in.ok() || header.version() != 4) return Drop::malformed;
  const uint16_t fragment = header.fragment.value();
  transport.protocol = header.protocol;
  transport.piece =
      piece_at(fragment & Ip4Header::offset_mask, (fragment & Ip4Header::more_fragments) != 0);
  return check_options(options);
}

Verdict read_v6(Reader& in, Transport& transport) {
  constexpr int max_extensions = 8;
  const size_t size = in.rest().size();
  const auto header = in.read<Ip6Header>();
  if (!in.ok() || header.version() != 6 || is_mapped(header.source) ||
      is_mapped(header.destination))
    return Drop::malformed;
  transport.protocol = header.next_header;
  for (int count = 0; is_extension_header(transport.protocol) && transport.piece != Piece::later;
       ++count) {
    const Protocol kind = transport.protocol;
    if (count == max_extensions || (kind == Protocol::hop_by_hop && count > 0))
      return Drop::malformed;
    if (kind == Protocol::fragment) {
      if (transport.fragment_header != 0) return Drop::bad_fragment;
      transport.fragment_header = static_cast<uint16_t>(size - in.rest().size());
      const auto fragment = in.read<Ip6FragmentHeader>();
      transport.protocol = fragment.next_header;
      transport.piece = piece_at(fragment.offset(), fragment.has_more());
    } else {
      transport.protocol = in.read<Protocol>();
      const ByteView body = in.take(6 + size_t{in.u8()} * 8);
      const bool has_segments_left = kind == Protocol::routing && in.ok() && body[1] != 0;
      if (has_segments_left) return Drop::source_route;
    }
    if (!in.ok()) return cut_short(transport);
  }
  return pass;
}

Shape shape_of(Family family, uint8_t type) {
  if (family == Family::v4 ? type == 8 || type == 13 : type == 128) return Shape::question;
  if (family == Family::v4 ? type == 0 || type == 14 : type == 129) return Shape::answer;
  return Shape::bare;
}

Verdict read_segment(ByteView segment, Family family, bool is_quote, Transport& transport) {
  const Protocol protocol = transport.protocol;
  const bool is_icmp = protocol == Protocol::icmp || protocol == Protocol::icmp6;
  if (!is_icmp && !has_ports(protocol)) return pass;
  if (is_icmp && (protocol == Protocol::icmp) != (family == Family::v4)) return Drop::malformed;
  if (segment.size() < sizeof(UdpHeader) ||
      (protocol == Protocol::tcp && !is_quote && !holds_tcp_header(segment)))
    return cut_short(transport);

  Reader in(segment);
  if (!is_icmp) {
    transport.shape = Shape::ports;
    transport.source_port = in.read<Be16>();
    transport.destination_port = in.read<Be16>();
    return pass;
  }
  const auto header = in.read<IcmpHeader>();
  const Be16 identifier = be16(header.detail.value() >> 16);
  transport.is_error = is_icmp_error(family, header.type);
  transport.shape = shape_of(family, header.type);
  if (transport.shape == Shape::question) transport.source_port = identifier;
  if (transport.shape == Shape::answer) transport.destination_port = identifier;
  return pass;
}

Transport read_packet(ByteView ip, Family family, bool is_quote) {
  Transport transport;
  Reader in(ip);
  transport.parse_verdict = family == Family::v4 ? read_v4(in, transport) : read_v6(in, transport);
  transport.offset = static_cast<uint16_t>(ip.size() - in.rest().size());
  if (transport.parse_verdict.passed() && transport.piece != Piece::later)
    transport.parse_verdict = read_segment(in.rest(), family, is_quote, transport);
  return transport;
}

// An error goes to the sender of the packet that it quotes, and nowhere else.
bool returns_to_sender(ByteView ip, ByteView quote, Family family) {
  if (family == Family::v4)
    return Reader(ip).read<Ip4Header>().destination == Reader(quote).read<Ip4Header>().source;
  return Reader(ip).read<Ip6Header>().destination == Reader(quote).read<Ip6Header>().source;
}

Verdict relate_error(ByteView ip, Family family, Transport& transport) {
  constexpr uint8_t redirect = 5;  // Only a host's own gateway may send that.
  if (transport.piece != Piece::whole) return Drop::bad_fragment;
  const ByteView quote = ip.subspan(transport.offset + sizeof(IcmpHeader));
  const Transport quoted = dissect_quote(quote, family);
  if (!quoted.parse_verdict.passed()) return Drop::malformed;
  if (quoted.is_error || quoted.piece == Piece::later || !returns_to_sender(ip, quote, family) ||
      (family == Family::v4 && ip[transport.offset] == redirect))
    return Drop::out_of_state;

  transport.take_flow_of(quoted);
  std::swap(transport.source_port, transport.destination_port);
  if (quoted.shape == Shape::question) transport.shape = Shape::answer;
  if (quoted.shape == Shape::answer) transport.shape = Shape::question;
  return pass;
}

}  // namespace

Transport dissect_quote(ByteView quote, Family family) { return read_packet(quote, family, true); }

Transport dissect(ByteView ip, Family family) {
  Transport transport = read_packet(ip, family, false);
  if (transport.is_error) transport.parse_verdict = relate_error(ip, family, transport);
  return transport;
}

}  // namespace nimbus::dataplane
