// An operator's side of the management cluster: its watches and its heartbeat.
#pragma once

#include "base/notifier.h"
#include "dpu_operator/plan.h"
#include "kube/cache.h"
#include "kube/lease.h"

namespace nimbus::dpu_operator {

inline constexpr Duration usual_heartbeat_lifetime = 40s;

struct ManagementSnapshot {
  api::Dpu dpu;
  // Nothing until every shard is known: a member that is only late must not be cut off.
  std::optional<Groups> groups;
  // They have only just been asked for, so a report would soon be stale.
  bool awaits_groups = false;
  bool is_current = false;  // Otherwise it is only the last that was heard.
  // Since the last snapshot, the cluster was found to have gone back.
  bool has_seen_rollback = false;
  std::string unreadable;  // Why its orders cannot be understood; empty if they can.
};

class ManagementLink {
 public:
  // Wakes `notifier` when there is news.
  ManagementLink(const kube::Client& client, const std::string& dpu, Duration heartbeat_lifetime,
                 const Notifier& notifier);

  // Nothing while there is no such DPU.
  std::optional<ManagementSnapshot> read();
  void note_write(const Field& dpu) { own_.note_write(dpu); }
  // Its heartbeats then carry the generation, so none can vouch for a cluster that has lost that.
  void note_in_force(const std::string& version) {
    heartbeat_.set_holder(dpu_ + "/" + version.substr(0, version.rfind('/')));
  }

 private:
  std::optional<Groups> watch_groups(const api::Dpu& dpu, std::string& unreadable);

  const kube::Client& client_;
  const Notifier& notifier_;
  std::string dpu_;
  kube::Cache<api::Dpu> own_;
  std::map<std::string, kube::Cache<api::Membership>> memberships_;
  kube::Heartbeat heartbeat_;
  bool may_be_restored_ = false;
};

}  // namespace nimbus::dpu_operator
