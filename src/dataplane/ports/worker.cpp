#include "dataplane/ports/worker.h"

#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_rcu_qsbr.h>
#include <sys/socket.h>

#include "dataplane/ports/ethdev.h"
#include "dataplane/ports/ring.h"
#include "dataplane/stages/offload.h"
#include "dataplane/stages/pipeline.h"
#include "dataplane/stages/vlan.h"

namespace nimbus::dataplane {
namespace {

using Event = CapturedFrame::Event;

constexpr unsigned handover_slots = 256;
constexpr int empty_rounds_before_sleep = 256;
// For drivers that cannot wake us. A packet may wait out a whole nap, so a short pause starts none.
constexpr int empty_rounds_before_nap = 16'384;
constexpr timespec nap{.tv_nsec = 100'000};
constexpr timespec until_timers{.tv_nsec = 200'000'000};

static_assert(Batch::capacity <= PacketSocket::max_burst);
static_assert(RTE_PKTMBUF_HEADROOM >= headroom);
static_assert(frame_room >= limits::max_mtu + sizeof(EthernetHeader) + headroom + tailroom);

// `blank` has only its port set. Copying it is several times faster than clearing a Packet.
inline void load(Packet& packet, const Packet& blank, rte_mbuf* buffer) {
  packet = blank;
  packet.data = rte_pktmbuf_mtod(buffer, uint8_t*);
  packet.size = buffer->data_len;
  packet.buffer = buffer;
  if (buffer->nb_segs != 1) packet.verdict = Drop::malformed;  // Larger than any MTU.
  if ((buffer->ol_flags & RTE_MBUF_F_RX_VLAN) != 0) packet.verdict = Drop::vlan_tagged;
}

rte_mbuf* fitted_buffer(const Packet& packet) {
  auto* buffer = static_cast<rte_mbuf*>(packet.buffer);
  buffer->data_off = static_cast<uint16_t>(packet.data - static_cast<uint8_t*>(buffer->buf_addr));
  buffer->data_len = static_cast<uint16_t>(packet.size);
  buffer->pkt_len = buffer->data_len;
  buffer->ol_flags &= RTE_MBUF_F_EXTERNAL | RTE_MBUF_F_INDIRECT;  // A host asks for no offload.
  return buffer;
}

}  // namespace

Inbox::Inbox(unsigned worker)
    : packets(ring::make<Suspended>(fmt::format("inbox-{}", worker), slots)) {}

Worker::Worker(Shared& shared, const FlowStore& store, const config::Platform& platform,
               uint16_t number, std::unique_ptr<WorkerState> state)
    : shared_(shared),
      store_(store),
      platform_(platform),
      number_(number),
      inbox_(shared.inboxes[number]),
      tap_(*shared.tap),
      to_gateway_(ring::make<Handover>(fmt::format("to-gateway-{}", number), handover_slots)),
      from_gateway_(ring::make<Handover>(fmt::format("from-gateway-{}", number), handover_slots)),
      first_state_(std::move(state)),
      outgoing_(shared.ports.size()),
      for_workers_(platform.workers),
      counters_(max_ports) {
  wakers_.push_back({.fd = inbox_.notifier.fd(), .events = POLLIN});
  while (blanks_.size() < max_ports)
    blanks_.push_back({.in_port = static_cast<PortId>(blanks_.size())});
  for (const OpenPort& port : shared.ports) {
    every_port_wakes_ &= port.is_shared();
    if (port.is_shared()) sockets_.push_back(&port.sockets->at(number));
  }
  for (const PacketSocket* socket : sockets_)
    wakers_.push_back({.fd = socket->fd(), .events = POLLIN});
  if (shared.has_predecessor) {
    store.shard(number).map_ahead();  // Or that would fall in the pause.
    preview_.emplace(store.shard(number));
  }
  thread_ = std::jthread([this, cpus = platform.cpus](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), fmt::format("worker-{}", number_).c_str());
    rte_thread_register();  // For a buffer cache of its own.
    if (!cpus.empty()) pin_to_cpu(cpus[number_]);
    run(stop);
  });
}

