// OpenSM's partitions.conf (opensm(8), "Partition configuration"), which Nimbus shares with an
// admin. If OpenSM cannot parse it, every port becomes a full member of the default partition.
#pragma once

#include <set>

#include "api/subnet.h"

namespace nimbus::fabric_agent {

// Those that have a key. Members are listed only for Nimbus's own.
std::vector<api::SubnetPartition> partitions_in(std::string_view file);

bool is_ours(const api::SubnetPartition& partition);

// All of the file but Nimbus's partitions, and whatever else has one of `keys`.
std::string others_in(std::string_view file, const std::set<api::PKey>& keys);

// OpenSM gives no sign of having read the file. So each version puts OpenSM's own port into a
// partition with another key, the marker, which is then seen in that port's table.
std::string write_partitions(const std::vector<api::SubnetPartition>& ours, api::PKey marker,
                             std::string_view others);

// One that is in neither the file nor `own_table`, and comes after the file's own or else `last`.
api::PKey next_marker(api::PKey last, std::string_view file,
                      const std::vector<api::PKey>& own_table);

}  // namespace nimbus::fabric_agent
