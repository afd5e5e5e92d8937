// What pools may take: the spare Machines, less what is reserved for others, within a quota. All of
// it is counted from the platform's own clusters, so nothing that a tenant writes can add to it.
#pragma once

#include "controller/addresses/quotas.h"
#include "controller/model/observed.h"
#include "controller/pools/placement.h"
#include "controller/pools/pool.h"

namespace nimbus::controller {

class Capacity {
 public:
  Capacity(const World& world, const Observed& observed, const Quotas& quotas);

  // What its tenant's quota has left, which may be less than none. Nothing if it has no quota.
  std::optional<int> headroom(const Pool& pool) const;
  // Queued Nodes count against a quota too.
  void queue(const Pool& pool, int nodes);

  // How many it could have, wherever they are.
  int available(const Pool& pool, bool on_demand) const;
  // Without those that a Fabric keeps for another tenant.
  Machines spares(const Pool& pool) const;
  bool has_spares_held_by_a_fabric(const Pool& pool) const;
  // The Machines of its type that its cluster has.
  const Machines& neighbours(const Pool& pool);
  // Whether the Zone has any of its type in service, free or not.
  bool is_stocked(const Pool& pool) const;

  // A spare for a Tenant to use as bare metal, or else why there is none.
  tl::expected<const api::Machine*, Ready> take_one(const std::string& tenant,
                                                    const api::Zone& zone,
                                                    const std::string& instance_type,
                                                    const World& world);
  void take(Pool& pool, const Machines& machines, bool on_demand);

 private:
  struct Account {
    std::array<std::optional<int>, 2> quota;  // These two are by whether it is spot.
    std::array<int, 2> used{};
    int unclaimed = 0;  // Of its reservation; less than none once it holds more.
  };
  // A tenant's quota of all types together.
  struct Total {
    std::optional<int64_t> quota;
    bool allows_any_type = false;  // In its hosted Clusters, and as bare metal.
    int used = 0;
  };
  struct Stock {
    Machines spares;
    bool has_any = false;
    bool has_some_held_by_a_fabric = false;
    std::map<std::string, Account> accounts;  // By tenant.
    std::map<Name, Machines> clusters;
  };
  using Kind = std::pair<std::string, std::string>;  // A Zone and an instance type.

  void add(const api::Machine& machine, const World& world, const Observed& observed);
  void charge_returns(const World& world, const Quotas& quotas);
  std::optional<int> headroom(const std::string& tenant, Stock& stock, bool is_spot,
                              bool may_be_of_any_type) const;
  static int available(const Stock& stock, int reserved_for_it);
  Stock& stock_of(const Pool& pool) const;
  Account& account_of(const Pool& pool) const;

  mutable std::map<Kind, Stock> stocks_;  // Looking one up makes it, empty.
  mutable std::map<std::string, Total> totals_;
};

}  // namespace nimbus::controller
