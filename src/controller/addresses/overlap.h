// Finds the prefixes of an ordered map that overlap a given one, without looking at the rest.
#pragma once

#include <map>

#include "net/address.h"

namespace nimbus::controller {

// Calls `test(key, value)` for each of them, until that returns true.
template <class Value, class Test>
bool any_overlap(const std::map<Prefix, Value>& all, const Prefix& prefix, const Test& test) {
  auto at = all.lower_bound(prefix);
  for (auto inner = at; inner != all.end() && prefix.contains(inner->first); ++inner)
    if (test(inner->first, inner->second)) return true;

  // One that contains it comes before it, and also contains all that lie between.
  for (Prefix around = prefix; at != all.begin() && (--at)->first.family() == prefix.family();) {
    const auto& [earlier, value] = *at;
    if (earlier.contains(prefix)) {
      if (test(earlier, value)) return true;
      continue;
    }
    while (!around.contains(earlier)) around = Prefix(around.first(), around.length() - 1);
    at = all.upper_bound(around);
  }
  return false;
}

}  // namespace nimbus::controller
