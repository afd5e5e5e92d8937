// What the measurements of the lab have in common.
#pragma once

#include "api/group.h"
#include "base/process.h"
#include "kube/client.h"
#include "kube/lease.h"
#include "lab/place.h"

namespace nimbus::bench {

inline Command nimbus_lab(Command words) {
  words.insert(words.begin(), {lab::program("nimbus"), "lab"});
  return words;
}

template <class Action>
double seconds_for(Action action) {
  const Instant start = Clock::now();
  action();
  return seconds(Clock::now() - start);
}

inline void await(std::string_view what, const std::function<bool()>& condition,
                  Duration step = 100ms) {
  if (!eventually(condition, 60s, step)) fail("gave up waiting for {}", what);
}

// Of one of the controller's Leases.
inline void await_renewal(const kube::Client& client, const std::string& lease) {
  const auto version = [&] {
    return kube::resource_version(
        client.get(kube::Lease::kind, {api::system_namespace, lease}).value());
  };
  const uint64_t before = version();
  await("the renewal of " + lease, [&] { return version() != before; }, 10ms);
}

inline void await_ready(const kube::Client& client, const kube::Kind& kind, const kube::Name& id) {
  const auto is_ready = [&] {
    const auto object = client.get(kind, id);
    return object && kube::Ready::read((*object)["status"]).ok;
  };
  await(id.text(), is_ready, 5ms);
}

}  // namespace nimbus::bench
