#include "dataplane/ports/af_packet.h"

#include <linux/filter.h>
#include <linux/if_packet.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "base/text.h"
#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/kernel_interface.h"
#include "net/headers.h"

namespace {

// The driver names its groups by process and interface, so two processes can pick the same name.
int join_fanout(int socket, uint32_t wanted) {
  static std::map<uint16_t, uint16_t> groups;  // The kernel's names, by the driver's.
  const auto known = groups.find(static_cast<uint16_t>(wanted));
  uint32_t fanout = known != groups.end()
                        ? PACKET_FANOUT_HASH << 16 | known->second
                        : (PACKET_FANOUT_HASH | PACKET_FANOUT_FLAG_UNIQUEID) << 16;
  socklen_t size = sizeof fanout;
  if (syscall(SYS_setsockopt, socket, SOL_PACKET, PACKET_FANOUT, &fanout, size) != 0 ||
      getsockopt(socket, SOL_PACKET, PACKET_FANOUT, &fanout, &size) != 0)
    return -1;
  groups[static_cast<uint16_t>(wanted)] = static_cast<uint16_t>(fanout);
  return 0;
}

}  // namespace

// The driver always joins a fanout group, and asks the kernel to reassemble IPv4 fragments for it
// and to spill a busy queue's packets into another. The first hands a router packets larger than
// any MTU; the second reorders flows. There is no option for either and a socket cannot leave its
// group, so this program's own setsockopt, which the driver finds before libc's, asks for neither.
extern "C" int setsockopt(int socket, int level, int name, const void* value,
                          socklen_t size) noexcept {
  if (level == SOL_PACKET && name == PACKET_FANOUT && size == sizeof(uint32_t))
    return join_fanout(socket, *static_cast<const uint32_t*>(value));
  return static_cast<int>(syscall(SYS_setsockopt, socket, level, name, value, size));
}

namespace nimbus::dataplane::af_packet {
namespace {

constexpr sock_filter load(uint16_t size, int offset) {
  return {static_cast<uint16_t>(BPF_LD | size | BPF_ABS), 0, 0, static_cast<uint32_t>(offset)};
}

constexpr sock_filter skip_if(uint32_t equal_to, uint8_t then_skip, uint8_t else_skip) {
  return {BPF_JMP | BPF_JEQ | BPF_K, then_skip, else_skip, equal_to};
}

constexpr sock_filter load_direction = load(BPF_B, SKF_AD_OFF + SKF_AD_PKTTYPE);
constexpr sock_filter take{BPF_RET | BPF_K, 0, 0, UINT32_MAX};
constexpr sock_filter leave{BPF_RET | BPF_K, 0, 0, 0};

std::vector<sock_filter> filter_for(const config::Port& port) {
  if (!port.is_uplink()) return {load_direction, skip_if(PACKET_OUTGOING, 1, 0), take, leave};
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

}  // namespace

std::string device(const config::Port& port, unsigned queues) {
  // Frames must fill their blocks exactly, and blocks must be whole pages of up to 64 KiB.
  constexpr unsigned frames_per_block = 32;
  return fmt::format("net_af_packet{},iface={},qpairs={},blocksz={},framesz={},framecnt={}",
                     KernelInterface(port.interface).index(), port.interface, queues,
                     frame_room * frames_per_block, frame_room, ring_frames);
}

std::vector<int> adopt_sockets(const config::Port& port) {
  const int interface = KernelInterface(port.interface).index();
  std::vector<sock_filter> filter = filter_for(port);
  const sock_fprog program{static_cast<uint16_t>(filter.size()), filter.data()};
  std::vector<int> sockets;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int fd = parse_number<int>(entry.path().filename().native()).value_or(-1);
    sockaddr_ll bound{};
    socklen_t size = sizeof bound;
    if (getsockname(fd, reinterpret_cast<sockaddr*>(&bound), &size) != 0 ||
        bound.sll_family != AF_PACKET || bound.sll_ifindex != interface)
      continue;
    checked(setsockopt(fd, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program),
            "filter the packets of {}", port.interface);
    sockets.push_back(fd);
  }
  std::ranges::sort(sockets);
  return sockets;
}

}  // namespace nimbus::dataplane::af_packet
