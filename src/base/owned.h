// Owns a handle of a C library.
#pragma once

#include <memory>

namespace nimbus {

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};

template <class T, auto Release>
using Owned = std::unique_ptr<T, Releaser<Release>>;

}  // namespace nimbus
