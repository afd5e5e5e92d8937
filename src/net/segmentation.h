// Linux handles up to 64 KiB of a stream as one large frame, and cuts it up only at a wire. These
// do that cutting (GSO) and undo it (GRO), so that a system call and a walk through the kernel can
// serve many packets.
#pragma once

#include "net/checksum.h"

namespace nimbus {

// What is still to be done to a frame: struct virtio_net_hdr (Virtio 1.2 §5.1.6).
struct OffloadHeader {
  static constexpr uint8_t needs_checksum = 1;
  static constexpr uint8_t has_ecn = 0x80;
  enum Kind : uint8_t { whole = 0, tcp4 = 1, tcp6 = 4, udp = 5 };

  uint8_t flags = 0;
  uint8_t kind = whole;
  uint16_t header_size = 0;
  uint16_t segment_size = 0;
  uint16_t checksum_start = 0;
  uint16_t checksum_offset = 0;
};

// Gives the frames that a NIC would have sent. The header may be hostile: a frame that it does not
// describe is given as it is, or cut short, for the parser to judge.
class Segmenter {
 public:
  Segmenter() = default;
  // `frame` must outlive it. A tunnel's UDP needs no checksum, and then gets none.
  Segmenter(const OffloadHeader& header, ByteView frame, bool is_tunnel);

  bool is_done() const { return is_done_; }
  // Returns its size.
  size_t write_next(std::span<uint8_t> room);

 private:
  size_t write_whole(std::span<uint8_t> room) const;
  void finish_transport(std::span<uint8_t> segment, bool is_last) const;

  OffloadHeader header_;
  ByteView frame_;
  bool is_tunnel_ = false;
  bool is_done_ = true;
  bool is_v4_ = false;
  Protocol protocol_{};
  size_t transport_at_ = 0;  // Zero if it is not to be cut.
  size_t payload_at_ = 0;
  size_t written_ = 0;  // Segments.
  Checksum addresses_;
};

// The first frames of a burst, as one: `headers`, then what follows as many bytes in each of them.
struct Coalesced {
  size_t count = 1;  // With one, the frame is to be sent as it is, after `offload`.
  OffloadHeader offload;
  std::array<uint8_t, sizeof(EthernetHeader) + sizeof(Ip6Header) + 60> headers;

  // Segments of one TCP connection, in order. One with a bad checksum is never joined to another.
  static Coalesced of_tcp(std::span<const ByteView> frames);
  // Datagrams of one tunnel. They gain a UDP checksum and IPv4 ids.
  static Coalesced of_tunnel(std::span<const ByteView> frames);
};

}  // namespace nimbus