void Worker::run(const std::stop_token& stop) {
  const std::stop_callback wake_to_stop(stop, [this] { inbox_.notifier.notify(); });
  rte_rcu_qsbr_thread_register(shared_.readers, number_);
  while (!stop.stop_requested()) {
    if (shared_.is_forwarding) {
      take_up_work();
      work(stop);
      lay_down_work();
    } else {
      inbox_.notifier.wait(1h);
    }
  }
}

// Another process may have had the flows and the replay records, so both are read afresh.
void Worker::take_up_work() {
  is_at_work_ = true;
  if (shared_.backlog_is_stale) std::ranges::for_each(sockets_, &PacketSocket::discard_backlog);
  if (preview_) preview_->catch_up();
  state_ = first_state_ ? std::move(first_state_)
                        : std::make_unique<WorkerState>(store_, platform_, number_,
                                                        preview_ ? &*preview_ : nullptr);
  if (!shared_.ciphers.empty()) state_->cipher = shared_.ciphers[number_].get();
  preview_.reset();
  rte_rcu_qsbr_thread_online(shared_.readers, number_);
}

void Worker::lay_down_work() {
  const Context context = state_->begin_round(*shared_.tables, Clock::now());
  state_->fragments.expire(std::numeric_limits<Seconds>::max());
  resume_fragments(context);
  transmit();
  rte_rcu_qsbr_thread_offline(shared_.readers, number_);
  is_at_work_ = false;
}

void Worker::work(const std::stop_token& stop) {
  const int timeout = every_port_wakes_ ? empty_rounds_before_sleep : empty_rounds_before_nap;
  for (int empty_rounds = 0; shared_.is_forwarding && !stop.stop_requested();) {
    const size_t handled = run_round();
    rte_rcu_qsbr_quiescent(shared_.readers, number_);

    control_has_work_ |= state_->rules.take_news();
    control_has_work_ |= state_->flows.log().take_news();
    if (std::exchange(control_has_work_, false)) shared_.control_notifier.notify();
    empty_rounds = handled > 0 ? 0 : std::min(empty_rounds + 1, timeout);
    if (empty_rounds == timeout && !state_->is_behind()) sleep();
  }
}

size_t Worker::run_round() {
  const WorkerTask* task = task_.load(std::memory_order_acquire);  // Before the tables.
  const Context context =
      state_->begin_round(*shared_.tables.load(std::memory_order_acquire), Clock::now());
  review_rules(context);
  if (task != nullptr) {
    (*task)(context);
    task_.store(nullptr, std::memory_order_release);
  }
  size_t handled =
      queue_gateway_frames(context) + resume_others(context) + resume_fragments(context);
  if (handled > 0) transmit();
  // When an uplink's queue is full, whichever port is served first gets what room there is. So a
  // port that has sent goes last in the next round.
  const size_t ports = shared_.ports.size();
  for (size_t turn = 0, first = first_port_, leader = ports; turn < ports; ++turn) {
    const size_t port = first + turn < ports ? first + turn : first + turn - ports;
    const size_t count = receive(static_cast<PortId>(port), context);
    if (count > 0 && !shared_.ports[port].is_uplink && std::exchange(leader, port) == ports)
      first_port_ = (port + 1) % ports;
    handled += count;
  }
  return handled;
}

size_t Worker::receive(PortId port, const Context& context) {
  const OpenPort& open = shared_.ports[index(port)];
  std::array<rte_mbuf*, Batch::capacity> buffers;
  const size_t count = rte_eth_rx_burst(open.ethdev, number_, buffers.data(), buffers.size());
  if (count == 0) return 0;
  counters_[index(port)].received.add(count);

  const std::span packets(packets_.data(), count);
  const Packet& blank = blanks_[index(port)];
  size_t bytes = 0;
  for (size_t i = 0; i < count; ++i) {
    load(packets[i], blank, buffers[i]);
    bytes += packets[i].size;
  }
  if (tap_.wants_traffic(port))
    for (const Packet& packet : packets) tap_.copy(packet.frame(), port, Event::received);
  if (open.is_uplink)
    from_fabric(Batch(packets), context);
  else
    from_host(Batch(packets), context, port);
  if (context.tables.has_vlans(port))
    count_by_vlan(packets, port);
  else
    counters_[index(port)].received_bytes.add(bytes);
  for (Packet& packet : packets) finish(packet, context.tables);
  resume_fragments(context);
  transmit();
  return count;
}

