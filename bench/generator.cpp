#include "generator.h"

#include <rte_cycles.h>
#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_memcpy.h>

#include <algorithm>

#include "dataplane/ports/ethdev.h"
#include "workload.h"

namespace nimbus::bench {
namespace {

constexpr size_t buffers = 16'383;
constexpr uint16_t burst = 32;
constexpr uint64_t bursts_between_samples = 512;
// Fewer than a port's ring holds, so that none is lost.
constexpr size_t max_in_flight = 256;
constexpr Duration longest_silence = 10s;

// Reading the clock would cost as much as a packet.
class Stopwatch {
 public:
  bool is_within(Duration duration) {
    return ++turns_ % 256 != 0 || Clock::now() < start_ + duration;
  }
  double rate_of(uint64_t count) const {
    return static_cast<double>(count) / seconds(Clock::now() - start_);
  }

 private:
  Instant start_ = Clock::now();
  uint64_t turns_ = 0;
};

// Gives each frame of one burst to `take`. Returns how many there were.
template <bool reads_them = false, class Take>
size_t receive(uint16_t port, Take take) {
  std::array<rte_mbuf*, burst> incoming;
  const uint16_t count = rte_eth_rx_burst(port, 0, incoming.data(), burst);
  for (const rte_mbuf* buffer : std::span(incoming.data(), reads_them ? count : 0))
    for (const ptrdiff_t line : {0, 1})
      __builtin_prefetch(rte_pktmbuf_mtod_offset(buffer, void*, line* RTE_CACHE_LINE_SIZE));
  for (const rte_mbuf* buffer : std::span(incoming.data(), count))
    take(ByteView(rte_pktmbuf_mtod(buffer, const uint8_t*), buffer->data_len));
  rte_pktmbuf_free_bulk(incoming.data(), count);
  return count;
}

// What an earlier turn left on its way.
void discard_arrivals(uint16_t port) {
  for (Instant heard = Clock::now(); Clock::now() < heard + 20ms;)
    if (receive(port, [](ByteView) {}) > 0) heard = Clock::now();
}

// A time and its complement leave a UDP checksum as it was.
struct Stamp {
  uint64_t cycles;
  uint64_t complement = ~cycles;
};

}  // namespace

Script::Script(const std::vector<Bytes>& frames)
    : stride_((std::ranges::max_element(frames, {}, &Bytes::size)->size() + sizeof(Line) - 1) /
              sizeof(Line)),
      lines_(frames.size() * stride_) {
  for (const Bytes& frame : frames) {
    std::memcpy(&lines_[sizes_.size() * stride_], frame.data(), frame.size());
    sizes_.push_back(static_cast<uint16_t>(frame.size()));
  }
}

// Frames that wait for room in a port.
class Generator::Queue {
 public:
  Queue(rte_mempool* pool, uint16_t port) : pool_(pool), port_(port) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue() { rte_pktmbuf_free_bulk(waiting_.data(), count_); }

  bool is_empty() const { return count_ == 0; }
  bool is_full() const { return count_ == max_in_flight; }

  // Returns where the frame ends.
  uint8_t* add(ByteView frame) {
    rte_mbuf* buffer = waiting_.at(count_) = rte_pktmbuf_alloc(pool_);
    if (buffer == nullptr) fail("the generator has run out of buffers");
    ++count_;
    return fill(buffer, frame);
  }

  // The contender's core last had these buffers, so they are all fetched before any is written.
  template <class NextFrame>
  void add_many(size_t count, NextFrame next_frame) {
    if (count == 0) return;
    if (count_ + count > waiting_.size() ||
        rte_pktmbuf_alloc_bulk(pool_, &waiting_[count_], static_cast<unsigned>(count)) != 0)
      fail("the generator has run out of buffers");
    const std::span added(&waiting_[count_], count);
    count_ += static_cast<uint16_t>(count);
    for (rte_mbuf* buffer : added)
      for (const ptrdiff_t line : {-1, 0, 1})
        __builtin_prefetch(rte_pktmbuf_mtod_offset(buffer, void*, line* RTE_CACHE_LINE_SIZE), 1);
    for (rte_mbuf* buffer : added) fill(buffer, next_frame());
  }

