// An InfiniBand subnet with two leaf switches, and a manager that answers as nimbus-fabric-agent
// does. A sweep takes time, and reaches one port after another.
#pragma once

#include "api/subnet.h"
#include "infiniband/tables.h"
#include "link.h"

namespace nimbus::simulation {

class Subnet {
 public:
  static constexpr const char* host = "subnet-manager";

  // Calls `on_change` whenever a port's table has changed.
  Subnet(SimulatedTime& time, std::function<void()> on_change);

  // Gives the GUIDs of its two ports. A name that is used again is the same server.
  std::vector<api::Guid> plug_in(const std::string& server);
  // Those of any of its ports.
  std::set<api::PKey> keys_of(const std::string& server) const;

  http::Response answer(const http::Request& request);

  bool is_manager_away = false;

 private:
  struct Port {
    std::string server;
    api::SubnetLink link;
  };

  void sweep(const std::stop_token& stop);

  SimulatedTime& time_;
  std::function<void()> on_change_;
  std::vector<Port> ports_;
  std::vector<api::SubnetPartition> partitions_;
  int readings_ = 0;
  int changes_ = 0;
  int swept_ = 0;
  Condition has_changed_;
  Task task_;
};

}  // namespace nimbus::simulation
