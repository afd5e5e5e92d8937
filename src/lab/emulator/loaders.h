// Follows a chain of loaders as they would themselves: shim and GRUB, or iPXE. Under secure boot it
// refuses, by sbverify, each that no trusted key has signed, and then the kernel.
#pragma once

#include "attestation/event_log.h"

namespace nimbus::lab {

struct Loaded {
  std::string command_line;
  std::string image;
  std::vector<attestation::Event> measured;  // What the firmware and GRUB have run and read.
};

Loaded run_loader(const std::string& url, const std::string& keys);

}  // namespace nimbus::lab
