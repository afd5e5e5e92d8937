// What a host's loader runs, and what that tells the kernel.
#pragma once

#include "api/dpu.h"

namespace nimbus::api {

std::string ipxe_script(const BootOrder& order, Family family);
std::string grub_config(const BootOrder& order, Family family);

// For cloud-init: DHCP on each of the host's interfaces on a DPU, and on no other.
std::string network_config(const BootOrder& order);

}  // namespace nimbus::api
