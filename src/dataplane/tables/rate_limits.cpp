#include "dataplane/tables/rate_limits.h"

namespace nimbus::dataplane {
namespace {

// TCP sends in bursts, and falls well short of a limit that has no room for them.
constexpr Picoseconds limit_depth = 50'000'000'000;
constexpr uint64_t least_burst_kibibytes = 128;

// What exceeds this would queue in the link, where nothing is fair.
constexpr Picoseconds share_depth = 10'000'000'000;
constexpr Duration share_period = 10ms;
constexpr Duration demand_memory = 50ms;

double bytes_per_second(unsigned mbps) { return mbps * 1e6 / 8; }

Picoseconds time_for_a_kibibyte(double rate) { return static_cast<Picoseconds>(1024e12 / rate); }

}  // namespace

RateLimit::RateLimit(unsigned mbps)
    : mbps_(mbps),
      per_kibibyte_(mbps == 0 ? 0 : time_for_a_kibibyte(bytes_per_second(mbps))),
      depth_(std::max(limit_depth, least_burst_kibibytes * per_kibibyte_)) {}

FairShares::FairShares(unsigned mbps, const Tenants& tenants)
    : capacity_(bytes_per_second(mbps)), shares_(1), per_kibibyte_(time_for_a_kibibyte(capacity_)) {
  std::map<std::string_view, Share*> by_name;
  for (const auto& [vtep, tenant] : tenants) {
    Share*& share = by_name[tenant];
    if (share == nullptr) share = &shares_.emplace_back();
    by_vtep_[vtep.number()] = share;
  }
}

bool FairShares::admits(Ip4 vtep, size_t bytes, Instant now) {
  // One worker wins the period. Until it has done, the start is in the future.
  if (Instant start = period_start_.load(std::memory_order_relaxed);
      now - start >= share_period && period_start_.compare_exchange_strong(start, Instant::max())) {
    rebalance(now - start);
    period_start_ = now;
  }
  const auto found = by_vtep_.find(vtep.number());
  Share& share = found != by_vtep_.end() ? *found->second : shares_.front();
  share.offered.fetch_add(bytes, std::memory_order_relaxed);
  return share.bucket.take(bytes * per_kibibyte_.load(std::memory_order_relaxed) >> 10, share_depth,
                           now);
}

// Finds the rate at which the demands, each cut down to that, add up to the capacity.
void FairShares::rebalance(Duration period) {
  const double weight = std::min(seconds(period) / seconds(demand_memory), 1.0);
  double largest = 0;
  for (Share& share : shares_) {
    const double latest = static_cast<double>(share.offered.exchange(0)) / seconds(period);
    share.demand += (latest - share.demand) * weight;
    largest = std::max(largest, share.demand);
  }
  double level = 0;
  for (size_t before = SIZE_MAX;;) {
    double left = capacity_;
    size_t unmet = 0;
    for (const Share& share : shares_) {
      if (share.demand > level)
        ++unmet;
      else
        left -= share.demand;
    }
    if (unmet == 0) level = largest + left;  // There is enough, so anyone may take the rest.
    if (unmet == 0 || std::exchange(before, unmet) == unmet) break;
    level = left / static_cast<double>(unmet);
  }
  per_kibibyte_.store(time_for_a_kibibyte(level), std::memory_order_relaxed);
}

RateLimits::Source RateLimits::Source::of(const config::Vpc& vpc,
                                          const config::Interface& interface) {
  Source source{interface.bandwidth, interface.internet_bandwidth, interface.capacity_mbps};
  if (interface.capacity_mbps == 0) return source;
  for (const config::Member& member : vpc.members)
    source.tenants[member.vtep] = member.name.empty() ? member.vtep.text() : member.name;
  return source;
}

RateLimits::RateLimits(Source from)
    : source(std::move(from)),
      all{RateLimit(source.all.ingress_mbps), RateLimit(source.all.egress_mbps)},
      internet{RateLimit(source.internet.ingress_mbps), RateLimit(source.internet.egress_mbps)} {
  if (source.capacity_mbps != 0) shares.emplace(source.capacity_mbps, source.tenants);
}

}  // namespace nimbus::dataplane
