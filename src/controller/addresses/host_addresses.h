// Gives a Machine its share of each of a VPC's host prefixes.
#pragma once

#include <set>

#include "controller/model/world.h"

namespace nimbus::controller {

// The lowest block of that length in `pool` that overlaps nothing in `taken`.
std::optional<Prefix> first_free_block(const Prefix& pool, unsigned length,
                                       const std::set<Prefix>& taken);

// Returns `interface` with a share of each of `shares`, keeping those that it has. Fails with a
// message for the tenant if one is full.
Result<config::Interface> with_addresses(config::Interface interface, const api::Vpc& vpc,
                                         const std::vector<api::HostPrefix>& shares,
                                         const api::Zone& zone, const std::set<Prefix>& taken);

}  // namespace nimbus::controller
