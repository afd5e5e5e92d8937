#pragma once

#include <string>
#include <string_view>

namespace nimbus::attestation {

// The SHA-256 by which UEFI measures a program: that of its PE file, less its checksum and its
// signatures. Empty for a file that is not in that format.
std::string authenticode_digest(std::string_view file);

}  // namespace nimbus::attestation
