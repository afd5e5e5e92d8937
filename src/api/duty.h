// What a Machine owes to the tenant's cluster that it is in. These records are in the management
// cluster, where no tenant can forge them.
#pragma once

#include "api/group.h"
#include "api/states.h"
#include "base/time.h"

namespace nimbus::api {

// A NodePool's claim on a Machine, which is stored as the Machine's spec.pool.
struct PoolClaim {
  Name cluster;
  std::string pool;
  std::string pool_uid;
  int64_t pool_generation = 0;  // That which it was ordered for.
  bool is_spot = false;
  WallTime since;        // Also tells this claim from an earlier one.
  std::string replaces;  // The Machine that it was ordered in place of, if any.

  std::string pool_path() const { return cluster.text() + "/" + pool; }
  static PoolClaim read(const Field& field);
  Json to_json() const;
  bool operator==(const PoolClaim&) const = default;
};

// What is to become of its Node. It is decided anew whenever the cluster can be seen, so it ends
// with its cause.
struct Duty {
  enum class Removal : uint8_t { none, when_idle, now };
  enum class Prefill : uint8_t { none, queued, awaiting_replacement, awaiting_idle, timed_out };
  static constexpr std::array<std::string_view, 5> prefill_names{
      "", "Queued", "AwaitingReplacement", "AwaitingIdleTimeout", "TimeoutExceeded"};

  std::vector<std::string> marks;   // An admin's reasons for a cordon.
  std::vector<std::string> faults;  // Those that are acted on.
  std::vector<std::string> held;    // Those that its pool's limit holds back.
  State pending{};                  // To be entered once it is idle.
  State urgent{};                   // To be entered now.
  Removal removal{};
  Prefill prefill{};
  WallTime prefill_since;
  bool spares_faulty = false;  // Its pool has disableUnhealthyNodeEviction.
  std::string profile;         // The NodeImage that its pool has staged.
  std::vector<WallTime> flaps;
  std::vector<WallTime> reboots;  // For faults.

  bool is_prefilling() const { return prefill > Prefill::queued; }
  bool is_replaced() const { return prefill > Prefill::awaiting_replacement; }

  // The state that it must enter at once, or as soon as it is idle; unknown if there is none.
  State at_once() const;
  State once_idle() const;

  static Duty read(const Field& field);
  Json to_json() const;
  bool operator==(const Duty&) const = default;
};

// Kept while a Machine that a pool has lost is out of service, so that a pool with a bad signal
// cannot use up the spares; and for longer if it failed to boot, so that a bad image is noticed.
struct Loss {
  Name cluster;
  std::string pool_uid;
  bool was_faulty = false;
  std::string profile;  // If it failed to boot this.
  WallTime since;
  int boot_failures = 0;  // Of that profile, in a row.

  static Loss read(const Field& field);
  Json to_json() const;
  bool operator==(const Loss&) const = default;
};

// The pool that a Machine last left for a fault or a failure, kept until it is next delivered.
struct FormerPool {
  std::string path;  // tenant/cluster/pool.
  WallTime left;
  std::string replaced_by;

  static FormerPool read(const Field& field);
  Json to_json() const;
  bool operator==(const FormerPool&) const = default;
};

// The tenant that a Machine comes from, until it is a spare again or is parked.
struct Return {
  std::string tenant;
  bool is_spot = false;
  std::string suspicion;  // Why it is to be tested again; empty if it is not.

  static Return read(const Field& field);
  Json to_json() const;
  bool operator==(const Return&) const = default;
};

}  // namespace nimbus::api
