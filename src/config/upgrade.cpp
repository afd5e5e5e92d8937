#include "config/upgrade.h"

#include "base/json.h"

namespace nimbus::config {
namespace {

constexpr std::array<std::string_view, 3> upgrade_states{"Running", "Done", "Failed"};

}  // namespace

std::optional<Upgrade> Upgrade::read(const Field& field) {
  if (!field) return std::nullopt;
  return Upgrade{field["id"].text(), field["state"].one_of<State>(upgrade_states),
                 field["problem"].text_or_empty(),
                 field["pauseMicroseconds"]
                     ? field["pauseMicroseconds"].in_range(0U, limits::max_pause_microseconds)
                     : 0};
}

Json Upgrade::to_json() const {
  Json json{{"id", id}, {"state", upgrade_states.at(static_cast<size_t>(state))}};
  if (state == State::failed) json["problem"] = problem;
  if (state == State::done) json["pauseMicroseconds"] = pause_microseconds;
  return json;
}

}  // namespace nimbus::config