  void add_burst(const Script& script, size_t count = burst) {
    add_many(count, [&] { return script.next(); });
  }

  // It is fetched now, and copied with the others when they are sent.
  void plan(const Script& script, size_t nth) {
    script.prefetch(nth);
    planned_.push_back(nth);
  }

  void send_planned(const Script& script) {
    add_many(planned_.size(), [&, next = planned_.begin()]() mutable { return script[*next++]; });
    planned_.clear();
    send();
  }

  void send() {
    if (count_ == 0) return;
    const uint16_t sent = rte_eth_tx_burst(port_, 0, waiting_.data(), count_);
    std::copy(waiting_.begin() + sent, waiting_.begin() + count_, waiting_.begin());
    count_ -= sent;
  }

 private:
  static uint8_t* fill(rte_mbuf* buffer, ByteView frame) {
    rte_memcpy(rte_pktmbuf_mtod(buffer, void*), frame.data(), frame.size());
    buffer->pkt_len = buffer->data_len = static_cast<uint16_t>(frame.size());
    return rte_pktmbuf_mtod_offset(buffer, uint8_t*, frame.size());
  }

  rte_mempool* pool_;
  uint16_t port_;
  std::array<rte_mbuf*, max_in_flight> waiting_{};
  uint16_t count_ = 0;
  std::vector<size_t> planned_;
};

Generator::Generator() {
  // An argument keeps its measurement of the clock at full length, for `latency`.
  dataplane::start_dpdk(false, buffers, {"--no-hpet"});
  pool_ = dataplane::make_buffer_pool(buffers, RTE_MBUF_DEFAULT_DATAROOM);
}

uint16_t Generator::connect(const std::string& socket) {
  return dataplane::open_ethdev(
      fmt::format("net_virtio_user{},path={},queue_size={},mac=02:00:00:00:00:fe", ports_++, socket,
                  dataplane::ring_descriptors),
      1, pool_);
}

Generator::Arrivals Generator::flood(Way way, const Script& script, Duration duration) {
  Queue queue(pool_, way.from);
  Arrivals arrivals;
  uint64_t arrived = 0;
  uint64_t offered = 0;
  uint64_t held_up = 0;
  Stopwatch stopwatch;
  while (stopwatch.is_within(duration)) {
    const bool offers = queue.is_empty();
    if (offers) queue.add_burst(script);
    queue.send();
    offered += offers ? 1 : 0;
    held_up += offers && !queue.is_empty() ? 1 : 0;
    receive(way.to, [&](ByteView frame) {
      if (arrived++ % (burst * bursts_between_samples + 1) == 0)
        arrivals.sample.emplace_back(frame.begin(), frame.end());
    });
  }
  arrivals.per_second = stopwatch.rate_of(arrived);
  arrivals.is_generator_bound = held_up < offered / 10;
  return arrivals;
}

Generator::Arrivals Generator::flood_once(Way way, const Script& script) {
  discard_arrivals(way.to);
  Queue queue(pool_, way.from);
  Arrivals arrivals;
  script.rewind();
  Stopwatch stopwatch;
  for (size_t sent = 0, arrived = 0; arrived < script.size();) {
    if (!stopwatch.is_within(longest_silence)) fail("only {} of {} packets arrived", arrived, sent);
    if (queue.is_empty() && sent + burst <= arrived + max_in_flight) {
      const size_t count = std::min<size_t>(burst, script.size() - sent);
      queue.add_burst(script, count);
      sent += count;
    }
    queue.send();
    receive(way.to, [&](ByteView frame) {
      if (arrived++ % (burst * bursts_between_samples + 1) == 0)
        arrivals.sample.emplace_back(frame.begin(), frame.end());
    });
  }
  arrivals.per_second = stopwatch.rate_of(script.size());
  return arrivals;
}

std::vector<Bytes> Generator::exchange(Way way, const Script& script) {
  discard_arrivals(way.to);
  Queue queue(pool_, way.from);
  std::vector<Bytes> arrived;
  Instant heard = Clock::now();
  for (size_t sent = 0; arrived.size() < script.size();) {
    while (sent < std::min(script.size(), arrived.size() + max_in_flight) && !queue.is_full())
      queue.add(script[sent++]);
    queue.send();
    if (receive(way.to, [&](ByteView frame) { arrived.emplace_back(frame.begin(), frame.end()); }) >
        0)
      heard = Clock::now();
    if (Clock::now() > heard + longest_silence)
      fail("only {} of {} packets arrived", arrived.size(), sent);
  }
  return arrived;
}

std::vector<double> Generator::time_frames(Way way, const Script& script, double per_second,
                                           Duration duration) {
  discard_arrivals(way.to);
  const auto cycles_per_second = static_cast<double>(rte_get_tsc_hz());
  const auto total = static_cast<size_t>(per_second * seconds(duration));
  std::vector<double> delays(total);
  Queue queue(pool_, way.from);
  size_t arrived = 0;
  const uint64_t start = rte_rdtsc();
  // Each is timed from when it was due, so a contender that stalls the generator gains nothing.
  const auto due = [&](size_t nth) {
    return start + static_cast<uint64_t>(static_cast<double>(nth) * cycles_per_second / per_second);
  };
  Stopwatch stopwatch;
  for (size_t sent = 0; arrived < total;) {
    if (!stopwatch.is_within(duration + longest_silence))
      fail("only {} of {} packets arrived", arrived, total);
    for (; sent < std::min(total, arrived + max_in_flight) && due(sent) <= rte_rdtsc(); ++sent) {
      const Stamp stamp{due(sent)};
      std::memcpy(queue.add(script[sent % script.size()]) - sizeof stamp, &stamp, sizeof stamp);
    }
    queue.send();
    receive(way.to, [&](ByteView frame) {
      Stamp stamp{};
      std::memcpy(&stamp, frame.last(sizeof stamp).data(), sizeof stamp);
      // A contender that was kept from its CPU may still hold frames of the flood before.
      if (stamp.cycles < start || stamp.complement != ~stamp.cycles) return;
      delays.at(arrived++) =
          static_cast<double>(rte_rdtsc() - stamp.cycles) * 1e6 / cycles_per_second;
    });
  }
  return delays;
}

Generator::Arrivals Generator::converse(Way outbound, const Script& connections,
                                        Duration duration) {
  constexpr size_t steps = Workload::connection_steps.size();
  discard_arrivals(outbound.to);
  Queue from_host(pool_, outbound.from);
  Queue from_fabric(pool_, outbound.to);
  Arrivals arrivals;
  uint64_t opened = 0;
  uint64_t closed = 0;
  const auto answer = [&](ByteView frame) {
    const bool is_tunnelled = Reader(frame).read<TunnelHeaders>().ip.protocol == Protocol::udp;
    Reader in(frame);
    in.take(sizeof(EthernetHeader) + (is_tunnelled ? sizeof(TunnelHeaders) : 0));
    const size_t step = in.read<Ip4Header>().id.value() + 1U;
    const size_t connection = in.read<TcpHeader>().sequence.value() >> 8;
    if (!in.ok() || step > steps || connection >= connections.size() / steps)
      fail("a packet was changed");
    if (step == steps) return void(++closed);
    (Workload::connection_steps.at(step) == Direction::host_to_fabric ? from_host : from_fabric)
        .plan(connections, connection * steps + step);
  };

  Stopwatch stopwatch;
  uint64_t tunnelled = 0;
  // Those that are open at the end are closed too, so that their ports can be used again.
  for (bool is_on = true; is_on || closed < opened;
       is_on = is_on && stopwatch.is_within(duration)) {
    if (!is_on && !stopwatch.is_within(duration + longest_silence))
      fail("{} connections hang", opened - closed);
    while (is_on && opened < closed + max_in_flight)
      from_host.plan(connections, opened++ * steps % connections.size());
    from_host.send_planned(connections);
    receive<true>(outbound.to, [&](ByteView frame) {
      if (tunnelled++ % (burst * bursts_between_samples + 1) == 0)
        arrivals.sample.emplace_back(frame.begin(), frame.end());
      answer(frame);
    });
    from_fabric.send_planned(connections);
    receive<true>(outbound.from, answer);
  }
  arrivals.per_second = stopwatch.rate_of(closed);
  return arrivals;
}

}  // namespace nimbus::bench
