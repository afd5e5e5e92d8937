// How a data plane's last upgrade has gone, as it and its DPU object report it.
#pragma once

#include "base/field.h"
#include "config/limits.h"

namespace nimbus::config {

struct Upgrade {
  enum class State : uint8_t { running, done, failed };

  std::string id;  // Its caller's choice.
  State state = State::running;
  std::string problem;
  uint32_t pause_microseconds = 0;  // From the old workers' last round to the new ones' first.

  static std::optional<Upgrade> read(const Field& field);
  bool operator==(const Upgrade&) const = default;
};

// Generated from schema/dataplane.yaml.
Upgrade read_upgrade(const Field& field);
Json write_upgrade(const Upgrade& upgrade);

inline std::optional<Upgrade> Upgrade::read(const Field& field) {
  return field ? std::optional(read_upgrade(field)) : std::nullopt;
}

}  // namespace nimbus::config
