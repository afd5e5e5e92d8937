// The shell around the planner of recovery. After every fresh list, it lets nothing be planned
// until that list is known not to be from a backup.
#pragma once

#include "controller/machines/recovery.h"
#include "controller/runtime/caches.h"
#include "controller/runtime/writer.h"

namespace nimbus::controller {

inline Name leader_lease() { return {api::system_namespace, "nimbus-controller"}; }

class RestoreGuard {
 public:
  enum class Verdict : uint8_t { go_on, wait, hold, revert };

  // `leases` is of the system's namespace, and has been watched since this process started.
  RestoreGuard(Caches& caches, const kube::Cache<kube::Lease>& leases, Writer& writer)
      : caches_(caches), leases_(leases), writer_(writer) {}

  // The caches must be current.
  Verdict judge(WallTime now);
  bool has_doubts() const { return doubting_since_.has_value(); }

 private:
  bool has_waited() const;
  bool has_watched_all_along() const;
  bool is_vouched_for(const World& world) const;
  Verdict await_confirmation(const World& world);
  Verdict recover(const api::Recovery& recovery, const World& world, WallTime now);
  void store(const RecoveryPlan& plan, const World& world);
  void trust(const World& world);

  Caches& caches_;
  const kube::Cache<kube::Lease>& leases_;
  Writer& writer_;
  std::optional<Instant> doubting_since_ = Clock::now();
  std::optional<Objects<kube::Lease>> earlier_heartbeats_;  // As they were then.
  bool has_relisted_ = false;
  bool has_seen_rollback_ = false;
  Instant next_checkpoint_;
  std::string ended_uid_;  // A late event may bring that Recovery back into the cache.
};

}  // namespace nimbus::controller