// Each buffer still has the size that it came with.
void Worker::count_by_vlan(std::span<const Packet> packets, PortId port) {
  for (const Packet& packet : packets) {
    PortCounters& counters = counters_[index(packet.in_port)];
    if (packet.in_port != port) counters.received.add();
    counters.received_bytes.add(static_cast<const rte_mbuf*>(packet.buffer)->data_len);
  }
}

size_t Worker::resume_others(const Context& context) {
  size_t total = 0;
  // As many as all the ports could bring in a round, or the inbox would overflow first.
  for (size_t bursts = shared_.ports.size(); bursts > 0 && rte_ring_empty(inbox_.packets) == 0;
       --bursts) {
    std::array<Suspended, Batch::capacity> handed;
    const std::span packets(packets_.data(), ring::pop_many<Suspended>(inbox_.packets, handed));
    for (size_t nth = 0; Packet& packet : packets) {
      handed[nth++].restore(packet);
      // The other worker's core has these, and each is about to be written.
      __builtin_prefetch(packet.data, 1);
      __builtin_prefetch(packet.data - sizeof(TunnelHeaders), 1);
      __builtin_prefetch(packet.buffer, 1);
    }
    resume(Batch(packets), context);
    for (Packet& packet : packets) finish(packet, context.tables);
    resume_fragments(context);
    total += packets.size();
  }
  return total;
}

size_t Worker::resume_fragments(const Context& context) {
  size_t count = 0;
  for (; auto packet = state_->fragments.take_released(); ++count) {
    if (packet->verdict.passed()) resume(*packet, context);
    finish(*packet, context.tables);
  }
  return count;
}

// The one exit: every packet is queued, kept, handed on, or counted and freed here.
inline void Worker::finish(Packet& packet, const Tables& tables) {
  if (!packet.verdict.passed()) [[unlikely]] {
    if (packet.verdict != waiting) divert(packet, tables);
  } else if (tables.ports.is_vlan(packet.out_port)) [[unlikely]] {
    queue_on_vlan(packet, tables);
  } else {
    queue(packet.out_port, fitted_buffer(packet)).bytes += packet.size;
  }
}

void Worker::queue_on_vlan(Packet& packet, const Tables& tables) {
  PortCounters& counters = counters_[index(packet.out_port)];
  packet.verdict = add_tag(packet, tables);
  if (!packet.verdict.passed()) return divert(packet, tables);
  counters.sent.add();
  counters.sent_bytes.add(packet.size);
  queue(packet.out_port, fitted_buffer(packet));
}

void Worker::divert(const Packet& packet, const Tables& tables) {
  if (packet.verdict == for_worker) {
    HandedBurst& burst = for_workers_[packet.worker];
    if (burst.size == burst.packets.size()) hand_to_worker(packet.worker);
    burst.packets[burst.size++] = Suspended(packet);
    return;
  }
  if (packet.verdict.dropped()) count_drop(packet, packet.verdict.reason());
  const Verdict handed =
      packet.verdict.needs_gateway() ? hand_to_gateway(packet, tables) : packet.verdict;
  if (handed.passed()) return;
  if (!packet.verdict.dropped()) count_drop(packet, handed.reason());
  rte_pktmbuf_free(static_cast<rte_mbuf*>(packet.buffer));
}

void Worker::count_drop(const Packet& packet, Drop reason) {
  const PortId port = packet.counted_on;
  counters_[index(port)].count(reason);
  if (tap_.wants_drop(port, reason)) tap_.copy(packet.frame(), port, Event::dropped, reason);
}

Verdict Worker::hand_to_gateway(const Packet& packet, const Tables& tables) {
  if (!shared_.budgets.admit(packet, tables, Clock::now())) return Drop::rate_limited;
  const Vni vni = packet.verdict == for_keyring ? Vni{} : packet.vpc->config.vni;
  const Handover handover{fitted_buffer(packet), vni, packet.in_port, packet.verdict, packet.mtu};
  if (!ring::push(to_gateway_, handover)) return Drop::queue_full;
  if (!packet.verdict.dropped()) counters_[index(packet.in_port)].to_gateway.add();
  control_has_work_ = true;
  return pass;
}

