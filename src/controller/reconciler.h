// The shell around the planners: watches the API, and stores what they decide.
#pragma once

#include "controller/access.h"
#include "controller/vpc/bindings.h"
#include "kube/cache.h"
#include "metrics/observation.h"

namespace nimbus::controller {

class Reconciler {
 public:
  // `may_write` is asked before each write, so that a deposed leader stops at once.
  Reconciler(const kube::Client& client, const Doorbell& bell, std::function<bool()> may_write);

  // Fails if a write's fate is unknown. The caches cannot be trusted then: make a new Reconciler.
  void reconcile(WallTime now);
  metrics::Observation observation() const;

 private:
  bool synced() const;
  World world() const;

  void store_allocations(WallTime now);
  void store_rule_sets(const World& seen);
  void tidy_rule_sets();
  void store_traces(WallTime now);
  void store_access(const DpuPlan& plan);
  void store_memberships();
  void store_statuses(const DpuPlan& plan, const Refusals& refusals,
                      const Objects<api::FirewallPolicy>& policies, WallTime now);
  void store_finalizers();

  template <class T>
  void store_specs(kube::Cache<T>& cache, const Objects<T>& seen,
                   const std::map<std::string, typename T::Spec>& wanted);
  template <class T>
  void store_status(kube::Cache<T>& cache, const T& object, const typename T::Status& status);
  template <class T>
  void store_finalizer(kube::Cache<T>& cache, const T& object, bool in_use);
  void record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready);
  void write(const kube::Kind& kind, const Name& id, const std::function<void()>& action);

  const kube::Client& client_;
  std::function<bool()> may_write_;
  kube::Cache<api::Zone> zones_;
  kube::Cache<api::Machine> machines_;
  kube::Cache<api::Dpu> dpus_;
  kube::Cache<api::Membership> memberships_;
  kube::Cache<api::Vpc> vpcs_;
  kube::Cache<api::VpcAttachment> attachments_;
  kube::Cache<kube::Lease> heartbeats_;
  kube::Cache<api::FirewallPolicy> policies_;
  kube::Cache<api::RuleSet> rule_sets_;
  kube::Cache<api::PublicIp> public_ips_;
  kube::Cache<api::Trace> traces_;
  kube::Cache<OperatorRole> roles_;
  std::map<std::string, Ready> dpu_readiness_;
  std::map<std::string, Instant> rule_set_retries_;
  metrics::Observation counters_;
};

}  // namespace nimbus::controller
