// What a host's loader runs, and what that tells the kernel.
#pragma once

#include "api/dpu.h"

namespace nimbus::dpu_operator {

std::string ipxe_script(const api::BootOrder& order, Family family);
std::string grub_config(const api::BootOrder& order, Family family);

// For cloud-init: DHCP on each of the host's interfaces on a DPU, and on no other.
std::string network_config(const api::BootOrder& order);

}  // namespace nimbus::dpu_operator
