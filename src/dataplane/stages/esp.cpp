#include "dataplane/stages/esp.h"

#include <numeric>

#include "net/checksum.h"

namespace nimbus::dataplane {
namespace {

constexpr unsigned least_lanes = 8;
constexpr uint16_t first_lane_port = 0xc000;
constexpr size_t trailer_size = 2;

struct OuterHeaders {
  EthernetHeader ethernet;
  Ip4Header ip;
};

constexpr size_t esp_at = sizeof(OuterHeaders) + sizeof(UdpHeader);
constexpr size_t inserted = sizeof(UdpHeader) + sizeof(EspHeader);
static_assert(inserted + tailroom == config::esp_overhead &&
              tailroom == 3 + trailer_size + Gcm::tag_size);

// Each worker has lanes of its own, and a flow keeps to one of them.
unsigned lane_for(const TunnelHeaders& tunnel, const Flows& flows) {
  const unsigned each = (least_lanes + flows.workers() - 1) / flows.workers();
  return flows.worker() + flows.workers() * (tunnel.udp.source_port.value() % each);
}

// To a whole number of words (RFC 4303 §2.4).
void add_trailer(Packet& packet) {
  const size_t padding = -(packet.size - sizeof(OuterHeaders) + trailer_size) % 4;
  uint8_t* end = packet.data + packet.size;
  std::iota(end, end + padding, 1);
  end[padding] = static_cast<uint8_t>(padding);
  end[padding + 1] = static_cast<uint8_t>(Protocol::udp);
  packet.size += padding + trailer_size + Gcm::tag_size;
}

}  // namespace

Verdict seal(Packet& packet, const Context& context) {
  const auto& tunnel = packet.at<TunnelHeaders>(0);
  Outbound* outbound = context.tables.keys->to(tunnel.vxlan.vni(), tunnel.ip.destination);
  if (outbound == nullptr) return Drop::no_key;
  const auto* paths = context.tables.underlay->find(tunnel.ip.destination);
  if (paths == nullptr || paths->empty()) return Drop::vtep_unreachable;

  const bool is_static = outbound->channel.fixed.has_value();
  const unsigned lane = is_static ? 0 : lane_for(tunnel, context.flows);
  const UnderlayPath& path = (*paths)[(lane + tunnel.ip.destination.number()) % paths->size()];
  packet.out_port = path.uplink;
  packet.sealed_for = tunnel.vxlan.vni();
  if (context.is_trace()) return pass;

  OuterHeaders outer{{path.next_hop, path.source, ether_type::ipv4}, tunnel.ip};
  add_trailer(packet);
  packet.data -= inserted;
  packet.size += inserted;
  outer.ip.total_length = be16(packet.ip_size());
  set_checksum(outer.ip);
  packet.at<OuterHeaders>(0) = outer;
  packet.at<UdpHeader>(sizeof outer) = {is_static ? udp_port::esp : be16(first_lane_port + lane),
                                        udp_port::esp, be16(packet.size - sizeof outer)};
  return context.associations.seal(*outbound, lane, {packet.data + esp_at, packet.size - esp_at});
}

Verdict unseal(Packet& packet, const Context& context) {
  if (context.is_trace()) return Drop::no_key;
  if (packet.size < esp_at + sizeof(EspHeader) + trailer_size + Gcm::tag_size ||
      packet.at<UdpHeader>(sizeof(OuterHeaders)).length.value() !=
          packet.size - sizeof(OuterHeaders))
    return Drop::malformed;
  const Spi spi{packet.at<EspHeader>(esp_at).spi.value()};
  packet.is_sealed = !context.steer(packet, spi.lane() % context.flows.workers()).passed();
  if (packet.is_sealed) return for_worker;

  const std::span esp(packet.data + esp_at, packet.size - esp_at);
  const auto vni =
      context.associations.open(*context.tables.keys, packet.ip4().source, esp, context.now);
  if (!vni) return vni.error();
  packet.sealed_for = *vni;

  const ByteView text =
      esp.subspan(sizeof(EspHeader), esp.size() - sizeof(EspHeader) - Gcm::tag_size);
  const size_t removed = text[text.size() - trailer_size] + trailer_size;
  if (text.back() != static_cast<uint8_t>(Protocol::udp) || removed > text.size())
    return Drop::malformed;
  auto outer = packet.at<OuterHeaders>(0);
  packet.data += inserted;
  packet.size = sizeof outer + text.size() - removed;
  outer.ip.total_length = be16(packet.ip_size());
  packet.at<OuterHeaders>(0) = outer;
  return pass;
}

}  // namespace nimbus::dataplane
