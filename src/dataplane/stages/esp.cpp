#include "dataplane/stages/esp.h"

#include <numeric>

#include "dataplane/stages/path_hash.h"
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
uint8_t lane_for(const TunnelHeaders& tunnel, const Flows& flows) {
  const unsigned each = (least_lanes + flows.workers() - 1) / flows.workers();
  return static_cast<uint8_t>(flows.worker() +
                              flows.workers() *
                                  choose(uint64_t{tunnel.udp.source_port.value()} << 2, each));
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

Verdict choose_key(Packet& packet, const Context& context) {
  const auto& tunnel = packet.at<TunnelHeaders>(0);
  packet.outbound = context.tables.keys->to(tunnel.vxlan.vni(), tunnel.ip.destination);
  if (packet.outbound == nullptr) return Drop::no_key;
  if (packet.paths == nullptr) packet.paths = context.tables.underlay->find(tunnel.ip.destination);
  if (packet.paths == nullptr) return Drop::vtep_unreachable;
  packet.lane = packet.outbound->channel.fixed ? 0 : lane_for(tunnel, context.flows);
  __builtin_prefetch(&packet.outbound->ciphers[packet.lane]);
  return pass;
}

Verdict seal(Packet& packet, const Context& context) {
  const auto& tunnel = packet.at<TunnelHeaders>(0);
  const bool is_static = packet.outbound->channel.fixed.has_value();
  const unsigned lane = packet.lane;
  const auto path_count = static_cast<unsigned>(packet.paths->size());
  const UnderlayPath& path = (*packet.paths)[(lane + tunnel.ip.destination.number()) % path_count];
  packet.out_port = path.uplink;
  packet.sealed_for = tunnel.vxlan.vni();
  if (context.is_trace()) return pass;

  if (!is_static) packet.at<TunnelHeaders>(0).vxlan.features = VxlanHeader::renews_on_request;
  OuterHeaders outer{{path.next_hop, path.source, ether_type::ipv4}, tunnel.ip};
  add_trailer(packet);
  packet.data -= inserted;
  packet.size += inserted;
  const Be16 length = be16(packet.ip_size());
  outer.ip.checksum = adjusted(outer.ip.checksum, outer.ip.total_length, length);
  outer.ip.total_length = length;
  packet.at<OuterHeaders>(0) = outer;
  packet.at<UdpHeader>(sizeof outer) = {is_static ? udp_port::esp : be16(first_lane_port + lane),
                                        udp_port::esp, be16(packet.size - sizeof outer)};
  return seal_with(*packet.outbound, lane, context.flows.worker(),
                   {packet.data + esp_at, packet.size - esp_at});
}

Verdict unseal(Packet& packet, const Context& context) {
  if (context.is_trace()) return Drop::no_key;
  if (packet.size < esp_at + sizeof(EspHeader) + trailer_size + Gcm::tag_size ||
      packet.at<UdpHeader>(sizeof(OuterHeaders)).length.value() !=
          packet.size - sizeof(OuterHeaders))
    return Drop::malformed;
  const Spi spi{packet.at<EspHeader>(esp_at).spi.value()};
  if (spi.value == 0) return for_keyring;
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
