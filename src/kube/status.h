// Writing a status: only when it differs, and with its Ready condition's bookkeeping filled in.
#pragma once

#include "base/json.h"
#include "kube/client.h"

namespace nimbus::kube {

// Returns the stored object, if there was anything to write.
template <class T>
std::optional<Field> update_status(const Client& client, const T& object,
                                   typename T::Status wanted) {
  const Ready& before = object.status.ready;
  const bool flipped = before.since.empty() || before.ok != wanted.ready.ok;
  wanted.ready.observed_generation = object.meta.generation;
  wanted.ready.since = flipped ? timestamp(WallClock::now()) : before.since;
  if (wanted == object.status) return std::nullopt;
  Json status = wanted.to_json();
  Json& conditions = status["conditions"];
  if (conditions.is_null()) conditions = Json::array();
  conditions.insert(conditions.begin(), wanted.ready.conditions().front());
  return client.set_status(T::kind, object.meta, without_nulls(std::move(status)));
}

}  // namespace nimbus::kube
