// One worker's queue on a kernel interface, by AF_PACKET (packet(7)).
//
// DPDK's af_packet driver cannot take or give large segments, does not say when a checksum is
// unfinished, and has the kernel reassemble fragments. So the sockets are ours.
#pragma once

#include <linux/if_packet.h>

#include "base/mapping.h"
#include "config/platform.h"
#include "net/segmentation.h"

struct rte_mbuf;
struct rte_mempool;

namespace nimbus::dataplane {

class PacketSocket {
 public:
  static constexpr size_t max_burst = 64;

  PacketSocket(const config::Port& port, rte_mempool* pool);
  PacketSocket(PacketSocket&&) = delete;

  // Spreads the interface's flows over the sockets that have called this with the same `first`,
  // which must call it first.
  void share_with(const PacketSocket& first) const;

  // A large segment comes as the frames that a wire would have carried.
  uint16_t receive(std::span<rte_mbuf*> room);
  // Returns how many it has dealt with. It frees none.
  uint16_t send(std::span<rte_mbuf* const> buffers);
  void discard_backlog();

  // It can be slept on, unless it is in the middle of a large segment.
  int fd() const { return socket_.get(); }
  bool may_sleep() const { return segmenter_.is_done(); }

 private:
  template <class Value>
  void set_option(int level, int name, const Value& value) const;
  Mapping make_ring() const;
  tpacket2_hdr* arrived_slot() const;
  void release_slot();
  bool begin_frame();
  ByteView read_large_frame();

  std::string interface_;
  bool is_uplink_;
  bool joins_tunnels_ = true;  // Linux takes large UDP segments from 6.2 on.
  rte_mempool* pool_;
  Fd socket_;
  Mapping ring_;
  size_t slot_ = 0;
  Mapping large_frame_;
  Segmenter segmenter_;
  std::optional<VlanTag> tag_;  // Which the kernel has taken out of the frame.
};

}  // namespace nimbus::dataplane
