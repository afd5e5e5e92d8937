// Finds what has changed between two snapshots of a cache.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// Either is null if the object is missing from that side.
template <class T>
struct Change {
  const T* before;
  const T* after;

  const T& latest() const { return after != nullptr ? *after : *before; }
  const Name& id() const { return latest().meta.id; }
  bool is_an_update() const {
    return before != nullptr && after != nullptr && before->meta.uid == after->meta.uid;
  }
  bool is_of_spec() const {
    return !is_an_update() || before->meta.generation != after->meta.generation;
  }
  bool is_only_of_status() const {
    return !is_of_spec() && before->meta.labels == after->meta.labels &&
           before->meta.finalizers == after->meta.finalizers &&
           before->meta.deleting == after->meta.deleting &&
           before->meta.read_error == after->meta.read_error;
  }
};

// A cache never edits an object in place, so an unchanged one has the same address.
template <class T>
std::vector<Change<T>> changes_in(const Objects<T>& before, const Objects<T>& after) {
  std::vector<Change<T>> changes;
  if (after.is_copy_of(before)) return changes;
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

}  // namespace nimbus::controller
