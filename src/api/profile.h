// What is rolled out over a fleet: firmware, and a Zone's network settings.
#pragma once

#include "api/group.h"
#include "config/platform.h"
#include "http/download.h"
#include "kube/selector.h"

namespace nimbus::api {

struct Component {
  enum class Target : uint8_t { host, dpu };
  enum class Activation : uint8_t { power_cycle, bmc_restart };

  Target target{};
  std::string id;  // As its BMC lists it.
  std::string version;
  http::Artifact image;
  Activation activation{};

  static Component read(const Field& field);
  Json to_json() const;
  bool operator==(const Component&) const = default;
};

struct NetworkSettings {
  unsigned mtu = 1500;
  uint32_t lease_seconds = 3600;
  config::Tuning dataplane;

  // These have the keys that a Zone's spec has them under.
  static NetworkSettings read(const Field& field);
  Json to_json() const;
  bool operator==(const NetworkSettings&) const = default;
};

// A Machine has both parts, and a rollout one.
struct Profile {
  std::optional<std::vector<Component>> firmware;
  std::optional<NetworkSettings> network;

  static Profile read(const Field& field);
  Json to_json() const;

  // With the parts that `other` has.
  Profile with(const Profile& other) const {
    return {other.firmware ? other.firmware : firmware, other.network ? other.network : network};
  }
  bool operator==(const Profile&) const = default;
};

struct RolloutPolicy {
  int max_unavailable = 1;
  bool paused = false;
  int attempt = 0;  // Failures count only against the attempt in which they happened.

  static RolloutPolicy read(const Field& field);
};

struct RolloutStatus {
  Ready ready;
  int machines = 0;
  int updated = 0;
  int updating = 0;
  Profile proven;    // The newest that a canary has passed with. New Machines get this.
  Profile previous;  // The one before.

  static RolloutStatus read(const Field& status);
  Json to_json() const;
  bool operator==(const RolloutStatus&) const = default;
};

// Of a rollout's Ready condition, which is true for the first.
namespace rollout_reason {
inline constexpr const char* rolling = "RollingOut";
inline constexpr const char* paused = "Paused";
inline constexpr const char* halted = "Halted";
}  // namespace rollout_reason

struct FirmwareBaseline {
  static constexpr Kind kind{version, "FirmwareBaseline", "firmwarebaselines"};
  using Status = RolloutStatus;

  struct Spec {
    kube::Selector machines;
    std::vector<Component> components;
    RolloutPolicy policy;
  };

  Meta meta;
  Spec spec;
  Status status;

  static FirmwareBaseline read(const Field& object);
};

}  // namespace nimbus::api
