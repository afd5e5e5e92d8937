// Reads what can be read of an object that a newer release or a faulty writer has stored. Taking it
// for deleted would free all that it holds.
#pragma once

#include <functional>

#include "kube/object.h"

namespace nimbus::kube {

// Calls `read` on copies of `object`, each without the value that failed the last. Returns whether
// one succeeded.
bool read_without_bad_fields(const Field& object, const std::function<void(const Field&)>& read,
                             ReadError& error);

// Its meta.read_error says if it is not whole. With nothing to be salvaged, it is `last_known`.
template <class T>
T read_or_salvage(const Field& object, const T* last_known = nullptr, bool may_salvage = true) {
  const Field root(object.json());
  try {
    return T::read(root);
  } catch (const Failure& problem) {
    ReadError error{problem.what()};
    T found = last_known != nullptr ? *last_known : T();
    const auto read = [&](const Field& rest) { found = T::read(rest); };
    if (may_salvage && !read_without_bad_fields(root, read, error)) error = {problem.what()};
    found.meta = Meta::read(root);
    found.meta.read_error = std::move(error);
    return found;
  }
}

}  // namespace nimbus::kube
