// Takes a lab whose boxes are running to one whose Machines are ready, and shows how it goes.
#pragma once

#include "lab/blueprint.h"

namespace nimbus::lab {

void install(const Supplies& supplies);

}  // namespace nimbus::lab
