// Gives out public IPv4 addresses and NAT blocks: first those that were never used, then the one
// that has been free for longest.
//
// What a tenant has given up counts against its quota while that rests. At its quota it gets those
// back, so it cannot put a whole pool to rest.
#pragma once

#include "controller/addresses/allocations.h"
#include "controller/addresses/quotas.h"
#include "controller/addresses/records.h"

namespace nimbus::controller {

class Allocator {
 public:
  static constexpr const char* exhausted = "PoolExhausted";
  static constexpr const char* over_quota = "QuotaExceeded";

  struct Request {
    const api::Zone& zone;
    std::string tenant;
    std::vector<Prefix> pools;
    size_t ports = 0;            // Of a NAT block; zero for a whole address.
    bool ignores_quota = false;  // Another one bounds it.
    std::function<bool(Ip4)> may_use;
  };

  Allocator(const World& world, WallTime now) : world_(world), now_(now) {}

  tl::expected<config::NatBlock, Ready> take(const Request& request);

 private:
  struct Usage {
    int64_t held = 0;
    int64_t resting = 0;
  };

  struct Past {
    WallTime released = WallTime::min();     // That, if it has never been used.
    std::optional<api::TenantId> rests_for;  // No other may have it yet.
  };

  using Queue = std::multimap<WallTime, config::NatBlock>;  // By when each was released.

  // What was free in some pools, as far as they have been read. Each address is read once.
  struct FreeBlocks {
    size_t next_pool = 0;
    uint64_t next_offset = 0;
    Queue rested;
    std::map<api::TenantId, Queue> resting;

    std::optional<Ip4> next_address(const std::vector<Prefix>& pools);
  };

  struct Candidates {
    std::optional<config::NatBlock> rested;
    std::optional<config::NatBlock> own;  // The tenant's own, which still rests.
  };

  void load();
  void load(const api::AddressRecord::Spec& record);
  // Nothing if no tenant may have it.
  std::optional<Past> past_of(const config::NatBlock& block, const api::Zone& zone);
  // Nothing if the request can use none of them.
  const Queue::value_type* first_in(Queue& queue, const Request& request);
  Candidates candidates_for(const Request& request, bool wants_own);

  const World& world_;
  WallTime now_;
  // Most passes give out nothing, so the rest is loaded on first use.
  std::optional<Quotas> quotas_;
  std::map<std::string, Allocations> allocations_;                              // By Zone.
  std::map<std::pair<std::string, Ip4>, std::vector<api::Grant>> last_grants_;  // Likewise.
  std::map<std::pair<api::TenantId, bool>, Usage> usage_;  // By whether it is of blocks.
  // By a Request's Zone, pools and ports.
  std::map<std::tuple<std::string, std::vector<Prefix>, size_t>, FreeBlocks> free_;
};

}  // namespace nimbus::controller
