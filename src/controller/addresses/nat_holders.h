// The DPUs that share each NAT address, and whether they know of each other.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

class NatHolders {
 public:
  NatHolders(const World& world, WallTime now) : world_(world), now_(now) {}

  // A DPU whose operator is down would learn of no newcomer, and would drop its packets.
  bool can_all_learn(const std::string& zone, Ip4 address) const;
  // The DPUs but `newcomer` that have yet to put the list in force, as it has been stored `since`.
  std::set<std::string> unaware(const std::string& zone, Ip4 address, Ip4 newcomer,
                                WallTime since) const;
  // Whether any but `newcomer` is using it.
  bool is_in_use(const std::string& zone, Ip4 address, Ip4 newcomer) const;

 private:
  struct Group {
    std::vector<config::NatHolder> listed;
    std::vector<LiveBinding> users;  // On DPUs that have run. The rest will find the whole list.
  };

  void load() const;
  const Group& group_of(const std::string& zone, Ip4 address) const;

  const World& world_;
  WallTime now_;
  // Most passes have no newcomer, so these are read on first use.
  mutable bool is_loaded_ = false;
  mutable std::map<std::pair<std::string, Ip4>, Group> groups_;
};

}  // namespace nimbus::controller
