// A kernel interface as a DPDK port: one of the null driver's, whose bursts PacketSockets serve.
#pragma once

#include <deque>

#include "dataplane/ports/packet_socket.h"

namespace nimbus::dataplane {

using PacketSockets = std::deque<PacketSocket>;  // One for each queue.

// The kernel waits for all its CPUs as it opens each, so it saves time to open ports side by side.
PacketSockets open_sockets(const config::Port& port, uint16_t queues, rte_mempool* pool);

// `sockets` must stay where they are until it is closed.
uint16_t open_ethdev_over(PacketSockets& sockets, const config::Port& port, rte_mempool* pool);

}  // namespace nimbus::dataplane
