// The controller's live copy of the management cluster, which all of its loops read.
#pragma once

#include "api/reports.h"
#include "api/usage.h"
#include "base/fibers.h"
#include "controller/model/tenant_index.h"
#include "controller/runtime/access.h"
#include "kube/cache.h"
#include "kube/role_binding.h"
#include "kube/secret.h"

namespace nimbus::controller {

// All the caches at one moment.
struct Snapshot {
  World world;
  Objects<api::Membership> memberships;
  Objects<OperatorRole> roles;
  Objects<kube::Secret> secrets;
  Objects<api::Recovery> recoveries;
  Objects<api::HeldMachines> held_machines;
  Objects<kube::RoleBinding> tenant_bindings;
  Objects<api::UsageRecord> usage;
  Objects<api::DataplaneRollout> dataplane_rollouts;
};

template <class... Kinds>
using CachesOf = std::tuple<std::unique_ptr<kube::Cache<Kinds>>...>;

class Caches {
 public:
  Caches(Fibers& fibers, const kube::Client& client);

  // It is told of each new Snapshot before any loop reads that, and must not wait.
  std::function<void(const Snapshot& before, const Snapshot& after)> listener;
  // Whether what was last listed is known not to be from a backup. The RestoreGuard sets it.
  bool is_vouched_for = false;

  std::shared_ptr<const Snapshot> snapshot();
  // The latest, with those tenants in scope.
  World world_of(Tenants tenants);
  Unconfirmed& unconfirmed() { return unconfirmed_; }

  // Takes the reply to our own write.
  template <class T>
  void note_write(const Field& stored) {
    of<T>().note_write(stored);
    note_change();
  }
  template <class T>
  void note_removal(const api::Meta& removed) {
    of<T>().note_removal(removed);
    note_change();
  }
  // Zero if there is no such object.
  template <class T>
  uint64_t version_of(const Name& id) const {
    return of<T>().version_of(id);
  }

  // Whether these and the core kinds are being watched, and may be planned from.
  template <class... Kinds>
  bool are_trusted() {
    snapshot();
    return is_vouched_for && !news_.has_relisted && are_core_kinds_current() &&
           are_current<Kinds...>();
  }
  bool are_all_current() const;
  // Those from which a restore is noticed and repaired. Every loop needs them.
  bool are_core_kinds_current() const;

  // What has happened to any of them since take_news() was last called.
  struct News {
    bool has_relisted = false;
    bool has_seen_rollback = false;
  };
  News take_news();

  std::vector<api::Problem> unreadable() const;

 private:
  template <class T>
  kube::Cache<T>& of() const {
    return *std::get<std::unique_ptr<kube::Cache<T>>>(caches_);
  }
  template <class... Kinds>
  bool are_current() const {
    return (of<Kinds>().is_current() && ...);
  }
  template <class T>
  void watch(std::unique_ptr<kube::Cache<T>>& cache, const kube::Client& client);
  void note_change();

  Unconfirmed unconfirmed_;
  std::shared_ptr<const Snapshot> latest_ = std::make_shared<Snapshot>();
  bool is_outdated_ = true;
  TenantIndex index_;
  News news_;
  Condition has_changed_;
  CachesOf<api::Zone, api::Machine, api::Dpu, api::Vpc, api::VpcAttachment, kube::Lease,
           api::FirewallPolicy, api::RuleSet, api::PublicIp, api::Trace, kube::Namespace,
           api::Cluster, api::NodeImage, api::FirmwareBaseline, kube::ResourceQuota,
           api::AddressRecord, kube::CertificateRequest, api::Membership, OperatorRole,
           kube::Secret, api::Recovery, api::HeldMachines, api::Fabric, api::VpcPeering,
           api::DirectConnect, api::Tenant, kube::RoleBinding, api::MachineOrder, api::PowerRequest,
           api::Maintenance, api::UsageRecord, api::DataplaneRollout>
      caches_;
  Task announcer_;
};

}  // namespace nimbus::controller
