// What iPXE runs.
#pragma once

#include "api/dpu.h"

namespace nimbus::dpu_operator {

std::string boot_script(const api::BootOrder& order, Family family);

}  // namespace nimbus::dpu_operator
