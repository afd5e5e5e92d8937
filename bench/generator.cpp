#include "generator.h"

#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <rte_memcpy.h>

#include "dataplane/ports/ethdev.h"

namespace nimbus::bench {
namespace {

constexpr size_t buffers = 16'383;
constexpr uint16_t burst = 32;
constexpr uint64_t bursts_between_samples = 512;

// The frames side by side, so that reading them costs the generator little.
class Script {
 public:
  explicit Script(const std::vector<Bytes>& frames)
      : size_(static_cast<uint16_t>(frames.front().size())) {
    lines_.resize(frames.size() * stride());
    for (size_t nth = 0; nth < frames.size(); ++nth)
      std::memcpy(&lines_[nth * stride()], frames[nth].data(), size_);
  }

  void write_next(rte_mbuf* buffer) {
    rte_memcpy(rte_pktmbuf_mtod(buffer, void*), &lines_[next_], size_);
    buffer->pkt_len = buffer->data_len = size_;
    next_ += stride();
    if (next_ == lines_.size()) next_ = 0;
  }

 private:
  struct alignas(64) Line {
    std::array<uint8_t, 64> bytes;
  };

  size_t stride() const { return (size_ + sizeof(Line) - 1) / sizeof(Line); }

  uint16_t size_;
  std::vector<Line> lines_;
  size_t next_ = 0;
};

}  // namespace

Generator::Generator() {
  dataplane::start_dpdk(false, buffers, {});
  pool_ = dataplane::make_buffer_pool(buffers, RTE_MBUF_DEFAULT_DATAROOM);
}

uint16_t Generator::connect(const std::string& socket) {
  return dataplane::open_ethdev(
      fmt::format("net_virtio_user{},path={},queue_size={},mac=02:00:00:00:00:fe", ports_++, socket,
                  dataplane::ring_descriptors),
      1, pool_);
}

Generator::Arrivals Generator::run(uint16_t from, uint16_t to, const std::vector<Bytes>& frames,
                                   Duration duration) {
  Script script(frames);
  std::array<rte_mbuf*, burst> outgoing{};
  std::array<rte_mbuf*, burst> incoming{};
  uint16_t sent = burst;
  uint64_t arrived = 0;
  uint64_t bursts = 0;
  Arrivals arrivals;
  const Instant start = Clock::now();
  for (uint64_t round = 0; round % 256 != 0 || Clock::now() < start + duration; ++round) {
    if (sent == burst && rte_pktmbuf_alloc_bulk(pool_, outgoing.data(), burst) == 0) {
      for (rte_mbuf* buffer : outgoing) script.write_next(buffer);
      sent = 0;
    }
    sent += rte_eth_tx_burst(from, 0, outgoing.data() + sent, static_cast<uint16_t>(burst - sent));

    const uint16_t count = rte_eth_rx_burst(to, 0, incoming.data(), burst);
    if (count > 0 && bursts++ % bursts_between_samples == 0) {
      const auto* data = rte_pktmbuf_mtod(incoming[0], const uint8_t*);
      arrivals.sample.emplace_back(data, data + incoming[0]->data_len);
    }
    arrived += count;
    rte_pktmbuf_free_bulk(incoming.data(), count);
  }
  arrivals.per_second = static_cast<double>(arrived) / seconds(Clock::now() - start);
  rte_pktmbuf_free_bulk(outgoing.data() + sent, burst - sent);
  return arrivals;
}

}  // namespace nimbus::bench
