// Works out which tenants a pass has to plan, from what has changed since the last one.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Either is null if the object is missing from that side.
template <class T>
struct Change {
  const T* before;
  const T* after;
};

// A cache never edits an object in place, so an unchanged one has the same address.
template <class T>
std::vector<Change<T>> changes_in(const Objects<T>& before, const Objects<T>& after) {
  std::vector<Change<T>> changes;
  auto old = before.begin();
  for (const T& object : after) {
    for (; old != before.end() && &*old != &object && (*old).meta.id < object.meta.id; ++old)
      changes.push_back({&*old, nullptr});
    const bool is_known =
        old != before.end() && (&*old == &object || (*old).meta.id == object.meta.id);
    if (!is_known || &*old != &object) changes.push_back({is_known ? &*old : nullptr, &object});
    if (is_known) ++old;
  }
  for (; old != before.end(); ++old) changes.push_back({&*old, nullptr});
  return changes;
}

// `before` is the World at the start of the last pass, so that pass's own writes count as changes.
Scope scope_of_changes(const World& before, const World& after);

}  // namespace nimbus::controller
