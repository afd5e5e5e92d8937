#include "lab/eswitch/fields.h"

#include <algorithm>

#include "net/checksum.h"
#include "net/frames.h"

namespace nimbus::lab::eswitch {
namespace {

std::optional<Datagram> datagram_in(ByteView frame) {
  Reader in(frame);
  const Be16 type = in.read<EthernetHeader>().type;
  const unsigned version = Reader(in).u8() >> 4U;
  if (type != (version == 4 ? ether_type::ipv4 : ether_type::ipv6)) return std::nullopt;
  return Datagram::parse(in.rest());
}

bool has_transport(const Datagram& datagram) {
  if (datagram.is_later_fragment) return false;
  if (datagram.protocol == Protocol::tcp) return holds_tcp_header(datagram.payload);
  return datagram.protocol == Protocol::udp && datagram.payload.size() >= sizeof(UdpHeader);
}

// Returns the payload of a whole UDP datagram, which may be a tunnel's.
ByteView parse(ByteView frame, Layer& layer) {
  Reader in(frame);
  layer.ethernet = in.read<EthernetHeader>();
  const auto datagram = datagram_in(frame);
  if (!datagram) return {};
  const auto& [source, destination, ttl] = datagram->addressing;
  if (source.is_v4()) {
    const auto ip = Reader(in).read<Ip4Header>();
    layer.ip_version = 4;
    layer.ip_words = ip.version_and_length & 0x0f;
    layer.traffic_class = ip.traffic_class;
    layer.is_network_sound = Checksum().add(in.take(ip.length())).verifies() ? 1 : 0;
  } else {
    const auto ip = in.read<Ip6Header>();
    layer.ip_version = 6;
    layer.traffic_class = ip.traffic_class();
    layer.flow_label = Be32(ip.flow_label());
    layer.is_network_sound = 1;
  }
  layer.ttl = ttl;
  layer.protocol = datagram->protocol;
  layer.is_fragment = datagram->is_fragment ? 1 : 0;
  std::ranges::copy(source.bytes(), layer.source.bytes.begin());
  std::ranges::copy(destination.bytes(), layer.destination.bytes.begin());
  if (!has_transport(*datagram)) return {};

  Reader segment(datagram->payload);
  const auto ports = segment.read<UdpHeader>();
  layer.source_port = ports.source_port;
  layer.destination_port = ports.destination_port;
  layer.is_transport_sound = datagram->is_intact() ? 1 : 0;
  if (layer.protocol == Protocol::tcp)
    layer.tcp_flags = Reader(datagram->payload).read<TcpHeader>().flags;
  return layer.protocol == Protocol::udp && !datagram->is_fragment ? segment.rest() : ByteView();
}

}  // namespace

Fields Fields::of(ByteView frame, uint16_t port) {
  Fields fields{.port = Be16(port)};
  Reader tunnel(parse(frame, fields.outer));
  const auto vxlan = tunnel.read<VxlanHeader>();
  if (tunnel.ok() && fields.outer.destination_port == udp_port::vxlan) {
    fields.is_vxlan = 1;
    fields.shifted_vni = vxlan.shifted_vni;
    parse(tunnel.rest(), fields.inner);
  }
  return fields;
}

Fields Fields::masked(const Fields& mask) const {
  auto bytes = std::bit_cast<std::array<uint8_t, sizeof(Fields)>>(*this);
  std::ranges::transform(bytes, bytes_of(mask), bytes.begin(), std::bit_and<uint8_t>());
  return std::bit_cast<Fields>(bytes);
}

std::optional<size_t> transport_offset(ByteView frame) {
  const auto datagram = datagram_in(frame);
  if (!datagram || !has_transport(*datagram)) return std::nullopt;
  return datagram->payload.data() - frame.data();
}

}  // namespace nimbus::lab::eswitch
