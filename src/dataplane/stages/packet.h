// A packet as the stages see it: a view of a buffer, and what has been found out about it.
#pragma once

#include "dataplane/drop.h"
#include "dataplane/flows/flow.h"
#include "dataplane/tables/tables.h"
#include "net/headers.h"

namespace nimbus::dataplane {

// The buffer must have this much room in front of the frame; and behind it, if it is encrypted.
inline constexpr size_t headroom = sizeof(TunnelHeaders) + sizeof(UdpHeader) + sizeof(EspHeader);
inline constexpr size_t tailroom = 21;

// What places a packet in a flow. An ICMP error is described as a reply to the packet it quotes.
struct Transport {
  enum class Shape : uint8_t { bare, ports, question, answer };
  enum class Piece : uint8_t { whole, first, later };

  Protocol protocol{};
  Shape shape{};
  Be16 source_port;
  Be16 destination_port;

  Piece piece{};
  bool is_error = false;
  Verdict parse_verdict;  // Why it cannot be part of any flow.
  uint16_t offset = 0;    // Of the transport header, in the IP packet.
  uint16_t fragment_header = 0;

  void take_flow_of(const Transport& other) {
    protocol = other.protocol;
    shape = other.shape;
    source_port = other.source_port;
    destination_port = other.destination_port;
  }
};

// Why one holder of a NAT address or a shared address passes a packet to another.
enum class RelayReason : uint8_t {
  none,
  to_meeting,  // Where all the fragments of its datagram go.
  to_owner,    // Of its NAT port.
  to_open,     // To the host that is to have its connection.
  to_seek,     // To a host that may have its connection. Each further one adds one to this.
};

struct Packet {
  uint8_t* data = nullptr;
  size_t size = 0;
  void* buffer = nullptr;  // Its port's; the stages only carry it.
  PortId in_port{};
  PortId counted_on = in_port;  // Tenants share the uplinks, so a host's port says more.

  // With those above, what is needed to resume it later, on any worker and with any tables.
  Direction direction{};
  Family family{};
  Vni vni{};
  RelayReason came_on{};
  bool is_sealed = false;  // Its stages have yet to begin.
  bool fragment_followed = false;
  uint8_t outer_ecn = 0;
  Ip4 outer_source;
  Vni sealed_for{};  // Whose key it came under, or leaves under.
  Transport transport;

  PortId out_port{};
  Verdict verdict;
  uint8_t worker = 0;  // For the verdict `for_worker`.
  RelayReason relay_reason{};
  bool via_internet = false;
  uint16_t mtu = 0;
  uint8_t lane = 0;
  Translation translation{};
  Endpoint translated;  // What the host's end is to become.
  const VpcTable* vpc = nullptr;
  const config::Peer* peering = nullptr;  // If it goes from one VPC to another.
  const NextHop* hop = nullptr;
  const Attachment* guard = nullptr;  // The one whose firewall it must pass in this direction.
  Flow* flow = nullptr;               // Once that has let it pass.
  const Tunnel* tunnel = nullptr;
  const std::vector<UnderlayPath>* paths = nullptr;  // To that.
  Outbound* outbound = nullptr;                      // The key that it is to leave under.
  uint64_t hash = 0;  // Of its key while its flow is sought, and then of what picks its path.
  FlowKey key;

  // The stage that first reads a header checks that the packet is long enough for it.
  template <Wire Header>
  Header& at(size_t offset) const {
    return *reinterpret_cast<Header*>(data + offset);
  }
  EthernetHeader& ethernet() const { return at<EthernetHeader>(0); }
  Ip4Header& ip4() const { return at<Ip4Header>(sizeof(EthernetHeader)); }
  Ip6Header& ip6() const { return at<Ip6Header>(sizeof(EthernetHeader)); }
  TcpHeader& tcp() const { return at<TcpHeader>(sizeof(EthernetHeader) + transport.offset); }

