// The ways to each VTEP. Every tunnelled packet asks, so the answer is one load away.
#pragma once

#include <bit>
#include <map>

#include "config/platform.h"

namespace nimbus::dataplane {

// A size that is a power of two makes the choice among them quicker.
struct alignas(16) UnderlayPath {
  PortId uplink{};
  Mac source;
  Mac next_hop;

  auto operator<=>(const UnderlayPath&) const = default;
};

using UnderlayRoutes = std::map<Ip4, std::vector<UnderlayPath>>;

class Underlay {
 public:
  explicit Underlay(const UnderlayRoutes& routes = {})
      : slots_(std::bit_ceil(2 * routes.size() + 1)), mask_(slots_.size() - 1) {
    for (const auto& [vtep, paths] : routes) slots_[place_of(vtep)] = {vtep, paths};
  }

  // Null if there is none.
  const std::vector<UnderlayPath>* find(Ip4 vtep) const {
    const Slot& slot = slots_[place_of(vtep)];
    return slot.paths.empty() ? nullptr : &slot.paths;
  }

 private:
  struct Slot {
    Ip4 vtep;
    std::vector<UnderlayPath> paths;
  };

  // Its slot, or a free one. VTEPs come from one range, so their low bits seldom collide; the high
  // ones are mixed in for those that do not.
  size_t place_of(Ip4 vtep) const {
    const uint32_t number = vtep.number();
    size_t at = (number + (number >> 8) * 0x9e3779b1U) & mask_;
    while (slots_[at].vtep != vtep && !slots_[at].paths.empty()) at = (at + 1) & mask_;
    return at;
  }

  std::vector<Slot> slots_;
  size_t mask_;
};

}  // namespace nimbus::dataplane
