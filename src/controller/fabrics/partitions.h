// Gives VPCs their keys, says what the manager's partitions should be, and judges each Machine's
// ports by what has been read back.
#pragma once

#include "controller/fabrics/cabling.h"
#include "controller/model/fabric_view.h"
#include "infiniband/tables.h"

namespace nimbus::controller {

class PartitionPlanner {
 public:
  // `changing` has the ports that a change has been sent for, until a reading is known to show it.
  PartitionPlanner(const api::Fabric& fabric, const api::Subnet& subnet, const Cabling& cabling,
                   const std::set<api::Guid>& changing, const World& world);

  // With only the keys that the Fabric's status has stored.
  const std::vector<api::SubnetPartition>& wanted() const { return wanted_; }
  // The ports that the manager has configured otherwise.
  std::set<api::Guid> misconfigured() const;

  // What the Fabric's status is to store. `unserved` counts the VPCs that there is no key for.
  std::vector<api::Fabric::Partition> allocate(int& unserved) const;

  // Fills in all that is about partitions. `before` is what was found last, if anything was.
  void judge(const CabledMachine& machine, const MachineOnFabric* before,
             MachineOnFabric& found) const;

 private:
  using Keys = std::map<api::Guid, infiniband::PortKeys>;

  void plan_members();
  infiniband::PortKeys keys_for(const CabledMachine& machine) const;
  std::set<api::PKey> keys_held_by(const CabledPort& port) const;
  std::set<api::PKey> keys_in_use() const;
  std::string difference_on(const CabledPort& port) const;
  std::string leak_from(const CabledMachine& machine) const;

  const api::Fabric& fabric_;
  const api::Subnet& subnet_;
  const Cabling& cabling_;
  const std::set<api::Guid>& changing_;
  const World& world_;
  std::map<std::string, api::PKey> key_of_vpc_;  // By UID.
  std::map<api::PKey, std::string> tenant_of_key_;
  std::set<api::PKey> ours_;  // Also those that the manager has, and the status has lost.
  std::map<const api::Machine*, std::vector<const api::Vpc*>> vpcs_;
  std::vector<api::SubnetPartition> wanted_;
  Keys wanted_keys_;
  Keys configured_keys_;
  std::set<api::Guid> limited_;  // Those that are configured as limited members of one of ours.
  // For each key that is not ours, the Machines that have it, and whether as a full member.
  std::map<api::PKey, std::map<const api::Machine*, bool>> in_foreign_;
};

}  // namespace nimbus::controller
