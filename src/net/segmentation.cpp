#include "net/segmentation.h"

#include <algorithm>

#include "net/frames.h"

namespace nimbus {
namespace {

constexpr size_t ip_at = sizeof(EthernetHeader);
constexpr size_t max_segments = 64;  // Linux's UDP_MAX_SEGMENTS, at its lowest.
constexpr uint8_t push = 0x08;
constexpr uint8_t window_reduced = 0x80;

template <Wire Header>
Header& header_in(std::span<uint8_t> bytes, size_t offset) {
  return *reinterpret_cast<Header*>(&bytes[offset]);
}

template <Wire Header>
const Header& header_in(ByteView bytes, size_t offset) {
  return *reinterpret_cast<const Header*>(&bytes[offset]);
}

void set_ip_size(std::span<uint8_t> frame, bool is_v4, size_t frame_size) {
  if (is_v4) {
    header_in<Ip4Header>(frame, ip_at).total_length = be16(frame_size - ip_at);
    set_checksum(header_in<Ip4Header>(frame, ip_at));
  } else {
    header_in<Ip6Header>(frame, ip_at).payload_length =
        be16(frame_size - ip_at - sizeof(Ip6Header));
  }
}

Checksum sum_of_addresses(ByteView frame, bool is_v4) {
  return Checksum().add(is_v4
                            ? frame.subspan(ip_at + offsetof(Ip4Header, source), 2 * sizeof(Ip4))
                            : frame.subspan(ip_at + offsetof(Ip6Header, source), 2 * sizeof(Ip6)));
}

Checksum pseudo_header(Checksum addresses, Protocol protocol, size_t length) {
  return addresses.add_field(be16(static_cast<size_t>(protocol))).add_field(be16(length));
}

// Where the transport header is in a frame with no options, extension headers or padding; else 0.
size_t plain_transport_at(ByteView frame, Protocol protocol) {
  if (frame.size() < ip_at + sizeof(Ip4Header) + sizeof(UdpHeader)) return 0;
  const Be16 type = header_in<EthernetHeader>(frame, 0).type;
  if (const auto& ip = header_in<Ip4Header>(frame, ip_at); type == ether_type::ipv4)
    return ip.length() == sizeof ip && ip.protocol == protocol && !ip.is_fragment() &&
                   ip.total_length.value() == frame.size() - ip_at
               ? ip_at + sizeof ip
               : 0;
  constexpr size_t after_ip6 = ip_at + sizeof(Ip6Header);
  if (type != ether_type::ipv6 || frame.size() < after_ip6) return 0;
  const auto& ip = header_in<Ip6Header>(frame, ip_at);
  return ip.next_header == protocol && ip.payload_length.value() == frame.size() - after_ip6
             ? after_ip6
             : 0;
}

// Whether two such frames agree in all that comes before their transport headers, and in their
// ports, but for lengths, ids and checksums.
bool are_of_one_flow(ByteView one, ByteView other, size_t transport_at) {
  const auto agree = [&](size_t from, size_t to) {
    return std::memcmp(&one[from], &other[from], to - from) == 0;
  };
  const size_t after_ports = transport_at + 2 * sizeof(Be16);
  if (transport_at == ip_at + sizeof(Ip6Header))
    return agree(ip_at + offsetof(Ip6Header, next_header), after_ports) &&
           agree(0, ip_at + offsetof(Ip6Header, payload_length));
  return agree(ip_at + offsetof(Ip4Header, source), after_ports) &&
         agree(0, ip_at + offsetof(Ip4Header, total_length)) &&
         agree(ip_at + offsetof(Ip4Header, fragment), ip_at + offsetof(Ip4Header, checksum));
}

// All but the last have one size. `follows` is given each frame's number, from 1.
template <class Follows>
Coalesced join(std::span<const ByteView> frames, Protocol protocol, size_t transport_at,
               size_t payload_at, Follows follows) {
  const ByteView first = frames.front();
  Coalesced joined;
  size_t size = first.size();
  for (const ByteView next : frames.subspan(1)) {
    if (joined.count == max_segments || frames[joined.count - 1].size() != first.size() ||
        next.size() > first.size() || next.size() <= payload_at ||
        size + next.size() - payload_at > UINT16_MAX ||
        !are_of_one_flow(first, next, transport_at) ||
        plain_transport_at(next, protocol) != transport_at || !follows(joined.count))
      break;
    size += next.size() - payload_at;
    ++joined.count;
  }
  if (joined.count == 1) return joined;

  const bool is_v4 = transport_at == ip_at + sizeof(Ip4Header);
  const bool is_tcp = protocol == Protocol::tcp;
  const uint8_t tcp_kind = is_v4 ? OffloadHeader::tcp4 : OffloadHeader::tcp6;
  joined.offload = {
      OffloadHeader::needs_checksum,
      is_tcp ? tcp_kind : uint8_t{OffloadHeader::udp},
      static_cast<uint16_t>(payload_at),
      static_cast<uint16_t>(first.size() - payload_at),
      static_cast<uint16_t>(transport_at),
      is_tcp ? uint16_t{offsetof(TcpHeader, checksum)} : uint16_t{offsetof(UdpHeader, checksum)}};
  const std::span<uint8_t> headers = joined.headers;
  std::copy_n(first.data(), payload_at, headers.data());
  set_ip_size(headers, is_v4, size);
  if (!is_tcp) header_in<UdpHeader>(headers, transport_at).length = be16(size - transport_at);
  const Be16 sum =
      pseudo_header(sum_of_addresses(first, is_v4), protocol, size - transport_at).value();
  header_in<Be16>(headers, transport_at + joined.offload.checksum_offset) =
      be16(~size_t{sum.value()});
  return joined;
}

}  // namespace

Segmenter::Segmenter(const OffloadHeader& header, ByteView frame, bool is_tunnel)
    : header_(header), frame_(frame), is_tunnel_(is_tunnel), is_done_(false) {
  if (header.kind == OffloadHeader::whole || header.segment_size == 0 || frame.size() < ip_at)
    return;
  const auto datagram = Datagram::parse(frame.subspan(ip_at));
  protocol_ = header.kind == OffloadHeader::udp ? Protocol::udp : Protocol::tcp;
  if (!datagram || datagram->is_fragment || datagram->protocol != protocol_) return;
  const ByteView segment = datagram->payload;
  if (protocol_ == Protocol::tcp ? !holds_tcp_header(segment) : segment.size() < sizeof(UdpHeader))
    return;
  is_v4_ = datagram->addressing.source.is_v4();
  transport_at_ = static_cast<size_t>(segment.data() - frame.data());
  payload_at_ =
      transport_at_ +
      (protocol_ == Protocol::tcp ? header_in<TcpHeader>(segment, 0).length() : sizeof(UdpHeader));
  frame_ = frame.first(transport_at_ + segment.size());
  addresses_ = sum_of_addresses(frame, is_v4_);
}

size_t Segmenter::write_whole(std::span<uint8_t> room) const {
  const std::span frame = room.first(std::min(room.size(), frame_.size()));
  std::copy_n(frame_.data(), frame.size(), frame.data());
  // The field holds the sum of the pseudo-header.
  const size_t field_at = size_t{header_.checksum_start} + header_.checksum_offset;
  if ((header_.flags & OffloadHeader::needs_checksum) != 0 &&
      field_at + sizeof(Be16) <= frame.size()) {
    const Be16 sum = Checksum().add_long(frame.subspan(header_.checksum_start)).value();
    const bool is_udp = header_.checksum_offset == offsetof(UdpHeader, checksum);
    header_in<Be16>(frame, field_at) = is_udp ? never_zero(sum) : sum;
  }
  return frame.size();
}

size_t Segmenter::write_next(std::span<uint8_t> room) {
  if (transport_at_ == 0 || payload_at_ + header_.segment_size > room.size()) {
    is_done_ = true;
    return write_whole(room);
  }
  const ByteView rest = frame_.subspan(payload_at_ + written_ * header_.segment_size);
  const ByteView payload = rest.first(std::min<size_t>(rest.size(), header_.segment_size));
  const std::span frame = room.first(payload_at_ + payload.size());
  is_done_ = payload.size() == rest.size();
  std::copy_n(payload.data(), payload.size(),
              std::copy_n(frame_.data(), payload_at_, frame.data()));
  if (is_v4_) {
    Be16& id = header_in<Ip4Header>(frame, ip_at).id;
    id = be16(id.value() + written_);
  }
  set_ip_size(frame, is_v4_, frame.size());
  finish_transport(frame.subspan(transport_at_), is_done_);
  ++written_;
  return frame.size();
}

void Segmenter::finish_transport(std::span<uint8_t> segment, bool is_last) const {
  const auto sum = [&] {
    return pseudo_header(addresses_, protocol_, segment.size()).add_long(segment).value();
  };
  if (protocol_ == Protocol::udp) {
    auto& udp = header_in<UdpHeader>(segment, 0);
    udp.length = be16(segment.size());
    udp.checksum = {};
    if (!is_tunnel_) udp.checksum = never_zero(sum());
    return;
  }
  auto& tcp = header_in<TcpHeader>(segment, 0);
  tcp.sequence =
      Be32(static_cast<uint32_t>(tcp.sequence.value() + written_ * header_.segment_size));
  if (!is_last) tcp.flags &= static_cast<uint8_t>(~(TcpHeader::fin | push));
  if (written_ > 0) tcp.flags &= static_cast<uint8_t>(~window_reduced);  // RFC 3168 §6.1.2
  tcp.checksum = {};
  tcp.checksum = sum();
}

Coalesced Coalesced::of_tcp(std::span<const ByteView> frames) {
  const ByteView first = frames.front();
  const size_t at = frames.size() > 1 ? plain_transport_at(first, Protocol::tcp) : 0;
  if (at == 0 || !holds_tcp_header(first.subspan(at))) return {};
  const bool is_v4 = at == ip_at + sizeof(Ip4Header);
  const auto tcp_of = [&](size_t nth) -> const TcpHeader& {
    return header_in<TcpHeader>(frames[nth], at);
  };
  const size_t payload_at = at + tcp_of(0).length();
  const auto is_intact = [&](size_t nth) {
    const ByteView segment = frames[nth].subspan(at);
    return pseudo_header(sum_of_addresses(first, is_v4), Protocol::tcp, segment.size())
        .add_long(segment)
        .verifies();
  };
  // Cutting the large frame up again must give back these very headers.
  const auto follows = [&](size_t nth) {
    TcpHeader expected = tcp_of(0);
    expected.sequence =
        Be32(static_cast<uint32_t>(expected.sequence.value() + nth * (first.size() - payload_at)));
    if (tcp_of(nth).has(push)) expected.flags |= push;
    expected.checksum = tcp_of(nth).checksum;
    const auto id_of = [&](size_t one) { return header_in<Ip4Header>(frames[one], ip_at).id; };
    const auto options_of = [&](size_t one) {
      return frames[one].first(payload_at).subspan(at + sizeof expected);
    };
    return tcp_of(nth - 1).flags == TcpHeader::ack &&
           std::ranges::equal(bytes_of(expected), bytes_of(tcp_of(nth))) &&
           std::ranges::equal(options_of(0), options_of(nth)) &&
           (!is_v4 || id_of(nth) == be16(id_of(0).value() + nth)) && (nth > 1 || is_intact(0)) &&
           is_intact(nth);
  };
  Coalesced joined = join(frames, Protocol::tcp, at, payload_at, follows);
  if (joined.count > 1)
    header_in<TcpHeader>(std::span<uint8_t>(joined.headers), at).flags =
        tcp_of(joined.count - 1).flags;
  return joined;
}

Coalesced Coalesced::of_tunnel(std::span<const ByteView> frames) {
  const size_t at = frames.size() > 1 ? plain_transport_at(frames.front(), Protocol::udp) : 0;
  if (at != ip_at + sizeof(Ip4Header)) return {};
  return join(frames, Protocol::udp, at, at + sizeof(UdpHeader), [](size_t) { return true; });
}

}  // namespace nimbus
