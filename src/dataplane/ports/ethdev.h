// Starts DPDK and opens its ports, with errors that name their cause.
#pragma once

#include <string>
#include <vector>

#include "net/address.h"

struct rte_mbuf;
struct rte_mempool;

namespace nimbus::dataplane {

// The room for a frame in each buffer: a jumbo frame in VXLAN and ESP.
inline constexpr uint16_t frame_room = 10240;
inline constexpr uint16_t ring_descriptors = 512;

// The memory that DPDK needs, at most.
constexpr size_t mebibytes_for(size_t buffers) {
  return 64 + buffers * (frame_room + 512) * 3 / 2 / (1 << 20);
}

// Leaves this thread free to run on any CPU that it could before.
void start_dpdk(bool hugepages, size_t buffers, const std::vector<std::string>& more_arguments);

rte_mempool* make_buffer_pool(size_t buffers, uint16_t room = frame_room);

// Null if the pool is empty or the frame does not fit.
rte_mbuf* buffer_holding(rte_mempool* pool, ByteView frame);
ByteView frame_in(const rte_mbuf* buffer);

enum class Takes : uint8_t { everything, only_tunnels };  // The rest is then the kernel's.

// `device` is in DPDK's syntax, such as "net_vhost0,iface=/run/vhost0". Returns the port's number.
uint16_t open_ethdev(const std::string& device, uint16_t queues, rte_mempool* pool,
                     Takes takes = Takes::everything);
// With the last of its ports, the device is let go too.
void close_ethdev(uint16_t ethdev);

Mac ethdev_mac(uint16_t ethdev);
// True too if its driver cannot tell.
bool ethdev_has_carrier(uint16_t ethdev);

// Keeps the calling thread on one CPU.
void pin_to_cpu(unsigned cpu);
std::vector<unsigned> allowed_cpus();

}  // namespace nimbus::dataplane
