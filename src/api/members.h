// How a Membership's members are stored, and how a DPU confirms that it has them in force.
#pragma once

#include "config/network.h"

namespace nimbus::api {

// They are one text, with a line for each: its VTEP, its prefixes, then its public keys. The API
// server stores and sends a text far more cheaply than a list of small objects.
std::string line_of(const config::Member& member);
std::vector<config::Member> read_member_lines(const Field& lines);

// What a DPU confirms about its peers' keys. Only while encryption is being turned on or off does
// it cover them all; otherwise just those in rotation, so that a new member unsettles no one.
std::string keys_digest(config::EncryptionMode mode, const std::vector<config::Member>& members);

// What a DPU confirms about the holders of one NAT address.
std::string nat_digest(const std::vector<config::NatHolder>& holders);

}  // namespace nimbus::api
