// The shell around the planner of recovery. After every fresh list, it lets nothing be planned
// until that list is known not to be from a backup.
#pragma once

#include "controller/machines/recovery.h"
#include "controller/runtime/batch.h"

namespace nimbus::controller {

inline Name leader_lease() { return {api::system_namespace, "nimbus-controller"}; }

class RestoreGuard {
 public:
  enum class Verdict : uint8_t { go_on, wait, hold, revert };

  // `leases` is of the system's namespace, and has been watched since this process started.
  RestoreGuard(const kube::Cache<kube::Lease>& leases, Writer& writer)
      : leases_(leases), writer_(writer), doubting_since_(now()) {}

  Verdict judge(Pass& pass);

 private:
  Instant now() const { return writer_.fibers.now(); }
  bool has_waited() const;
  bool has_watched_all_along() const;
  bool is_vouched_for(const World& world) const;
  Verdict await_confirmation(const World& world, Batch& batch);
  Verdict recover(const api::Recovery& recovery, const World& world, Batch& batch);
  void trust(const World& world, Batch& batch);

  const kube::Cache<kube::Lease>& leases_;
  Writer& writer_;
  std::optional<Instant> doubting_since_;
  std::optional<Objects<kube::Lease>> earlier_heartbeats_;  // As they were then.
  bool has_relisted_ = false;
  bool has_seen_rollback_ = false;
  Instant next_checkpoint_;
  std::string ended_uid_;  // A late event may bring that Recovery back into the cache.
};

}  // namespace nimbus::controller