  bool is_syn() const {
    return transport.protocol == Protocol::tcp && !transport.is_error &&
           transport.piece != Transport::Piece::later && tcp().opens();
  }
  config::EncryptionMode encryption() const {
    return peering != nullptr ? peering->encryption : vpc->config.encryption.mode;
  }
  bool is_to_be_sealed() const { return encryption() >= config::EncryptionMode::prefer; }
  bool is_v4() const { return family == Family::v4; }
  size_t ip_size() const { return size - sizeof(EthernetHeader); }
  Ip source() const { return is_v4() ? Ip(ip4().source) : Ip(ip6().source); }
  Ip destination() const { return is_v4() ? Ip(ip4().destination) : Ip(ip6().destination); }
  Ip6 mapped_source() const { return is_v4() ? mapped(ip4().source) : ip6().source; }
  Ip6 mapped_destination() const { return is_v4() ? mapped(ip4().destination) : ip6().destination; }
  Ip6Words source_words() const {
    return is_v4() ? words_of(ip4().source) : words_of(ip6().source);
  }
  Ip6Words destination_words() const {
    return is_v4() ? words_of(ip4().destination) : words_of(ip6().destination);
  }

  ByteView frame() const { return {data, size}; }
  std::span<uint8_t> ip_packet() const { return {data + sizeof(EthernetHeader), ip_size()}; }
  std::span<uint8_t> segment() const { return ip_packet().subspan(transport.offset); }

  template <class Value>
  const Value* find_source(const PrefixTable<Value>& table) const {
    return is_v4() ? table.find(ip4().source) : table.find(ip6().source);
  }
  template <class Value>
  const Value* find_destination(const PrefixTable<Value>& table) const {
    return is_v4() ? table.find(ip4().destination) : table.find(ip6().destination);
  }

  void set_guard(const Attachment& attachment) {
    if (attachment.firewall == nullptr) return;
    guard = &attachment;
    counted_on = attachment.port;
  }
};

// As much of a Packet as is needed to resume it. It crosses between cores as one cache line.
class Suspended {
 public:
  Suspended() = default;
  explicit Suspended(const Packet& packet) { std::memcpy(start_.data(), &packet, start_.size()); }

  void restore(Packet& packet) const {
    std::memcpy(static_cast<void*>(&packet), start_.data(), start_.size());
  }

 private:
  std::array<uint8_t, 64> start_;
  static_assert(offsetof(Packet, out_port) <= sizeof start_);
};

// Takes a packet through stages in turn, as far as they pass it.
template <class... Stages>
Verdict through(Packet& packet, const Stages&... stages) {
  Verdict verdict;
  static_cast<void>(((verdict = stages(packet)).passed() && ...));
  return verdict;
}

template <class... Stages>
auto only_if(bool wanted, Stages... stages) {
  return [=](Packet& packet) { return wanted ? through(packet, stages...) : pass; };
}

// For stages that concern only the packets that have a firewall to pass.
template <class... Stages>
auto if_guarded(Stages... stages) {
  return
      [=](Packet& packet) { return packet.guard != nullptr ? through(packet, stages...) : pass; };
}

// For stages that concern only the packets that go on to another holder of their address.
template <class... Stages>
auto if_passed_on(Stages... stages) {
  return [=](Packet& packet) {
    return packet.relay_reason != RelayReason::none ? through(packet, stages...) : pass;
  };
}

// A burst of packets. Each `run` is one pass over it, so that what one pass has begun to fetch has
// come by the next.
class Batch {
 public:
  static constexpr size_t capacity = 64;

  explicit Batch(std::span<Packet> packets) : packets_(packets) {}

  template <class... Stages>
  Batch& run(const Stages&... stages) {
    for (Packet& packet : packets_)
      if (packet.verdict.passed()) packet.verdict = through(packet, stages...);
    return *this;
  }

  // For a stage that works on many packets at once.
  template <class Stage>
  Batch& run_together(const Stage& stage) {
    stage(packets_);
    return *this;
  }

  std::span<Packet> packets() const { return packets_; }

 private:
  std::span<Packet> packets_;
};

}  // namespace nimbus::dataplane
