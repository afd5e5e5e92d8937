#include "dataplane/ports/interface_port.h"

#include <rte_ethdev.h>

#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/kernel_interface.h"

namespace nimbus::dataplane {
namespace {

uint16_t receive_burst(uint16_t /*ethdev*/, uint16_t /*queue*/, rte_mbuf** buffers,
                       uint16_t /*count*/, uint16_t room, void* socket) {
  return static_cast<PacketSocket*>(socket)->receive({buffers, room});
}

// The driver then frees those that were sent.
uint16_t send_burst(uint16_t /*ethdev*/, uint16_t /*queue*/, rte_mbuf** buffers, uint16_t count,
                    void* socket) {
  return static_cast<PacketSocket*>(socket)->send({buffers, count});
}

}  // namespace

PacketSockets open_sockets(const config::Port& port, uint16_t queues, rte_mempool* pool) {
  PacketSockets sockets;
  while (sockets.size() < queues) sockets.emplace_back(port, pool);
  if (queues > 1)
    for (const PacketSocket& socket : sockets) socket.share_with(sockets.front());
  return sockets;
}

uint16_t open_ethdev_over(PacketSockets& sockets, const config::Port& port, rte_mempool* pool) {
  const KernelInterface interface(port.interface);
  const uint16_t ethdev = open_ethdev(fmt::format("net_null_{},no-rx=1", interface.index()),
                                      static_cast<uint16_t>(sockets.size()), pool);
  auto mac = std::bit_cast<rte_ether_addr>(interface.mac());
  rte_eth_dev_default_mac_addr_set(ethdev, &mac);
  for (uint16_t queue = 0; PacketSocket& socket : sockets) {
    if (rte_eth_add_first_rx_callback(ethdev, queue, receive_burst, &socket) == nullptr ||
        rte_eth_add_tx_callback(ethdev, queue, send_burst, &socket) == nullptr)
      fail("cannot open {}, as this build of DPDK has no callbacks on ports", port.interface);
    ++queue;
  }
  return ethdev;
}

}  // namespace nimbus::dataplane
