// A packet as the stages see it: a view of a buffer, and what has been found out about it.
#pragma once

#include "dataplane/drop.h"
#include "dataplane/tables/tables.h"
#include "net/headers.h"

namespace nimbus::dataplane {

// The buffer must have this much room in front of the frame.
inline constexpr size_t headroom = sizeof(TunnelHeaders);

struct Packet {
  uint8_t* data = nullptr;
  size_t size = 0;
  PortId in_port{};

  PortId out_port{};
  Verdict verdict;
  Family family{};
  bool outer_congestion = false;
  Ip4 outer_source;
  const VpcTable* vpc = nullptr;
  const NextHop* hop = nullptr;

  // The stage that first reads a header checks that the packet is long enough for it.
  template <Wire Header>
  Header& at(size_t offset) const {
    return *reinterpret_cast<Header*>(data + offset);
  }
  EthernetHeader& ethernet() const { return at<EthernetHeader>(0); }
  Ip4Header& ip4() const { return at<Ip4Header>(sizeof(EthernetHeader)); }
  Ip6Header& ip6() const { return at<Ip6Header>(sizeof(EthernetHeader)); }

  bool is_v4() const { return family == Family::v4; }
  size_t ip_size() const { return size - sizeof(EthernetHeader); }
  Ip source() const { return is_v4() ? Ip(ip4().source) : Ip(ip6().source); }
  Ip destination() const { return is_v4() ? Ip(ip4().destination) : Ip(ip6().destination); }
  ByteView frame() const { return {data, size}; }
};

// Runs stages over a burst, one stage at a time, so that each one's code and tables stay hot.
class Batch {
 public:
  static constexpr size_t capacity = 32;

  explicit Batch(std::span<Packet> packets) : packets_(packets) {}

  template <class Stage>
  Batch& run(const Stage& stage) {
    for (Packet& packet : packets_)
      if (packet.verdict.passed()) packet.verdict = stage(packet);
    return *this;
  }

 private:
  std::span<Packet> packets_;
};

}  // namespace nimbus::dataplane
