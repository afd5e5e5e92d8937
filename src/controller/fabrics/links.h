// The check FabricLinks: each port is up, on the right switch, at its full rate, and steady.
#pragma once

#include "controller/fabrics/topology.h"

namespace nimbus::controller {

// When each switch port's link has lately gone down.
class LinkHistory {
 public:
  void note(const api::Subnet& subnet, Duration window, WallTime now);
  int downs_since(const api::SwitchPort& place, WallTime since) const;

 private:
  struct Record {
    bool was_up = true;
    int counter = 0;
    std::vector<WallTime> downs;
  };

  std::map<api::SwitchPort, Record> records_;
};

class LinkChecker {
 public:
  LinkChecker(const api::Fabric& fabric, const Cabling& cabling, const LinkHistory& history);

  Check check(const CabledMachine& machine, const Location& location) const;

 private:
  std::optional<Check> check_port(const CabledPort& port, const api::Machine& machine) const;

  const api::Fabric& fabric_;
  const Cabling& cabling_;
  const LinkHistory& history_;
  std::map<std::string, int> usual_gbps_;  // By instance type.
};

}  // namespace nimbus::controller
