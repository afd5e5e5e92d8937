// What is done about drift in a Machine that is at rest. Until it is gone, the Node is cordoned.
#pragma once

#include "controller/machines/programs.h"

namespace nimbus::controller {

struct Remedy {
  api::State state{};
  Steps steps;
  std::string cause;
};

// Nothing if there is no drift, if it is another part's to mend, or if the Node is busy.
std::optional<Remedy> remedy_for(const MachineContext& context);

// How a Machine at rest takes up its status's update.
Remedy way_to_update(const MachineContext& context);

// Whether going from one to the other stops a Node's traffic.
bool is_disruptive(const api::Profile& from, const api::Profile& to);

}  // namespace nimbus::controller
