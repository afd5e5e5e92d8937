// Finds the Binding of the interface that a Machine's host boots from.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

std::optional<LiveBinding> primary_binding(const api::Machine& machine, const World& world);

}  // namespace nimbus::controller
