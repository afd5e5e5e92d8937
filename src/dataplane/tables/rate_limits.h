// Bandwidth limits. All workers share each one, since a link's flows are spread over them all.
#pragma once

#include <atomic>
#include <deque>
#include <unordered_map>

#include "base/time.h"
#include "config/network.h"

namespace nimbus::dataplane {

using Picoseconds = uint64_t;

// A token bucket in one word, which holds the time at which it will be full again.
class alignas(64) Bucket {
 public:
  bool take(Picoseconds cost, Picoseconds depth, Instant instant) {
    // These wrap round every 213 days, so only their difference means anything.
    const Picoseconds now = static_cast<uint64_t>(instant.time_since_epoch() / 1ns) * 1000;
    for (Picoseconds seen = full_at_.load(std::memory_order_relaxed);;) {
      const Picoseconds owed = seen - now < longest_debt ? seen - now : 0;
      if (owed > depth) return false;
      if (full_at_.compare_exchange_weak(seen, now + owed + cost, std::memory_order_relaxed))
        return true;
    }
  }

 private:
  static constexpr Picoseconds longest_debt = 10'000'000'000'000;

  std::atomic<Picoseconds> full_at_ = 0;
};

class RateLimit {
 public:
  // Zero is no limit.
  explicit RateLimit(unsigned mbps);

  unsigned mbps() const { return mbps_; }
  bool admits(size_t bytes, Instant now) {
    return bucket_.take(bytes * per_kibibyte_ >> 10, depth_, now);
  }

 private:
  unsigned mbps_;
  Picoseconds per_kibibyte_;
  Picoseconds depth_;
  Bucket bucket_;
};

// Divides a link among tenants, max-min fairly: one that wants less than an equal share gets all
// that it wants, and the others split the rest.
class FairShares {
 public:
  using Tenants = std::map<Ip4, std::string>;  // By VTEP.

  FairShares(unsigned mbps, const Tenants& tenants);

  bool admits(Ip4 vtep, size_t bytes, Instant now);

 private:
  struct Share {
    Bucket bucket;
    std::atomic<uint64_t> offered = 0;  // Bytes, in this period.
    double demand = 0;                  // Bytes a second, lately.
  };

  void rebalance(Duration period);

  double capacity_;  // Bytes a second.
  std::deque<Share> shares_;
  std::unordered_map<uint32_t, Share*> by_vtep_;  // Those not listed have the first share.
  std::atomic<Picoseconds> per_kibibyte_;
  std::atomic<Instant> period_start_;
};

// Those of one interface.
struct RateLimits {
  struct Source {
    config::Bandwidth all;
    config::Bandwidth internet;
    unsigned capacity_mbps = 0;
    FairShares::Tenants tenants;

    static Source of(const config::Vpc& vpc, const config::Interface& interface);
    bool operator==(const Source&) const = default;
  };

  explicit RateLimits(Source from);

  Source source;
  std::array<RateLimit, 2> all;  // By direction.
  std::array<RateLimit, 2> internet;
  std::optional<FairShares> shares;
};

}  // namespace nimbus::dataplane
