// The secrets that workers make their traffic keys from. The control thread builds it.
#pragma once

#include <atomic>
#include <map>

#include "dataplane/esp/crypto.h"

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

  Spi spi(unsigned lane) const {
    return channel.fixed ? Spi{channel.fixed->spi} : Spi::of(epoch, lane);
  }
};

struct KeyTable {
  uint64_t serial = 0;
  std::map<std::pair<Vni, Ip4>, std::shared_ptr<Outbound>> outbound;
  std::map<Ip4, std::vector<Channel>> inbound;  // By the sender.

  Outbound* to(Vni vni, Ip4 vtep) const {
    const auto found = outbound.find({vni, vtep});
    return found == outbound.end() ? nullptr : found->second.get();
  }

  std::span<const Channel> from(Ip4 vtep) const {
    const auto found = inbound.find(vtep);
    return found == inbound.end() ? std::span<const Channel>() : found->second;
  }
};

}  // namespace nimbus::dataplane
