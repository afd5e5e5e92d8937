// Keys, certificates and requests for them, all in PEM.
#pragma once

#include <string>
#include <vector>

#include "base/time.h"

namespace nimbus::x509 {

std::string new_key();
std::string public_half_of(const std::string& key);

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

struct Identity {
  std::string certificate;
  std::string key;
};

struct Profile {
  std::string common_name;
  std::string organisation;  // To Kubernetes, the holder's group.
  // Such as "IP:192.0.2.1" and "DNS:example". Only with some can it serve; all can be a client.
  std::vector<std::string> names;
};

Identity new_authority(const std::string& common_name, Validity validity);
Identity issue(const Identity& authority, const Profile& profile, Validity validity);

std::string public_key_of(const std::string& certificate);

}  // namespace nimbus::x509
