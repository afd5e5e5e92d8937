// The shell around the planners: watches the API, and stores what they decide.
#pragma once

#include "controller/fleet/fleet.h"
#include "controller/vpc/bindings.h"

namespace nimbus::controller {

class Reconciler {
 public:
  // `may_write` is asked before each write, so that a deposed leader stops at once.
  Reconciler(const Workshop& workshop, const Doorbell& bell, std::function<bool()> may_write);

  // Fails if a write's fate is unknown. The caches cannot be trusted then: make a new Reconciler.
  void reconcile(WallTime now);
  metrics::Observation observation() const;

 private:
  void store_allocations(WallTime now);
  void store_rule_sets(const World& seen);
  void tidy_rule_sets();
  void store_traces(WallTime now);
  void store_access(const DpuPlan& plan);
  void store_memberships();
  void store_statuses(const Refusals& refusals, const Objects<api::FirewallPolicy>& policies);
  void store_finalizers();

  template <class T>
  void store_specs(kube::Cache<T>& cache, const Objects<T>& seen,
                   const std::map<std::string, typename T::Spec>& wanted);

  const kube::Client& client_;
  Caches caches_;
  Writer writer_;
  Fleet fleet_;
  std::map<std::string, Ready> dpu_readiness_;
  std::map<std::string, Instant> rule_set_retries_;
};

}  // namespace nimbus::controller
