// The secrets that workers make their traffic keys from. The control thread builds it.
#pragma once

#include <atomic>
#include <map>
#include <unordered_map>

#include "dataplane/esp/crypto.h"
#include "dataplane/esp/gcm.h"
#include "dataplane/esp/replay_store.h"

namespace nimbus::dataplane {

// One direction between two VTEPs, in one VPC, under one key pair of each.
struct Channel {
  Vni vni{};
  std::optional<config::StaticKey> fixed;
  Secret shared{};
  Bytes context;
  uint64_t id = 0;                   // A digest of all that.
  ReplayRecord* received = nullptr;  // If it is inbound.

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
  std::array<std::atomic<uint64_t>, Spi::max_lanes> last_used;
  std::array<std::optional<Gcm>, Spi::max_lanes> ciphers;  // Each is made and used by one worker.

  Spi spi(unsigned lane) const {
    return channel.fixed ? Spi{channel.fixed->spi} : Spi::of(epoch, lane);
  }

  // A static key has one lane, which all the workers share.
  size_t cipher_for(unsigned lane, unsigned worker) const { return channel.fixed ? worker : lane; }

  void prefetch(unsigned lane, unsigned worker) const {
    __builtin_prefetch(&last_allowed);
    __builtin_prefetch(&last_used[lane]);
    __builtin_prefetch(&ciphers[cipher_for(lane, worker)]);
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
  std::shared_ptr<const ReplayStore> replay_store;                   // Owns their records.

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
