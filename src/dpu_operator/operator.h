// Is to a DPU what the kubelet is to a Node: watches what it is told, puts that in force, and
// reports what really is. When it cannot see the API server, it changes nothing.
#pragma once

#include "config/control.h"
#include "dpu_operator/boot_files.h"
#include "dpu_operator/fabric.h"
#include "dpu_operator/flaps.h"
#include "dpu_operator/management_link.h"
#include "dpu_operator/nat_demand.h"
#include "dpu_operator/rule_sets.h"
#include "metrics/observation.h"

namespace nimbus::dpu_operator {

struct Settings {
  std::string dpu;
  std::string dataplane_socket;
  std::vector<std::string> uplinks;
  Duration heartbeat_lifetime{};
  std::string enrolment;
  std::string tuning_file;
  BootFiles::Places boot;
  Duration flap_window{};
};

class Operator {
 public:
  Operator(const kube::Client& client, const Settings& settings, const Notifier& notifier);

  void reconcile(Instant now);
  metrics::Observation observation() const;

 private:
  void resume_fabric();
  void obey(const ManagementSnapshot& snapshot, DataplaneState& dataplane, Instant now);
  std::optional<config::Network> wanted_network(const ManagementSnapshot& snapshot);
  api::Dpu::Probes answer_probes(const api::Dpu& dpu) const;
  DataplaneState observe_dataplane();
  void observe_public_addresses(DataplaneState& dataplane);
  void converge(const config::Network& wanted, DataplaneState& dataplane, Instant now);
  void detect_flaps(const api::Dpu& dpu, Instant now);
  void tune(const api::Dpu& dpu, const DataplaneState& dataplane) const;
  void upgrade(const api::Dpu& dpu, DataplaneState& dataplane) const;
  void store_status(const api::Dpu& dpu, api::Dpu::Status status, Instant now);
  void report(const api::Dpu& dpu, const api::Dpu::Status& status, Instant now);

  const kube::Client& client_;
  const Settings& settings_;
  config::DataplaneClient dataplane_;
  ManagementLink link_;
  RuleSets rule_sets_;
  Fabric fabric_;
  BootFiles boot_files_;
  std::map<std::string, FlapDetector> flaps_;
  NatDemand nat_demand_;
  std::optional<api::Dpu::Status> status_;
  std::vector<api::PublicAddress> public_addresses_;
  std::string public_addresses_version_;
  uint64_t configs_applied_ = 0;
  uint64_t configs_refused_ = 0;
  Instant next_resend_;
  Instant next_full_status_;
  std::string last_report_;
  bool has_seen_rollback_ = false;
};

}  // namespace nimbus::dpu_operator
