// A worker thread: takes a burst from each port in turn and runs it to completion. It takes no
// lock and allocates nothing. It polls while there is traffic and sleeps when there is none.
#pragma once

#include <poll.h>

#include <stop_token>
#include <thread>

#include "base/doorbell.h"
#include "dataplane/counters.h"
#include "dataplane/gateway/budget.h"

struct rte_mbuf;
struct rte_rcu_qsbr;
struct rte_ring;

namespace nimbus::dataplane {

struct OpenPort {
  uint16_t ethdev = 0;
  bool is_uplink = false;
  std::vector<int> sockets;  // One to each queue, if the driver can be slept on.
};

// A packet on a ring between a worker and the control thread.
struct Handover {
  rte_mbuf* buffer = nullptr;
  Vni vni{};
  PortId port{};
  Verdict verdict;
};

// What the workers and the control thread have in common.
struct Shared {
  std::vector<OpenPort> ports;
  ReplyBudgets budgets;
  rte_rcu_qsbr* readers = nullptr;
  std::atomic<const Tables*> tables;
  Doorbell gateway_bell;
};

class Worker {
 public:
  // Starts the thread. A worker uses the queue of its own number on every port.
  Worker(Shared& shared, uint16_t number, std::optional<unsigned> cpu);

  // For the control thread.
  std::optional<Handover> take_for_gateway();
  bool send_for_gateway(const Handover& packet);
  const PortCounters& counters(PortId port) const { return counters_[index(port)]; }

 private:
  struct Burst {
    std::array<rte_mbuf*, Batch::capacity> buffers{};
    uint16_t size = 0;
  };

  void run(const std::stop_token& stop);
  size_t receive(PortId port, const Tables& tables);
  void finish(const Packet& packet, rte_mbuf* buffer, const Tables& tables);
  std::optional<Drop> hand_to_gateway(const Packet& packet, rte_mbuf* buffer, const Tables& tables);
  size_t queue_gateway_frames();
  void transmit();
  void sleep();

  Shared& shared_;
  uint16_t number_;
  rte_ring* to_gateway_;
  rte_ring* from_gateway_;
  Doorbell bell_;
  std::vector<pollfd> wakers_;
  bool every_port_wakes_ = true;
  bool gateway_has_work_ = false;
  std::array<Packet, Batch::capacity> packets_;
  std::vector<Burst> outgoing_;
  std::vector<PortCounters> counters_;
  std::jthread thread_;
};

}  // namespace nimbus::dataplane
