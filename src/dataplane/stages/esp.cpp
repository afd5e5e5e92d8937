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

std::span<uint8_t> esp_of(const Packet& packet) {
  return {packet.data + esp_at, packet.size - esp_at};
}

// The jobs of a burst, and whose each is.
struct Jobs {
  std::array<CipherJob, Batch::capacity> jobs;
  std::array<Packet*, Batch::capacity> packets;
  size_t count = 0;

  void add(Packet& packet, const CipherJob& job) {
    (jobs[count] = job).buffer = packet.buffer;
    packets[count++] = &packet;
  }
  std::span<CipherJob> all() { return std::span(jobs).first(count); }
};

OuterHeaders choose_uplink(Packet& packet) {
  const auto& tunnel = packet.at<TunnelHeaders>(0);
  const auto path_count = static_cast<unsigned>(packet.paths->size());
  const UnderlayPath& path =
      (*packet.paths)[(packet.lane + tunnel.ip.destination.number()) % path_count];
  packet.out_port = path.uplink;
  packet.sealed_for = tunnel.vxlan.vni();
  return {{path.next_hop, path.source, ether_type::ipv4}, tunnel.ip};
}

// Leaves room for the ESP header.
void add_framing(Packet& packet, OuterHeaders outer) {
  const bool is_static = packet.outbound->channel.fixed.has_value();
  if (!is_static) packet.at<TunnelHeaders>(0).vxlan.features = VxlanHeader::renews_on_request;
  add_trailer(packet);
  packet.data -= inserted;
  packet.size += inserted;
  const Be16 length = be16(packet.ip_size());
  outer.ip.checksum = adjusted(outer.ip.checksum, outer.ip.total_length, length);
  outer.ip.total_length = length;
  packet.at<OuterHeaders>(0) = outer;
  packet.at<UdpHeader>(sizeof outer) = {
      is_static ? udp_port::esp : be16(first_lane_port + packet.lane), udp_port::esp,
      be16(packet.size - sizeof outer)};
}

// Passes if it is this worker's to open.
Verdict check_framing(Packet& packet, const Context& context) {
  if (context.is_trace()) return Drop::no_key;
  if (packet.size < esp_at + sizeof(EspHeader) + trailer_size + Gcm::tag_size ||
      packet.at<UdpHeader>(sizeof(OuterHeaders)).length.value() !=
          packet.size - sizeof(OuterHeaders))
    return Drop::malformed;
  const Spi spi{packet.at<EspHeader>(esp_at).spi.value()};
  if (spi.value == 0) return for_keyring;
  packet.is_sealed = !context.steer(packet, spi.lane() % context.flows.workers()).passed();
  return packet.is_sealed ? for_worker : pass;
}

Verdict remove_framing(Packet& packet, const tl::expected<Vni, Drop>& opened) {
  if (!opened) return opened.error();
  packet.sealed_for = *opened;
  const ByteView esp = esp_of(packet);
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

}  // namespace

Verdict choose_key(Packet& packet, const Context& context) {
  const auto& tunnel = packet.at<TunnelHeaders>(0);
  packet.outbound = context.tables.keys->to(tunnel.vxlan.vni(), tunnel.ip.destination);
  if (packet.outbound == nullptr) return Drop::no_key;
  if (packet.paths == nullptr) packet.paths = context.tables.underlay->find(tunnel.ip.destination);
  if (packet.paths == nullptr) return Drop::vtep_unreachable;
  packet.lane = packet.outbound->channel.fixed ? 0 : lane_for(tunnel, context.flows);
  packet.outbound->prefetch(packet.lane, context.flows.worker());
  return pass;
}

void seal(std::span<Packet> packets, const Context& context) {
  Jobs burst;
  for (Packet& packet : packets) {
    if (!packet.verdict.passed() || packet.outbound == nullptr) continue;
    const OuterHeaders outer = choose_uplink(packet);
    if (context.is_trace()) continue;
    add_framing(packet, outer);
    if (const auto job =
            begin_sealing(*packet.outbound, packet.lane, context.flows.worker(), esp_of(packet)))
      burst.add(packet, *job);
    else
      packet.verdict = Drop::no_key;
  }
  if (burst.count > 0) context.cipher.seal(burst.all());
  for (size_t nth = 0; nth < burst.count; ++nth)
    if (!burst.jobs[nth].has_succeeded) burst.packets[nth]->verdict = Drop::no_key;
}

// A packet that needs more than one try goes last, since it may end an association of the others.
void unseal(std::span<Packet> packets, const Context& context) {
  Associations& associations = context.associations;
  Jobs burst;
  std::array<Associations::Inbound*, Batch::capacity> inbounds;
  std::array<Packet*, Batch::capacity> unusual;
  size_t unusual_count = 0;
  for (Packet& packet : packets) {
    if (!is_esp(packet, context.tables)) continue;
    packet.verdict = check_framing(packet, context);
    if (!packet.verdict.passed()) continue;
    if (auto* inbound = inbounds[burst.count] =
            associations.find(packet.ip4().source, esp_of(packet)))
      burst.add(packet, inbound->begin_opening(esp_of(packet)));
    else
      unusual[unusual_count++] = &packet;
  }
  context.cipher.open(burst.all());
  for (size_t nth = 0; nth < burst.count; ++nth) {
    Packet& packet = *burst.packets[nth];
    packet.verdict = remove_framing(packet, inbounds[nth]->finish_opening(burst.jobs[nth]));
  }
  for (Packet* packet : std::span(unusual).first(unusual_count))
    packet->verdict =
        remove_framing(*packet, associations.open(*context.tables.keys, packet->ip4().source,
                                                  esp_of(*packet), context.now));
}

}  // namespace nimbus::dataplane
