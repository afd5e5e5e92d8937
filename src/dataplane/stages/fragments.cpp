#include "dataplane/stages/fragments.h"

namespace nimbus::dataplane {
namespace {

struct Extent {
  uint32_t id;
  size_t offset;
  size_t size;
  bool is_last;
};

Extent extent_of(const Packet& packet) {
  if (packet.is_v4()) {
    const Ip4Header& ip = packet.ip4();
    const uint16_t field = ip.fragment.value();
    return {ip.id.value(), (size_t{field} & Ip4Header::offset_mask) * 8,
            packet.ip_size() - ip.length(), (field & Ip4Header::more_fragments) == 0};
  }
  const size_t at = packet.transport.fragment_header;
  const auto& header = packet.at<Ip6FragmentHeader>(sizeof(EthernetHeader) + at);
  return {header.id.value(), header.offset(), packet.ip_size() - at - sizeof header,
          !header.has_more()};
}

}  // namespace

Fragments::Fragments(const HashSecret& secret) : secret_(secret), rooms_(max_ports + 1) {
  for (Room& room : rooms_) {
    room.datagrams.reserve(max_datagrams);
    room.early.reserve(max_waiting);
  }
  released_.reserve(rooms_.size() * max_waiting + Batch::capacity);
}

Fragments::Name Fragments::name_of(const Packet& packet) {
  return {packet.mapped_source(),
          packet.mapped_destination(),
          extent_of(packet).id,
          packet.vpc->config.vni,
          static_cast<uint16_t>(packet.is_v4() ? packet.ip4().protocol : Protocol{}),
          static_cast<uint8_t>(packet.direction),
          std::clamp(packet.came_on, RelayReason::to_meeting, RelayReason::to_seek)};
}

Fragments::Datagram* Fragments::find(Room& room, const Name& name) const {
  const auto position = room.index.find(
      secret_.hash(name), [&](uint32_t at) { return room.datagrams[at].name == name; });
  return position ? &room.datagrams[*position] : nullptr;
}

void Fragments::forget(Room& room, Datagram& datagram) const {
  if (std::exchange(datagram.live, false))
    room.index.erase(secret_.hash(datagram.name),
                     static_cast<uint32_t>(&datagram - room.datagrams.data()));
}

template <class Condition>
void Fragments::release_if(Room& room, Verdict verdict, Condition condition) {
  waiting_count_ -= std::erase_if(room.early, [&](const Early& early) {
    if (!condition(early)) return false;
    released_.emplace_back(early.packet).verdict = verdict;
    return true;
  });
}

void Fragments::begin(Room& room, const Name& name, const Packet& first, Seconds now) {
  if (Datagram* earlier = find(room, name)) forget(room, *earlier);
  if (room.datagrams.size() < max_datagrams) room.datagrams.emplace_back();
  const uint32_t position = room.oldest++ % max_datagrams;
  forget(room, room.datagrams[position]);
  const size_t size = extent_of(first).size;
  room.datagrams[position] = {name, first.transport, size, size, SIZE_MAX, now + timeout, true};
  room.index.insert(secret_.hash(name), position);
  release_if(room, pass, [&](const Early& early) { return early.name == name; });
}

Verdict Fragments::follow(Packet& packet, Seconds now) {
  Room& room = packet.guard != nullptr ? rooms_[index(packet.guard->port)] : rooms_.back();
  const Name name = name_of(packet);
  if (packet.transport.piece == Transport::Piece::first) {
    begin(room, name, packet, now);
    return pass;
  }

  Datagram* datagram = find(room, name);
  if (datagram == nullptr || datagram->expires < now) {
    if (room.early.size() == max_waiting)
      release_if(room, Drop::fragment_limit,
                 [&](const Early& early) { return &early == room.early.data(); });
    room.early.push_back({name, packet, now + timeout});
    ++waiting_count_;
    return waiting;
  }
  // It could overwrite the headers that were judged (RFC 1858 §4, RFC 5722).
  const Extent extent = extent_of(packet);
  if (extent.offset < datagram->first_size) return Drop::bad_fragment;
  packet.transport.take_flow_of(datagram->transport);
  // Once it is whole, its id may be used for a datagram with other ports.
  if (extent.is_last) datagram->size = extent.offset + extent.size;
  datagram->seen += extent.size;
  if (datagram->seen >= datagram->size) forget(room, *datagram);
  return pass;
}

void Fragments::expire(Seconds now) {
  if (waiting_count_ == 0) return;
  for (Room& room : rooms_)
    release_if(room, Drop::fragment_timeout,
               [&](const Early& early) { return early.expires < now; });
}

std::optional<Packet> Fragments::take_released() {
  if (released_.empty()) return std::nullopt;
  const Packet packet = released_.front();
  released_.erase(released_.begin());
  return packet;
}

}  // namespace nimbus::dataplane
