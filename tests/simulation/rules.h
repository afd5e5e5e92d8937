// What must hold at every moment, in what is stored and on the servers, and what must hold at rest.
#pragma once

#include "server.h"
#include "subnet.h"

namespace nimbus::simulation {

class Rules {
 public:
  Rules(SimulatedTime& time, const ApiServer& management,
        const std::map<std::string, ApiServer>& clusters,
        const std::map<std::string, Server>& servers, const Subnet& subnet)
      : time_(time),
        management_(management),
        clusters_(clusters),
        servers_(servers),
        subnet_(subnet) {}

  void check_management(const Stored& before, const Stored& after);
  void check_servers();
  void check_partitions();
  // The first that has been broken; empty if none has.
  const std::string& broken() const { return broken_; }

  // What the controller has yet to do; empty if nothing.
  std::string unconverged() const;

 private:
  template <class... Args>
  void require(bool holds, fmt::format_string<Args...> message, Args&&... args) {
    if (!holds && broken_.empty())
      broken_ = fmt::format("at {}, {}", micro_timestamp(time_.wall_time()),
                            fmt::format(message, std::forward<Args>(args)...));
  }

  void check_owners(const std::vector<const api::Dpu*>& dpus, const char* where);
  void check_allocations(const World& world);
  void check_claim(const api::Machine& before, const api::Machine& after, const World& world);
  void check_departure(const api::Machine& before, const api::Machine& after);
  void check_budgets(const api::Machine& before, const api::Machine& after, const World& world);
  void check_handover(const api::Machine& before, const api::Machine& after, const World& world);
  std::string unconverged_networks() const;
  std::string unconverged_machines() const;
  std::string unconverged_pools() const;

  SimulatedTime& time_;
  const ApiServer& management_;
  const std::map<std::string, ApiServer>& clusters_;
  const std::map<std::string, Server>& servers_;
  const Subnet& subnet_;
  std::set<std::string> ever_in_force_;                       // Attachments, by UID.
  std::map<Ip, std::pair<std::string, Instant>> last_users_;  // Of public addresses.
  std::string broken_;
};

}  // namespace nimbus::simulation
