// Keys, certificates and requests for them, all in PEM.
#pragma once

#include <string>

#include "base/time.h"

namespace nimbus::x509 {

std::string new_key();

// For a subject that is this common name alone.
std::string request_for(const std::string& key, const std::string& common_name);

// The common name of a request that is signed by its own key and asks for nothing more; else empty.
std::string sole_name_in(const std::string& request);

// For a server at that IP address. It is its own authority, and good whatever a client's clock
// says.
std::string self_signed(const std::string& key, const std::string& common_name,
                        const std::string& address);

std::string common_name_of(const std::string& certificate);

struct Validity {
  WallTime first;
  WallTime last;
};
Validity validity_of(const std::string& certificate);

std::string public_key_of(const std::string& certificate);

}  // namespace nimbus::x509
