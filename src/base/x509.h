// Keys, certificates and requests for them, all in PEM.
#pragma once

#include <string>

#include "base/time.h"

namespace nimbus::x509 {

std::string new_key();

// For a subject that is this common name alone.
std::string request_for(const std::string& key, const std::string& common_name);

// Whether it is signed by its own key, and asks for that subject and no extension.
bool asks_only_for(const std::string& request, const std::string& common_name);

struct Validity {
  WallTime first;
  WallTime last;
};
Validity validity_of(const std::string& certificate);

std::string public_key_of(const std::string& certificate);

}  // namespace nimbus::x509
