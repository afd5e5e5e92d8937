// The shell around the planners: watches the API, and stores what they decide.
#pragma once

#include "controller/networks/bindings.h"
#include "controller/networks/memberships.h"
#include "controller/runtime/fleet.h"
#include "controller/runtime/grant_pace.h"
#include "controller/runtime/restore_guard.h"

namespace nimbus::controller {

class Reconciler {
 public:
  Reconciler(const Dependencies& dependencies, const kube::Cache<kube::Lease>& leases,
             const Notifier& notifier);

  // Fails if the server cannot tell a write's fate. The caches cannot be trusted then: make a new
  // Reconciler.
  void reconcile(WallTime now);
  // How long it may wait for the notifier before the next pass.
  Duration rest() const;
  // Whether the last pass was the one that comes each second, whether or not anything has changed.
  bool was_periodic() const { return is_periodic_; }
  metrics::Observation observation() const;

 private:
  // What a pass starts from.
  struct Inputs {
    World world;
    Objects<api::Membership> memberships;
    Objects<OperatorRole> roles;
  };

  Scope scope_for(const Inputs& inputs) const;
  // What the caches hold now, with the scope of this pass.
  World world() const;
  // False if nothing may be planned for now.
  bool run_pass(WallTime now);
  void reconcile_networks(WallTime now);
  void store_quotas();
  void store_address_records(WallTime now);
  void store_allocations(WallTime now);
  void store_rule_sets(const World& seen);
  void tidy_rule_sets();
  void store_traces(WallTime now);
  void update_access();
  void grant_first_access(Instant now);
  void queue_grant(const std::string& dpu, const std::string& user, std::vector<std::string> groups,
                   bool only_rules);
  void store_dpus(const Objects<api::Dpu>& seen);
  // Returns the attachments that are left out, because a write fails.
  Refusals store_memberships();
  void store_statuses(const Refusals& refusals, const Objects<api::FirewallPolicy>& policies);
  void record_dpu_events(const Objects<api::Dpu>& dpus);
  void store_finalizers();
  void store_problems();

  const Dependencies& dependencies_;
  const kube::Client& client_;
  Caches caches_;
  Writer writer_;
  RestoreGuard guard_;
  Scope scope_;
  bool is_periodic_ = false;
  std::optional<Inputs> last_inputs_;  // Nothing if the last pass could not plan.
  DpuPlan plan_;                       // The last that was made.
  Instant next_periodic_pass_;
  Instant next_full_pass_;
  std::optional<Fleet> fleet_;
  NewcomerPace newcomers_;
  GrantPace grants_;
  std::map<std::string, Ready> dpu_readiness_;  // By UID.
  std::vector<api::Problem> problems_;
  std::optional<std::vector<api::Problem>> stored_problems_;
};

}  // namespace nimbus::controller
