// How a Membership's members are stored, and how a DPU confirms that it has them in force.
#pragma once

#include "config/network.h"

namespace nimbus::api {

// They are one text, with a line for each: its VTEP, its prefixes, its public keys, then any
// "@name,address,address". The API server stores and sends a text far more cheaply than a list of
// small objects.
std::string line_of(const config::Member& member);
std::vector<config::Member> read_member_lines(const Field& lines);

// What a DPU confirms about its peers' keys. Only while encryption is being turned on or off does
// it cover them all; otherwise just those in rotation, so that a new member unsettles no one.
std::string keys_digest(config::EncryptionMode mode, const std::vector<config::Member>& members);

// Under which a DPU reports that digest for a VPC at either end of an encrypted peering.
inline std::string peered_keys_name(const std::string& vpc_uid) { return "peered-" + vpc_uid; }

// What a DPU confirms about the holders of one NAT address.
std::string nat_digest(const std::vector<config::NatHolder>& holders);

}  // namespace nimbus::api