void Worker::hand_to_worker(unsigned worker) {
  Inbox& inbox = shared_.inboxes[worker];
  HandedBurst& burst = for_workers_[worker];
  const std::span packets(burst.packets.data(), std::exchange(burst.size, 0));
  for (const Suspended& refused :
       packets.subspan(ring::push_many<Suspended>(inbox.packets, packets))) {
    Packet packet;
    refused.restore(packet);
    count_drop(packet, Drop::queue_full);
    rte_pktmbuf_free(static_cast<rte_mbuf*>(packet.buffer));
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);  // Pairs with the one in sleep().
  if (inbox.asleep.load(std::memory_order_relaxed) && inbox.asleep.exchange(false))
    inbox.notifier.notify();
}

size_t Worker::queue_gateway_frames(const Context& context) {
  size_t count = 0;
  for (; count < Batch::capacity; ++count) {
    const auto frame = ring::pop<Handover>(from_gateway_);
    if (!frame) break;
    Packet packet;
    load(packet, blanks_[index(frame->port)], frame->buffer);
    packet.out_port = frame->port;
    if (!context.tables.ports.is_vlan(frame->port) && shared_.ports[index(frame->port)].is_uplink)
      packet.verdict = from_gateway_to_fabric(packet, context);
    finish(packet, context.tables);
  }
  return count;
}

inline Worker::Burst& Worker::queue(PortId port, rte_mbuf* buffer) {
  Burst& burst = outgoing_[index(port)];
  if (burst.size == burst.buffers.size()) transmit(port);
  burst.buffers[burst.size++] = buffer;
  return burst;
}

void Worker::transmit(PortId port) {
  Burst& burst = outgoing_[index(port)];
  PortCounters& counters = counters_[index(port)];
  const std::span buffers(burst.buffers.data(), std::exchange(burst.size, 0));
  if (tap_.wants_traffic(port))
    for (const rte_mbuf* buffer : buffers) tap_.copy(frame_in(buffer), port, Event::sent);
  const uint16_t sent = rte_eth_tx_burst(shared_.ports[index(port)].ethdev, number_, buffers.data(),
                                         static_cast<uint16_t>(buffers.size()));
  counters.sent.add(sent);
  size_t bytes = std::exchange(burst.bytes, 0);
  for (rte_mbuf* unsent : buffers.subspan(sent)) {
    counters.count(Drop::queue_full);
    bytes -= std::min<size_t>(bytes, unsent->data_len);
    if (tap_.wants_drop(port, Drop::queue_full))
      tap_.copy(frame_in(unsent), port, Event::dropped, Drop::queue_full);
    rte_pktmbuf_free(unsent);
  }
  counters.sent_bytes.add(bytes);
}

void Worker::transmit() {
  for (unsigned worker = 0; worker < for_workers_.size(); ++worker)
    if (for_workers_[worker].size > 0) hand_to_worker(worker);
  for (size_t port = 0; port < outgoing_.size(); ++port)
    if (outgoing_[port].size > 0) transmit(static_cast<PortId>(port));
}

void Worker::sleep() {
  if (!std::ranges::all_of(sockets_, &PacketSocket::may_sleep)) return;
  rte_rcu_qsbr_thread_offline(shared_.readers, number_);
  inbox_.asleep = true;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const timespec* longest = state_->has_timers() ? &until_timers : nullptr;
  if (rte_ring_empty(inbox_.packets) != 0)
    ppoll(wakers_.data(), wakers_.size(), every_port_wakes_ ? longest : &nap, nullptr);
  inbox_.asleep = false;
  if (wakers_.front().revents != 0) inbox_.notifier.clear();
  for (const pollfd& waker : wakers_) {
    if ((waker.revents & POLLERR) == 0) continue;
    // A link that goes down leaves an error on its socket, which wakes us until it is read.
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(waker.fd, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  rte_rcu_qsbr_thread_online(shared_.readers, number_);
}

std::optional<Handover> Worker::take_for_gateway() { return ring::pop<Handover>(to_gateway_); }

bool Worker::send_for_gateway(const Handover& packet) {
  if (!ring::push(from_gateway_, packet)) return false;
  inbox_.notifier.notify();
  return true;
}

void Worker::perform(const WorkerTask& task) {
  task_.store(&task, std::memory_order_release);
  inbox_.notifier.notify();
  while (task_.load(std::memory_order_acquire) != nullptr) std::this_thread::sleep_for(50us);
}

}  // namespace nimbus::dataplane
