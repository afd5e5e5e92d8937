// The secrets that workers make their traffic keys from. The control thread builds it.
#pragma once

#include <atomic>
#include <map>
#include <unordered_map>

#include "dataplane/esp/crypto.h"
#include "dataplane/esp/gcm.h"

namespace nimbus::dataplane {

// A derived key's SPI is a set bit, then its lane, then its epoch. Static keys have the rest.
struct Spi {
  static constexpr unsigned most_lanes = 64;
  static constexpr uint32_t epochs = 1U << 25;

  uint32_t value = 0;

  static Spi of(uint32_t epoch, unsigned lane) { return {1U << 31 | lane * epochs | epoch}; }
  bool is_derived() const { return value >> 31 != 0; }
  unsigned lane() const { return is_derived() ? value / epochs % most_lanes : 0; }
  uint32_t epoch() const { return value % epochs; }
};

// Epochs wrap, but one key pair uses less than half of them.
inline bool is_before(uint32_t epoch, uint32_t other) {
  return (epoch - other) % Spi::epochs >= Spi::epochs / 2;
}

// One direction between two VTEPs, in one VPC, under one key pair of each.
struct Channel {
  Vni vni{};
  std::optional<config::StaticKey> fixed;
  Secret shared{};
  Bytes context;
  uint64_t id = 0;  // A digest of all that.

  config::TrafficKey key_for(Spi spi) const {
    return fixed ? fixed->key : derive(shared, Writer().bytes(context).u32(spi.value));
  }
};

// A channel in one epoch. Its counters are here, and not with a worker, so none can start again.
struct Outbound {
  Channel channel;
  uint32_t epoch = 0;
  uint64_t first_iv = 0;  // Random, so that not even a disk that is put back repeats a nonce.
  std::atomic<uint64_t> last_allowed;
  std::array<std::atomic<uint64_t>, Spi::most_lanes> last_used;
  std::array<std::optional<Gcm>, Spi::most_lanes> ciphers;  // Each is made and used by one worker.

  Spi spi(unsigned lane) const {
    return channel.fixed ? Spi{channel.fixed->spi} : Spi::of(epoch, lane);
  }

  // A static key has one lane, which all the workers share.
  size_t cipher_for(unsigned lane, unsigned worker) const { return channel.fixed ? worker : lane; }

  void prefetch(unsigned lane, unsigned worker) const {
    __builtin_prefetch(&last_allowed);
    __builtin_prefetch(&last_used[lane]);
    if (const std::optional<Gcm>& own = ciphers[cipher_for(lane, worker)]) own->prefetch();
  }

  Gcm& cipher(unsigned lane, unsigned worker) {
    std::optional<Gcm>& own = ciphers[cipher_for(lane, worker)];
    return own ? *own : own.emplace(channel.key_for(spi(lane)));
  }

  uint64_t take_number(unsigned lane) {
    constexpr auto relaxed = std::memory_order_relaxed;
    if (channel.fixed) return last_used[lane].fetch_add(1, relaxed) + 1;
    const uint64_t next = last_used[lane].load(relaxed) + 1;
    last_used[lane].store(next, relaxed);
    return next;
  }
};

struct KeyTable {
  uint64_t serial = 0;
  std::unordered_map<uint64_t, std::shared_ptr<Outbound>> outbound;  // By `name_of`.
  std::map<Ip4, std::vector<Channel>> inbound;                       // By the sender.

  static uint64_t name_of(Vni vni, Ip4 vtep) { return uint64_t{number(vni)} << 32 | vtep.number(); }

  Outbound* to(Vni vni, Ip4 vtep) const {
    const auto found = outbound.find(name_of(vni, vtep));
    return found == outbound.end() ? nullptr : found->second.get();
  }

  std::span<const Channel> from(Ip4 vtep) const {
    const auto found = inbound.find(vtep);
    return found == inbound.end() ? std::span<const Channel>() : found->second;
  }
};

}  // namespace nimbus::dataplane
