// Leases: as heartbeats, and to choose one leader.
#pragma once

#include <atomic>
#include <mutex>

#include "kube/client.h"

namespace nimbus::kube {

struct Lease {
  static constexpr Kind kind{"coordination.k8s.io/v1", "Lease", "leases", false};

  Meta meta;
  std::string holder;
  WallTime renewed;
  Duration duration{};
  WallTime acquired;

  static Lease read(const Field& object);
  bool is_live(WallTime now) const { return now < renewed + duration; }
};

// Keeps a Lease, in a task of its own. Each renewal is conditional on the one before, so the
// Lease says since when the server has lost none of them.
class Heartbeat {
 public:
  static constexpr int beats_in_a_lifetime = 4;

  Heartbeat(const Client& client, Name lease, Duration lifetime);

  // Out of turn. Returns whether it could.
  bool renew();

  // From the next renewal on, the Lease has this as its holderIdentity, and not its own name.
  void set_holder(std::string holder);

  // Whether, since the last call, the server has been found with an older Lease than it once had.
  bool take_rollback() { return has_seen_rollback_.exchange(false); }

 private:
  bool continue_from(Lease last);

  const Client& client_;
  Name id_;
  Duration lifetime_;
  std::mutex mutex_;
  std::optional<Lease> last_;
  std::atomic<std::shared_ptr<const std::string>>
      holder_;  // A renewal may hold the mutex for long.
  std::atomic<bool> has_seen_rollback_;
  Task task_;
};

// Makes it if need be, whoever held it.
Lease seize_lease(const Client& client, const Name& id, const std::string& holder,
                  Duration duration);

// Stands for leader in a task of its own, and steps down when destroyed.
class Election {
 public:
  Election(const Client& client, Name lease, Duration duration);
  Election(Election&&) = delete;
  ~Election();

  // Ends well before a rival may take over, so it needs no agreement between clocks.
  bool leading(Instant now) const { return now < leads_until_.load(); }

  // Changes whenever a rival may have led in between.
  uint64_t term() const { return term_; }

 private:
  void contend(Instant now);

  const Client& client_;
  Name id_;
  Duration duration_;
  std::string identity_;
  std::atomic<Instant> leads_until_;
  std::atomic<uint64_t> term_;
  Meta last_seen_;
  Instant last_change_;
  Task task_;
};

}  // namespace nimbus::kube
