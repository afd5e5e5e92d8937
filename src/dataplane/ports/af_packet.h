// What DPDK's af_packet driver needs to serve as a router's port.
#pragma once

#include <vector>

#include "config/platform.h"

namespace nimbus::dataplane::af_packet {

inline constexpr uint16_t ring_frames = 256;

// DPDK's device arguments for `port`.
std::string device(const config::Port& port, unsigned queues);

// The driver has no interrupts, but its sockets can be polled. Returns them in queue order, having
// told them to leave the kernel's own traffic alone.
std::vector<int> adopt_sockets(const config::Port& port);

}  // namespace nimbus::dataplane::af_packet
