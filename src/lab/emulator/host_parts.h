#pragma once

namespace nimbus::lab {

// Shows a host's agent a CPU, a DIMM, a GPU, a NIC, InfiniBand ports and a drive, as Linux would.
void show_parts(int machine);

}  // namespace nimbus::lab
