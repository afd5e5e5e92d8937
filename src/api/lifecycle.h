// Where a Machine is in its life. All of it is in the Machine's status, so that a controller which
// has just started carries on from the very step.
#pragma once

#include "api/duty.h"
#include "api/profile.h"

namespace nimbus::api {

// Of a Machine's parts that have a BMC: a DPU's name, or this.
inline const std::string the_host;

struct Step {
  Action action{};
  std::string part;
  std::string component;

  std::string text() const;
  bool operator==(const Step&) const = default;
};

// What refuses the eviction of a Pod.
namespace blocker {
inline constexpr const char* budget = "DisruptionBudget";
inline constexpr const char* api_server = "ApiServer";  // Such as for an admission policy.
}  // namespace blocker

// Of the first step in the list.
struct Progress {
  int64_t serial = 0;  // Of all the steps that this Machine has begun.
  WallTime since;
  std::string memo;  // What must be known, after a crash, to do nothing twice.
  std::string message;
  std::string blocker;  // Empty unless an eviction is being refused.

  bool operator==(const Progress&) const = default;
};

// The UID tells a Namespace from a later one of the same name.
struct Holder {
  std::string tenant;
  std::string tenant_uid;
  std::string cluster;

  Name cluster_id() const { return {tenant, cluster}; }
  bool is_a_tenant() const { return !tenant.empty() && tenant != system_namespace; }
  bool operator==(const Holder&) const = default;
};

// What the host is being served.
struct BootOffer {
  std::string image;
  std::string data;    // A digest of its cloud-init data; empty while there is none to serve.
  std::string source;  // On bare metal, a digest of the attachment that both came from.
  std::string token;   // The id of its join token.
  std::string stale_boot_id;
  std::string fallback;  // From when `image` is chosen until it has joined: the one that it ran.

  bool operator==(const BootOffer&) const = default;
};

struct DpuRecord {
  std::string enrolment;  // The id of the token that its bundle was given.
  std::string run;        // Of its data plane; empty while that is not forwarding.
  WallTime steady_since;
  std::string stale_run;  // That from before it was last reflashed or switched off.
  std::string user;       // The only one with its rights; empty if an earlier release enrolled it.

  bool operator==(const DpuRecord&) const = default;
};

struct Update {
  std::string rollout;
  std::string revision;
  Profile profile;

  bool operator==(const Update&) const = default;
};

struct FailedUpdate {
  std::string revision;
  std::string cause;

  bool operator==(const FailedUpdate&) const = default;
};

struct Check {
  enum Kind : uint8_t { network, cluster, vpcs, dpu_firmware, dpu_config, hardware };
  static constexpr std::array<std::string_view, 6> names{"NetworkConfig", "ClusterMembership",
                                                         "VPCMembership", "DPUFirmware",
                                                         "DPUConfig",     "HardwareIntegrity"};

  std::optional<bool> ok;
  std::string reason;
  std::string message;
  WallTime since;

  bool passes() const { return ok.value_or(false); }
  bool fails() const { return !ok.value_or(true); }
  bool operator==(const Check&) const = default;
};
using Checks = std::array<Check, Check::names.size()>;

struct MachineStatus {
  Ready ready;
  State state{};
  WallTime since;
  std::string cause;
  State failed_in{};
  std::vector<Step> steps;
  Progress progress;
  std::string request;  // The last that was taken up.

  Holder claim;  // The Namespace that spec.tenant was first seen to name.
  Holder holder;
  BootOffer boot;
  std::map<std::string, DpuRecord> dpus;
  std::map<std::string, std::string> certified_parts;
  std::map<std::string, std::string> drives;  // That the host's BMC has listed, by path.
  Profile profile;
  std::optional<Update> update;
  std::map<std::string, FailedUpdate> failed_updates;  // By the rollout's or NodeImage's kind/name.
  Checks checks;
  Duty duty;
  Loss loss;
  FormerPool former_pool;
  Return returning;
  WallTime vacated;  // The `since` of the last PoolClaim that it has released.

  const Profile& target() const { return update ? update->profile : profile; }
  bool is_suspect() const { return !returning.suspicion.empty(); }
  bool is_at(Action action) const { return !steps.empty() && steps.front().action == action; }

  static MachineStatus read(const Field& field);
  Json to_json() const;
  bool operator==(const MachineStatus&) const = default;
};

}  // namespace nimbus::api
