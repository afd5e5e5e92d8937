// A Zone in memory, run by the controller's own library:
//
//   controller ─┐          ┌─ the management cluster ── DPUs' operators
//               ├─ Links ──┼─ the onboarding cluster, and acme's and globex's ── kubelets
//   standby ────┘          └─ BMCs, and an InfiniBand subnet's manager
//
// Make and use it in one of its SimulatedTime's tasks.
#pragma once

#include <list>

#include "base/files.h"
#include "link.h"
#include "metrics/observation.h"
#include "rules.h"

namespace nimbus::simulation {

class Cloud {
 public:
  static constexpr const char* instance_type = "gd-8xh100ib-i128";
  static constexpr int machine_quota = 3;
  static constexpr std::array tenants{"acme", "globex", "initech", "umbrella"};

  explicit Cloud(SimulatedTime& time);
  Cloud(const Cloud&) = delete;
  Cloud& operator=(const Cloud&) = delete;
  ~Cloud();

  // The Machines that are added after this have InfiniBand ports.
  void add_fabric();
  // With no tenant it has BMCs, and goes through Day 1. A name that is used again is the same
  // server.
  void add_machine(const std::string& name, const std::string& tenant = "");
  // `spec` is YAML.
  void create(const kube::Kind& kind, const Name& id, const std::string& spec);
  void create_in(const std::string& tenant, const kube::Kind& kind, const Name& id,
                 const std::string& object);

  void start_controller();
  // The one that has run for longest, without a word.
  void kill_controller();
  const metrics::Observation& leaders_metrics() const { return leaders_metrics_; }

  const World& world() const { return management.stored().world; }
  size_t count_writes() const;

  Trouble trouble;
  ApiServer management;
  std::map<std::string, ApiServer> clusters;  // By tenant.
  std::map<std::string, Server> servers;
  Subnet subnet;
  Rules rules;

 private:
  struct Process {
    Link link;
    Task task;
  };

  void add_cluster(const std::string& tenant);
  void run_process(Link& link);
  void play_kubernetes(const std::stop_token& stop);

  SimulatedTime& time_;
  TemporaryDirectory cache_;
  Bundles bundles_{"https://bundles", "a certificate"};
  Surroundings surroundings_;
  metrics::Observation leaders_metrics_;
  std::list<Process> processes_;
  Task kubernetes_;
};

}  // namespace nimbus::simulation
