#include "infiniband/tables.h"

namespace nimbus::infiniband {
namespace {

std::string difference_in_table(const char* holder, const std::vector<api::PKey>& table,
                                const PortKeys& wanted, const std::set<api::PKey>& ours) {
  for (const api::PKey entry : table)
    if (ours.contains(entry.base()) && !wanted.all.contains(entry.base()))
      return fmt::format("{} has the key {}, which is not its own", holder, entry.base());
  for (const api::PKey key : wanted.all)
    if (std::ranges::count(table, key.full()) == 0)
      return fmt::format("{} lacks the key {}", holder, key);
  return {};
}

}  // namespace

std::map<api::Guid, PortKeys> keys_by_port(const std::vector<api::SubnetPartition>& partitions) {
  std::map<api::Guid, PortKeys> keys;
  for (const api::SubnetPartition& partition : partitions) {
    for (const api::SubnetPartition::Member& member : partition.members) {
      keys[member.guid].all.insert(partition.pkey);
      if (member.is_at_index0) keys[member.guid].at_index0 = partition.pkey;
    }
  }
  return keys;
}

std::string difference_in_tables(const api::SubnetLink& link, const PortKeys& wanted,
                                 const std::set<api::PKey>& ours) {
  std::string difference = difference_in_table("the switch", link.switch_pkeys, wanted, ours);
  if (!difference.empty() || !link.guid) return difference;
  difference = difference_in_table("the adapter", link.pkeys, wanted, ours);
  if (difference.empty() && wanted.all.contains(wanted.at_index0) &&
      link.pkeys.front().base() != wanted.at_index0)
    return fmt::format("the adapter does not have the key {} at index 0", wanted.at_index0);
  return difference;
}

int gbps_of(int lanes, std::string_view speed) {
  static const std::map<std::string_view, double> of_a_lane{
      {"SDR", 2.5}, {"DDR", 5},  {"QDR", 10},  {"FDR10", 10}, {"FDR", 14},
      {"EDR", 25},  {"HDR", 50}, {"NDR", 100}, {"XDR", 200}};
  return of_a_lane.contains(speed) ? static_cast<int>(lanes * of_a_lane.at(speed)) : 0;
}

}  // namespace nimbus::infiniband
