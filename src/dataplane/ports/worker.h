// A worker thread: takes a burst from each port in turn and runs it to completion. It takes no
// lock and allocates nothing for a packet. It polls while there is traffic and sleeps when there is
// none.
#pragma once

#include <poll.h>

#include <deque>
#include <stop_token>
#include <thread>

#include "dataplane/counters.h"
#include "dataplane/gateway/budget.h"
#include "dataplane/ports/interface_port.h"
#include "dataplane/ports/tap.h"
#include "dataplane/stages/context.h"

struct rte_mbuf;
struct rte_rcu_qsbr;

namespace nimbus::dataplane {

struct OpenPort {
  uint16_t ethdev = 0;
  bool is_uplink = false;
  std::unique_ptr<PacketSockets> sockets;  // If it is a kernel interface.

  // Whether another process may have it open too.
  bool is_shared() const { return sockets != nullptr; }
};

// A packet on a ring between a worker and the control thread.
struct Handover {
  rte_mbuf* buffer = nullptr;
  Vni vni{};
  PortId port{};
  Verdict verdict;
  uint16_t mtu = 0;
};

// Where other workers leave the packets whose flows are this one's.
struct Inbox {
  static constexpr unsigned slots = 1024;

  explicit Inbox(unsigned worker);

  rte_ring* packets;
  Notifier notifier;
  std::atomic<bool> asleep;
};

// What the workers and the control thread have in common.
struct Shared {
  std::vector<OpenPort> ports;
  ReplyBudgets budgets;
  rte_rcu_qsbr* readers = nullptr;
  std::atomic<const Tables*> tables;
  std::atomic<bool> is_forwarding;  // If not, the flows and the packets are another process's.
  std::atomic<bool> backlog_is_stale;
  bool has_predecessor = false;
  Notifier control_notifier;
  std::deque<Inbox> inboxes;
  std::unique_ptr<Tap> tap;
  std::vector<std::unique_ptr<CipherEngine>> ciphers;  // By worker, if there is a crypto device.
};

class Worker {
 public:
  // Starts the thread, standing by. A worker uses the queue of its own number on every port.
  // Its `state` can be given if no other process will touch the flows first.
  Worker(Shared& shared, const FlowStore& store, const config::Platform& platform, uint16_t number,
         std::unique_ptr<WorkerState> state);

  // For the control thread.
  std::optional<Handover> take_for_gateway();
  bool send_for_gateway(const Handover& packet);
  const PortCounters& counters(PortId port) const { return counters_[index(port)]; }
  bool is_at_work() const { return is_at_work_; }
  // Has the worker run `task` between two bursts, with the newest tables, and waits for that.
  void perform(const WorkerTask& task);

 private:
  struct alignas(64) HandedBurst {
    std::array<Suspended, Batch::capacity> packets;
    size_t size = 0;
  };

  struct alignas(64) Burst {
    std::array<rte_mbuf*, Batch::capacity> buffers{};
    uint16_t size = 0;
    size_t bytes = 0;  // Of those that have no tag.
  };

  void run(const std::stop_token& stop);
  void take_up_work();
  void work(const std::stop_token& stop);
  void lay_down_work();
  size_t run_round();
  size_t receive(PortId port, const Context& context);
  size_t resume_others(const Context& context);
  size_t resume_fragments(const Context& context);
  void count_by_vlan(std::span<const Packet> packets, PortId port);
  void finish(Packet& packet, const Tables& tables);
  void queue_on_vlan(Packet& packet, const Tables& tables);
  void divert(const Packet& packet, const Tables& tables);
  Verdict hand_to_gateway(const Packet& packet, const Tables& tables);
  void count_drop(const Packet& packet, Drop reason);
  void hand_to_worker(unsigned worker);
  size_t queue_gateway_frames(const Context& context);
  Burst& queue(PortId port, rte_mbuf* buffer);
  void transmit(PortId port);
  void transmit();
  void sleep();

  Shared& shared_;
  const FlowStore& store_;
  const config::Platform& platform_;
  uint16_t number_;
  Inbox& inbox_;
  Tap& tap_;
  rte_ring* to_gateway_;
  rte_ring* from_gateway_;
  std::atomic<const WorkerTask*> task_;
  std::vector<pollfd> wakers_;
  std::vector<PacketSocket*> sockets_;
  size_t first_port_ = 0;
  bool every_port_wakes_ = true;
  bool control_has_work_ = false;
  std::atomic<bool> is_at_work_;
  std::optional<FlowPreview> preview_;
  std::unique_ptr<WorkerState> first_state_;
  std::unique_ptr<WorkerState> state_;
  alignas(64) std::array<Packet, Batch::capacity> packets_;
  std::vector<Packet> blanks_;  // By port.
  std::vector<Burst> outgoing_;
  std::vector<HandedBurst> for_workers_;
  std::vector<PortCounters> counters_;
  std::jthread thread_;
};

}  // namespace nimbus::dataplane
