#include "dataplane/ports/packet_socket.h"

#include <linux/filter.h>
#include <linux/if_ether.h>
#include <rte_mbuf.h>
#include <sys/socket.h>

#include <atomic>

#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/kernel_interface.h"

namespace nimbus::dataplane {
namespace {

// A frame that is too large for a slot waits in the socket's queue, and its slot says so.
constexpr unsigned slot_size = 2048;
constexpr unsigned slot_count = 512;
constexpr unsigned block_size = 32 * slot_size;
constexpr size_t largest_frame = sizeof(OffloadHeader) + UINT16_MAX + 64;
constexpr int queue_bytes = 2 << 20;

constexpr sock_filter load(uint16_t size, int offset) {
  return {static_cast<uint16_t>(BPF_LD | size | BPF_ABS), 0, 0, static_cast<uint32_t>(offset)};
}

constexpr sock_filter skip_if(uint32_t equal_to, uint8_t then_skip, uint8_t else_skip) {
  return {BPF_JMP | BPF_JEQ | BPF_K, then_skip, else_skip, equal_to};
}

std::vector<sock_filter> filter_for(bool is_uplink) {
  constexpr sock_filter load_direction = load(BPF_B, SKF_AD_OFF + SKF_AD_PKTTYPE);
  constexpr sock_filter take{BPF_RET | BPF_K, 0, 0, UINT32_MAX};
  constexpr sock_filter leave{BPF_RET | BPF_K, 0, 0, 0};
  if (!is_uplink) return {load_direction, skip_if(PACKET_OUTGOING, 1, 0), take, leave};
  // BGP, BFD and neighbour discovery are the kernel's; only UDP over IPv4 can be for the VTEP.
  return {load_direction,
          skip_if(PACKET_HOST, 0, 5),
          load(BPF_H, offsetof(EthernetHeader, type)),
          skip_if(ether_type::ipv4.value(), 0, 3),
          load(BPF_B, sizeof(EthernetHeader) + offsetof(Ip4Header, protocol)),
          skip_if(static_cast<uint32_t>(Protocol::udp), 0, 1),
          take,
          leave};
}

// A burst as sendmmsg takes it.
class Messages {
 public:
  Messages(std::span<const ByteView> frames, Coalesced (*coalesce)(std::span<const ByteView>)) {
    for (; !frames.empty(); frames = frames.subspan(runs_[count_++].count)) {
      const Coalesced& run = runs_[count_] = coalesce != nullptr ? coalesce(frames) : Coalesced();
      const size_t first_part = part_count_;
      add({reinterpret_cast<const uint8_t*>(&run.offload), sizeof run.offload});
      if (run.count > 1) add(std::span(run.headers).first(run.offload.header_size));
      for (const ByteView frame : frames.first(run.count))
        add(frame.subspan(run.offload.header_size));
      messages_[count_] = {
          {.msg_iov = &parts_[first_part], .msg_iovlen = part_count_ - first_part}};
    }
  }

  size_t count() const { return count_; }
  size_t frames_in(size_t message) const { return runs_[message].count; }

  int send_from(size_t first, int socket) {
    return sendmmsg(socket, &messages_[first], static_cast<unsigned>(count_ - first), MSG_DONTWAIT);
  }

 private:
  void add(ByteView part) {
    parts_[part_count_++] = {const_cast<uint8_t*>(part.data()), part.size()};
  }

  std::array<Coalesced, PacketSocket::max_burst> runs_;
  std::array<mmsghdr, PacketSocket::max_burst> messages_;
  std::array<iovec, 2 * PacketSocket::max_burst> parts_;
  size_t count_ = 0;
  size_t part_count_ = 0;
};

}  // namespace

template <class Value>
void PacketSocket::set_option(int level, int name, const Value& value) const {
  checked(setsockopt(socket_.get(), level, name, &value, sizeof value),
          "set option {} of a packet socket on {}", name, interface_);
}

// It has no protocol until it is bound, so nothing arrives before it is filtered.
PacketSocket::PacketSocket(const config::Port& port, rte_mempool* pool)
    : interface_(port.interface),
      is_uplink_(port.is_uplink()),
      pool_(pool),
      socket_(checked(socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0), "open {}", interface_)),
      ring_(make_ring()),
      large_frame_(largest_frame) {
  std::vector<sock_filter> filter = filter_for(is_uplink_);
  set_option(SOL_SOCKET, SO_ATTACH_FILTER,
             sock_fprog{static_cast<uint16_t>(filter.size()), filter.data()});
  set_option(SOL_PACKET, PACKET_IGNORE_OUTGOING, 1);
  set_option(SOL_SOCKET, SO_RCVBUFFORCE, queue_bytes);
  set_option(SOL_SOCKET, SO_SNDBUFFORCE, queue_bytes);
  const sockaddr_ll address{.sll_family = AF_PACKET,
                            .sll_protocol = std::bit_cast<uint16_t>(Be16(ETH_P_ALL)),
                            .sll_ifindex = KernelInterface(interface_).index()};
  checked(bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address), "open {}",
          interface_);
  if (!is_uplink_)
    set_option(SOL_PACKET, PACKET_ADD_MEMBERSHIP,
               packet_mreq{address.sll_ifindex, PACKET_MR_PROMISC});
}

