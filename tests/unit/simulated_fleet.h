// The planners of Machines and rollouts, over hardware, DPUs and clusters that are only values.
// Each tick is a second, and stores every status as JSON, as if the controller had been restarted.
#pragma once

#include "cloud.h"
#include "controller/model/observed.h"

namespace nimbus::controller {

struct SimulatedFleet : Cloud {
  Observed observed;

  std::map<std::string, int> runs;   // By DPU: how often its data plane has started.
  std::set<std::string> crashing;    // DPUs whose data plane exits 2 s after each start.
  std::optional<api::Action> stuck;  // A job that never ends.
  std::map<std::string, std::vector<api::State>> histories;

  // By NodeImage: why a DPU refuses it, and where a host that boots it stops.
  std::map<std::string, std::string> refused_images;
  std::map<std::string, config::boot::Stage> failing_images;
  std::set<std::string> awaiting_seed;          // Hosts that have booted, and have found none.
  std::map<std::string, std::string> tampered;  // By host, what its attestation finds.
  int config_level = config::level;
  std::map<std::string, int> boots;  // By host.

  void SetUp() override;
  void add_cluster(const std::string& tenant, const std::string& name);
  void add_image(const std::string& name);
  void register_machine(const std::string& name, int dpus = 1);
  void give(const std::string& machine, const std::string& tenant, const std::string& cluster = "");
  void ask(const std::string& machine, const std::string& request);

  void tick(int seconds = 1);
  // Fails the test if five minutes pass first.
  void run_until(const std::string& machine, api::State state);

  const api::MachineStatus& status_of(const std::string& machine) const {
    return world.machines.find(machine)->status;
  }
  void set_node_ready(const std::string& machine, bool ready);

 private:
  void store_plans();
  void play_dpus();
  api::BootReport boot_report_of(const api::Dpu& dpu) const;
  void play_job(const api::Machine& machine);
  void join_cluster(const api::Machine& machine);
};

}  // namespace nimbus::controller
