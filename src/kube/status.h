// Writing a status: only when it differs, and with its Ready condition's bookkeeping filled in.
#pragma once

#include "base/json.h"
#include "kube/client.h"

namespace nimbus::kube {

// Returns whether `wanted` then differs from what is stored.
template <class T>
bool complete_status(const T& object, typename T::Status& wanted, WallTime now) {
  const Ready& before = object.status.ready;
  const bool flipped = before.since.empty() || before.ok != wanted.ready.ok;
  wanted.ready.observed_generation = object.meta.generation;
  wanted.ready.since = flipped ? timestamp(now) : before.since;
  return wanted != object.status || object.meta.needs_migration;
}

// Returns the stored object, if there was anything to write.
template <class T>
std::optional<Field> update_status(const Client& client, const T& object,
                                   typename T::Status wanted) {
  if (!complete_status(object, wanted, client.scheduler().wall_time()) && !object.meta.read_error)
    return std::nullopt;
  return client.set_status(T::kind, object.meta, wanted.to_json());
}

}  // namespace nimbus::kube
