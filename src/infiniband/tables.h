// Compares the keys that a port has with those that it should have.
#pragma once

#include <set>

#include "api/subnet.h"

namespace nimbus::infiniband {

// The partitions that one port is to be a full member of.
struct PortKeys {
  std::set<api::PKey> all;
  api::PKey at_index0;

  bool operator==(const PortKeys&) const = default;
};

std::map<api::Guid, PortKeys> keys_by_port(const std::vector<api::SubnetPartition>& partitions);

// The first way in which the tables at the ends of a link are wrong, as in "its switch lets 0x1000
// through"; empty if there is none. Keys that are not among `ours` are left to whoever set them.
std::string difference_in_tables(const api::SubnetLink& link, const PortKeys& wanted,
                                 const std::set<api::PKey>& ours);

// What a link of that width, such as 4, carries at a speed such as "NDR". Zero if that is unknown.
int gbps_of(int lanes, std::string_view speed);

}  // namespace nimbus::infiniband
