#include "dataplane/ports/worker.h"

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_rcu_qsbr.h>
#include <rte_ring.h>
#include <sys/socket.h>

#include "dataplane/ports/ethdev.h"
#include "dataplane/stages/pipeline.h"

namespace nimbus::dataplane {
namespace {

constexpr unsigned handover_slots = 256;
constexpr int empty_rounds_before_sleep = 256;
constexpr timespec nap{.tv_nsec = 100'000};  // For drivers that cannot wake us.

static_assert(RTE_PKTMBUF_HEADROOM >= headroom);

rte_ring* make_ring(const std::string& name) {
  rte_ring* ring = rte_ring_create_elem(name.c_str(), sizeof(Handover), handover_slots,
                                        SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
  if (ring == nullptr) fail("cannot make the ring {}: {}", name, rte_strerror(rte_errno));
  return ring;
}

bool push(rte_ring* ring, Handover packet) {
  return rte_ring_sp_enqueue_elem(ring, &packet, sizeof packet) == 0;
}

std::optional<Handover> pop(rte_ring* ring) {
  Handover packet;
  if (rte_ring_sc_dequeue_elem(ring, &packet, sizeof packet) != 0) return std::nullopt;
  return packet;
}

Packet view_of(rte_mbuf* buffer, PortId port) {
  Packet packet{
      .data = rte_pktmbuf_mtod(buffer, uint8_t*), .size = buffer->data_len, .in_port = port};
  if (buffer->nb_segs != 1) packet.verdict = Drop::malformed;  // Larger than any MTU.
  if ((buffer->ol_flags & RTE_MBUF_F_RX_VLAN) != 0) packet.verdict = Drop::vlan_tagged;
  return packet;
}

void fit(rte_mbuf* buffer, const Packet& packet) {
  buffer->data_off = static_cast<uint16_t>(packet.data - static_cast<uint8_t*>(buffer->buf_addr));
  buffer->data_len = static_cast<uint16_t>(packet.size);
  buffer->pkt_len = buffer->data_len;
  buffer->ol_flags &= RTE_MBUF_F_EXTERNAL | RTE_MBUF_F_INDIRECT;  // A host asks for no offload.
}

}  // namespace

Worker::Worker(Shared& shared, uint16_t number, std::optional<unsigned> cpu)
    : shared_(shared),
      number_(number),
      to_gateway_(make_ring(fmt::format("to-gateway-{}", number))),
      from_gateway_(make_ring(fmt::format("from-gateway-{}", number))),
      outgoing_(shared.ports.size()),
      counters_(shared.ports.size()) {
  wakers_.push_back({.fd = bell_.fd(), .events = POLLIN});
  for (const OpenPort& port : shared.ports) {
    if (port.sockets.empty())
      every_port_wakes_ = false;
    else
      wakers_.push_back({.fd = port.sockets.at(number), .events = POLLIN});
  }
  thread_ = std::jthread([this, cpu](const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), fmt::format("worker-{}", number_).c_str());
    rte_thread_register();  // For a buffer cache of its own.
    if (cpu) pin_to_cpu(*cpu);
    run(stop);
  });
}

void Worker::run(const std::stop_token& stop) {
  const std::stop_callback wake_to_stop(stop, [this] { bell_.ring(); });
  rte_rcu_qsbr_thread_register(shared_.readers, number_);
  rte_rcu_qsbr_thread_online(shared_.readers, number_);
  for (int empty_rounds = 0; !stop.stop_requested();) {
    const Tables& tables = *shared_.tables.load(std::memory_order_acquire);
    size_t handled = queue_gateway_frames();
    for (size_t port = 0; port < shared_.ports.size(); ++port)
      handled += receive(static_cast<PortId>(port), tables);
    rte_rcu_qsbr_quiescent(shared_.readers, number_);

    if (std::exchange(gateway_has_work_, false)) shared_.gateway_bell.ring();
    empty_rounds = handled > 0 ? 0 : std::min(empty_rounds + 1, empty_rounds_before_sleep);
    if (empty_rounds == empty_rounds_before_sleep) sleep();
  }
  rte_rcu_qsbr_thread_offline(shared_.readers, number_);
}

size_t Worker::receive(PortId port, const Tables& tables) {
  const OpenPort& open = shared_.ports[index(port)];
  std::array<rte_mbuf*, Batch::capacity> buffers;
  const size_t count = rte_eth_rx_burst(open.ethdev, number_, buffers.data(), buffers.size());
  if (count == 0) return 0;
  counters_[index(port)].received.add(count);

  for (size_t i = 0; i < count; ++i) packets_[i] = view_of(buffers[i], port);
  const Batch batch({packets_.data(), count});
  if (open.is_uplink)
    from_fabric(batch, tables);
  else
    from_host(batch, tables, port);
  for (size_t i = 0; i < count; ++i) finish(packets_[i], buffers[i], tables);
  transmit();
  return count;
}

// The one exit: every packet is queued, handed on, or counted and freed here.
void Worker::finish(const Packet& packet, rte_mbuf* buffer, const Tables& tables) {
  if (packet.verdict.passed()) [[likely]] {
    fit(buffer, packet);
    Burst& burst = outgoing_[index(packet.out_port)];
    burst.buffers[burst.size++] = buffer;
    return;
  }
  PortCounters& counters = counters_[index(packet.in_port)];
  const std::optional<Drop> refusal = packet.verdict.needs_gateway()
                                          ? hand_to_gateway(packet, buffer, tables)
                                          : packet.verdict.reason();
  if (packet.verdict.dropped())
    counters.count(packet.verdict.reason());
  else if (refusal)
    counters.count(*refusal);
  else
    counters.to_gateway.add();
  if (refusal) rte_pktmbuf_free(buffer);
}

std::optional<Drop> Worker::hand_to_gateway(const Packet& packet, rte_mbuf* buffer,
                                            const Tables& tables) {
  if (!shared_.budgets.admit(packet, tables, Clock::now())) return Drop::rate_limited;
  fit(buffer, packet);
  if (!push(to_gateway_, {buffer, packet.vpc->config.vni, packet.in_port, packet.verdict}))
    return Drop::queue_full;
  gateway_has_work_ = true;
  return std::nullopt;
}

size_t Worker::queue_gateway_frames() {
  size_t count = 0;
  for (; count < Batch::capacity; ++count) {
    const auto frame = pop(from_gateway_);
    if (!frame) break;
    Burst& burst = outgoing_[index(frame->port)];
    burst.buffers[burst.size++] = frame->buffer;
  }
  if (count > 0) transmit();
  return count;
}

void Worker::transmit() {
  for (size_t port = 0; port < outgoing_.size(); ++port) {
    Burst& burst = outgoing_[port];
    if (burst.size == 0) continue;
    const uint16_t sent =
        rte_eth_tx_burst(shared_.ports[port].ethdev, number_, burst.buffers.data(), burst.size);
    counters_[port].sent.add(sent);
    if (const auto unsent = static_cast<unsigned>(burst.size - sent); unsent > 0) {
      counters_[port].count(Drop::queue_full, unsent);
      rte_pktmbuf_free_bulk(&burst.buffers[sent], unsent);
    }
    burst.size = 0;
  }
}

void Worker::sleep() {
  rte_rcu_qsbr_thread_offline(shared_.readers, number_);
  ppoll(wakers_.data(), wakers_.size(), every_port_wakes_ ? nullptr : &nap, nullptr);
  if (wakers_.front().revents != 0) bell_.clear();
  for (const pollfd& waker : wakers_) {
    if ((waker.revents & POLLERR) == 0) continue;
    // A link that goes down leaves an error on its socket, which wakes us until it is read.
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(waker.fd, SOL_SOCKET, SO_ERROR, &error, &size);
  }
  rte_rcu_qsbr_thread_online(shared_.readers, number_);
}

std::optional<Handover> Worker::take_for_gateway() { return pop(to_gateway_); }

bool Worker::send_for_gateway(const Handover& packet) {
  if (!push(from_gateway_, packet)) return false;
  bell_.ring();
  return true;
}

}  // namespace nimbus::dataplane
