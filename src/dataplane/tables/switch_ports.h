// Between which ports the card's embedded switch can carry packets by itself.
#pragma once

#include "config/platform.h"

namespace nimbus::dataplane {

class SwitchPorts {
 public:
  void join(PortId from, PortId to, Family family) {
    reach_[static_cast<size_t>(family)][index(from)] |= 1U << index(to);
  }

  bool joins(PortId from, PortId to, Family family) const {
    return (reach_[static_cast<size_t>(family)][index(from)] >> index(to) & 1) != 0;
  }

  // `barred` has a bit for each port.
  SwitchPorts without(uint32_t barred) const {
    SwitchPorts rest = *this;
    for (auto& of_family : rest.reach_)
      for (size_t from = 0; from < max_ports; ++from)
        of_family[from] &= (barred >> from & 1) != 0 ? 0 : ~barred;
    return rest;
  }

  bool operator==(const SwitchPorts&) const = default;

 private:
  std::array<std::array<uint32_t, max_ports>, 2> reach_{};
};

}  // namespace nimbus::dataplane
