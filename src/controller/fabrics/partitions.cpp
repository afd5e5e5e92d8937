#include "controller/fabrics/partitions.h"

#include "controller/model/backend.h"
#include "controller/model/frozen.h"

namespace nimbus::controller {
namespace {

using api::Guid, api::PKey, api::SubnetPartition;
using infiniband::PortKeys;

const PortKeys& keys_of(Guid guid, const std::map<Guid, PortKeys>& all) {
  static const PortKeys none;
  const auto found = all.find(guid);
  return found != all.end() ? found->second : none;
}

// In the adapter's table or the switch's. A link that is not active carries nothing, and the
// manager writes both tables before it makes it so.
std::vector<PKey> entries_on(const api::SubnetLink* link) {
  if (link == nullptr || !link->is_active) return {};
  std::vector<PKey> entries = link->pkeys;
  entries.insert(entries.end(), link->switch_pkeys.begin(), link->switch_pkeys.end());
  return entries;
}

bool may_share_a_partition(const api::Machine& one, const api::Machine& other) {
  const std::string& tenant = tenant_of(one);
  return &one == &other ||
         (!tenant.empty() && tenant != api::system_namespace && tenant == tenant_of(other));
}

// As when the status is from a backup, and the key has had a new owner since.
bool is_another_vpcs(const api::Fabric::Partition& stored, const api::Subnet& subnet) {
  const auto found = std::ranges::find(subnet.partitions, stored.pkey, &SubnetPartition::pkey);
  return found != subnet.partitions.end() && !found->members.empty() &&
         found->name.starts_with(SubnetPartition::prefix) &&
         found->name != SubnetPartition::name_for(stored.vpc_uid);
}

}  // namespace

PartitionPlanner::PartitionPlanner(const api::Fabric& fabric, const api::Subnet& subnet,
                                   const Cabling& cabling, const std::set<Guid>& changing,
                                   const World& world)
    : fabric_(fabric), subnet_(subnet), cabling_(cabling), changing_(changing), world_(world) {
  for (const api::Fabric::Partition& stored : fabric.status.partitions) {
    if (is_another_vpcs(stored, subnet)) continue;
    key_of_vpc_[stored.vpc_uid] = stored.pkey;
    tenant_of_key_[stored.pkey] = stored.vpc.namespace_name;
    ours_.insert(stored.pkey);
  }
  std::vector<SubnetPartition> configured;
  for (const SubnetPartition& partition : subnet.partitions) {
    if (!ours_.contains(partition.pkey) && !partition.name.starts_with(SubnetPartition::prefix))
      continue;
    ours_.insert(configured.emplace_back(partition).pkey);
    for (const SubnetPartition::Member& member : partition.members)
      if (member.is_limited) limited_.insert(member.guid);
  }
  configured_keys_ = infiniband::keys_by_port(configured);
  for (const CabledMachine& machine : cabling.machines) {
    vpcs_[machine.machine] = partitioned_vpcs_of(*machine.machine, world);
    for (const CabledPort& port : machine.ports)
      if (port.link != nullptr && port.link->is_active)
        for (const PKey entry : port.link->switch_pkeys)
          if (entry.base() != api::default_pkey && entry != PKey() && !ours_.contains(entry.base()))
            in_foreign_[entry.base()][machine.machine] |= entry.is_full();
  }
  plan_members();
}

void PartitionPlanner::plan_members() {
  std::map<PKey, SubnetPartition> by_key;
  for (const auto& [uid, key] : key_of_vpc_) by_key[key] = {key, SubnetPartition::name_for(uid)};
  for (const CabledMachine& machine : cabling_.machines) {
    const PortKeys of_machine = keys_for(machine);
    for (const CabledPort& port : machine.ports) {
      const Guid guid = port.record.guid;
      const PortKeys& keys =
          is_frozen(*machine.machine, world_) ? keys_of(guid, configured_keys_) : of_machine;
      for (const PKey key : keys.all)
        if (port.may_have_keys && by_key.contains(key))
          by_key.at(key).members.push_back({guid, key == keys.at_index0});
    }
  }
  for (auto& [key, partition] : by_key) {
    std::ranges::sort(partition.members);
    wanted_.push_back(std::move(partition));
  }
  wanted_keys_ = infiniband::keys_by_port(wanted_);
}

std::set<PKey> PartitionPlanner::keys_held_by(const CabledPort& port) const {
  std::set<PKey> held = keys_of(port.record.guid, configured_keys_).all;
  for (const PKey entry : entries_on(port.link))
    if (ours_.contains(entry.base())) held.insert(entry.base());
  return held;
}

// It joins nothing new while any of its ports still has another tenant's key.
PortKeys PartitionPlanner::keys_for(const CabledMachine& machine) const {
  std::set<PKey> held;
  for (const CabledPort& port : machine.ports) held.merge(keys_held_by(port));
  const bool has_anothers = std::ranges::any_of(held, [&](PKey key) {
    return !tenant_of_key_.contains(key) || tenant_of_key_.at(key) != tenant_of(*machine.machine);
  });
  PortKeys keys;
  for (const api::Vpc* vpc : vpcs_.at(machine.machine)) {
    const auto key = key_of_vpc_.find(vpc->meta.uid);
    if (key == key_of_vpc_.end() || (has_anothers && !held.contains(key->second))) continue;
    if (keys.all.empty()) keys.at_index0 = key->second;
    keys.all.insert(key->second);
  }
  return keys;
}

std::set<Guid> PartitionPlanner::misconfigured() const {
  std::set<Guid> ports = limited_;
  for (const Keys* some : {&wanted_keys_, &configured_keys_})
    for (const auto& [guid, keys] : *some)
      if (keys_of(guid, wanted_keys_) != keys_of(guid, configured_keys_)) ports.insert(guid);
  return ports;
}

std::set<PKey> PartitionPlanner::keys_in_use() const {
  std::set<PKey> keys;
  for (const SubnetPartition& partition : subnet_.partitions)
    if (!partition.members.empty() || !partition.name.starts_with(SubnetPartition::prefix))
      keys.insert(partition.pkey);
  for (const api::SubnetLink& link : subnet_.links)
    if (link.is_active)  // By the switch alone, or a host could claim to have every key.
      for (const PKey entry : link.switch_pkeys) keys.insert(entry.base());
  return keys;
}

// A VPC gets its key with its first Machine here, and keeps it for as long as it asks for one.
std::vector<api::Fabric::Partition> PartitionPlanner::allocate(int& unserved) const {
  std::set<PKey> taken = keys_in_use();
  std::map<PKey, api::Fabric::Partition> held;
  for (const api::Fabric::Partition& stored : fabric_.status.partitions) {
    if (!key_of_vpc_.contains(stored.vpc_uid)) continue;
    const api::Vpc* vpc = world_.vpcs.find(stored.vpc);
    const bool is_asked_for = vpc != nullptr && vpc->meta.uid == stored.vpc_uid &&
                              (is_unreadable(vpc) || asks_for_a_partition(*vpc, world_));
    if (is_asked_for || taken.contains(stored.pkey) || !changing_.empty())
      held[stored.pkey] = {stored.vpc, stored.vpc_uid, stored.pkey};
    taken.insert(stored.pkey);
  }
  std::map<Name, const api::Vpc*> without_a_key;
  for (const auto& [machine, vpcs] : vpcs_)
    for (const api::Vpc* vpc : vpcs)
      if (!key_of_vpc_.contains(vpc->meta.uid)) without_a_key[vpc->meta.id] = vpc;

  int next = fabric_.spec.keys.first;
  for (const auto& [id, vpc] : without_a_key) {
    // After a restore, or in a Fabric that is made anew, a VPC gets back the key that it is using.
    const auto own = std::ranges::find(subnet_.partitions, SubnetPartition::name_for(vpc->meta.uid),
                                       &SubnetPartition::name);
    const bool has_own = own != subnet_.partitions.end() && !held.contains(own->pkey);
    while (taken.contains(PKey{uint16_t(next)})) ++next;
    if (held.size() >= limits::max_partitions || (!has_own && next > fabric_.spec.keys.last)) {
      ++unserved;
      continue;
    }
    const PKey key = has_own ? own->pkey : PKey{uint16_t(next)};
    taken.insert(key);
    held[key] = {id, vpc->meta.uid, key};
  }
  std::vector<api::Fabric::Partition> partitions;
  for (auto& [key, partition] : held) partitions.push_back(std::move(partition));
  return partitions;
}

std::string PartitionPlanner::difference_on(const CabledPort& port) const {
  const Guid guid = port.record.guid;
  const PortKeys& wanted = keys_of(guid, wanted_keys_);
  // A link that shows another GUID is that one's Machine's concern, or an impostor's.
  if (port.link != nullptr && port.link->is_active && (!port.link->guid || port.link->guid == guid))
    if (std::string wrong = infiniband::difference_in_tables(*port.link, wanted, ours_);
        !wrong.empty())
      return wrong;
  if (wanted != keys_of(guid, configured_keys_) || limited_.contains(guid))
    return "the manager has it in other partitions";
  if (changing_.contains(guid)) return "the manager has yet to sweep the subnet";
  if (!port.may_have_keys && port.stray == nullptr) return "it has only just been found";
  return {};
}

std::string PartitionPlanner::leak_from(const CabledMachine& machine) const {
  for (const auto& [key, members] : in_foreign_) {
    const auto own = members.find(machine.machine);
    if (own == members.end()) continue;
    for (const auto& [other, is_full] : members)
      if ((is_full || own->second) && !may_share_a_partition(*machine.machine, *other))
        return fmt::format(
            "it can reach {} through the partition {}, which is not Nimbus's; take one out of "
            "that, or make both limited members",
            other->meta.id.name, key);
  }
  return {};
}

void PartitionPlanner::judge(const CabledMachine& machine, const MachineOnFabric* before,
                             MachineOnFabric& found) const {
  const PortKeys keys = keys_for(machine);
  std::string wrong;
  for (const api::Vpc* vpc : vpcs_.at(machine.machine)) {
    found.vpc_uids.push_back(vpc->meta.uid);
    if (!key_of_vpc_.contains(vpc->meta.uid))
      wrong = fmt::format("VPC {} has no key yet", vpc->meta.id.name);
    else if (!keys.all.contains(key_of_vpc_.at(vpc->meta.uid)))
      wrong = "its ports have yet to leave another tenant's partition";
  }
  found.keys = join(found.vpc_uids);
  for (const CabledPort& port : machine.ports) {
    const api::FabricPort& record = port.record;
    found.keys += port.may_have_keys ? '+' : '-';
    if (!cabling_.switches.contains(record.place.switch_guid)) {
      found.membership = {std::nullopt, "SwitchUnreachable",
                          fmt::format("switch {} does not answer", record.switch_name)};
      return;
    }
    if (const std::string difference = wrong.empty() ? difference_on(port) : "";
        !difference.empty())
      wrong = fmt::format("for {} on {}, {}", record.guid, record.where(), difference);
  }

  found.is_confirmed = wrong.empty();
  const bool was_in_force = before != nullptr && before->keys == found.keys &&
                            (before->is_confirmed || before->membership.fails());
  if (!found.is_confirmed && was_in_force)
    found.membership = {false, api::membership::drifted, wrong};
  else if (!found.is_confirmed)
    found.membership = {std::nullopt, api::membership::applying, wrong};
  else if (const std::string leak = leak_from(machine); !leak.empty())
    found.membership = {false, "ForeignPartition", leak};
  else if (keys.all.empty())
    found.membership = {true, "Isolated", "its InfiniBand ports reach only the subnet manager"};
  else
    found.membership = {true, "Isolated",
                        fmt::format("its InfiniBand ports are in {}", join(keys.all))};
}

}  // namespace nimbus::controller