Mapping PacketSocket::make_ring() const {
  set_option(SOL_PACKET, PACKET_VNET_HDR, 1);
  set_option(SOL_PACKET, PACKET_COPY_THRESH, 1);
  set_option(SOL_PACKET, PACKET_VERSION, TPACKET_V2);
  set_option(SOL_PACKET, PACKET_RX_RING,
             tpacket_req{block_size, slot_count * slot_size / block_size, slot_size, slot_count});
  return Mapping(size_t{slot_count} * slot_size, fd());
}

// The kernel names the group, so two processes cannot pick the same one.
void PacketSocket::share_with(const PacketSocket& first) const {
  uint32_t group = uint32_t{PACKET_FANOUT_FLAG_UNIQUEID} << 16;
  socklen_t size = sizeof group;
  if (&first != this)
    checked(getsockopt(first.fd(), SOL_PACKET, PACKET_FANOUT, &group, &size), "share {}",
            interface_);
  set_option(SOL_PACKET, PACKET_FANOUT, group | PACKET_FANOUT_HASH << 16);
}

tpacket2_hdr* PacketSocket::arrived_slot() const {
  tpacket2_hdr& slot = ring_.view<tpacket2_hdr>(slot_ * slot_size, 1).front();
  const uint32_t status = std::atomic_ref(slot.tp_status).load(std::memory_order_acquire);
  return (status & TP_STATUS_USER) != 0 ? &slot : nullptr;
}

void PacketSocket::release_slot() {
  std::atomic_ref(arrived_slot()->tp_status).store(TP_STATUS_KERNEL, std::memory_order_release);
  slot_ = (slot_ + 1) % slot_count;
}

// With its OffloadHeader.
ByteView PacketSocket::read_large_frame() {
  const std::span room = large_frame_.view<uint8_t>(0, largest_frame);
  ssize_t size = -1;
  // A link that has gone down leaves an error, which is read in the frame's place.
  do {
    size = recv(fd(), room.data(), room.size(), MSG_DONTWAIT);
  } while (size < 0 && errno == ENETDOWN);
  return room.first(static_cast<size_t>(std::max<ssize_t>(size, 0)));
}

bool PacketSocket::begin_frame() {
  for (const tpacket2_hdr* slot = nullptr; (slot = arrived_slot()) != nullptr; release_slot()) {
    const bool is_queued = (slot->tp_status & TP_STATUS_COPY) != 0;
    if (!is_queued && slot->tp_snaplen < slot->tp_len) continue;  // The queue was full.
    const auto* frame = reinterpret_cast<const uint8_t*>(slot) + slot->tp_mac;
    OffloadHeader header;
    const ByteView message =
        is_queued ? read_large_frame() : ByteView(frame - sizeof header, frame + slot->tp_snaplen);
    if (message.size() < sizeof header) continue;
    std::memcpy(&header, message.data(), sizeof header);
    segmenter_ = Segmenter(header, message.subspan(sizeof header), is_uplink_);
    tag_.reset();
    if ((slot->tp_status & TP_STATUS_VLAN_VALID) != 0)
      tag_ = {Be16(slot->tp_vlan_tpid), Be16(slot->tp_vlan_tci)};
    return true;
  }
  return false;
}

uint16_t PacketSocket::receive(std::span<rte_mbuf*> room) {
  uint16_t count = 0;
  while (count < room.size() && (!segmenter_.is_done() || begin_frame())) {
    rte_mbuf* buffer = rte_pktmbuf_alloc(pool_);
    if (buffer == nullptr) break;
    buffer->pkt_len = buffer->data_len = static_cast<uint16_t>(
        segmenter_.write_next({rte_pktmbuf_mtod(buffer, uint8_t*), frame_room}));
    if (tag_) {
      insert_tag(rte_pktmbuf_mtod(buffer, uint8_t*), *tag_);
      rte_pktmbuf_prepend(buffer, sizeof *tag_);
    }
    room[count++] = buffer;
    if (segmenter_.is_done()) release_slot();
  }
  return count;
}

void PacketSocket::discard_backlog() {
  if (!segmenter_.is_done()) release_slot();
  for (unsigned taken = 0; taken < slot_count && begin_frame(); ++taken) release_slot();
  segmenter_ = {};
}

uint16_t PacketSocket::send(std::span<rte_mbuf* const> buffers) {
  std::array<ByteView, max_burst> frames;
  buffers = buffers.first(std::min(buffers.size(), max_burst));
  std::ranges::transform(buffers, frames.begin(), frame_in);
  const auto burst = std::span<const ByteView>(frames).first(buffers.size());
  const auto for_uplink = joins_tunnels_ ? Coalesced::of_tunnel : nullptr;
  Messages messages(burst, is_uplink_ ? for_uplink : Coalesced::of_tcp);
  size_t done = 0;
  for (size_t next = 0; next < messages.count();) {
    const int sent = messages.send_from(next, fd());
    if (sent < 0 && errno == EAGAIN) break;
    if (sent < 0 && errno == EINVAL && is_uplink_ && messages.frames_in(next) > 1) {
      joins_tunnels_ = false;
      return static_cast<uint16_t>(done + send(buffers.subspan(done)));
    }
    // Any other failure loses one message, as a link that is down or busy would.
    for (const size_t end = next + static_cast<size_t>(std::max(sent, 1)); next < end; ++next)
      done += messages.frames_in(next);
  }
  return static_cast<uint16_t>(done);
}

}  // namespace nimbus::dataplane
