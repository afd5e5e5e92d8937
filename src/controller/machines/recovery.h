// Notices that the management cluster may have been restored from a backup, and brings it and the
// DPUs to agree again. Until they do, what looks free may be in use.
#pragma once

#include "api/operations.h"
#include "controller/addresses/records.h"

namespace nimbus::controller {

// Whether the DPUs' heartbeats show that nothing has been lost since `trusted`, when a controller
// last had no doubt. Only those count that are newer than `earlier`, as a backup may be seconds
// old. `has_waited` is whether every DPU that runs has had time to be heard.
bool is_vouched_for(const World& world, const Objects<kube::Lease>& earlier, WallTime trusted,
                    bool has_waited);

bool are_most_ahead(const World& world);

// Each part is empty until those before it have been stored.
struct RecoveryPlan {
  api::Recovery::Status status;
  // Of doubtful Machines. One that no admin has named a holder for is parked, or with no BMC, only
  // loses its tenant.
  std::map<std::string, api::Holder> assignments;
  std::map<std::string, api::Machine::Status> statuses;
  std::map<std::string, api::Dpu::Spec> specs;
  // With the public addresses that DPUs are about to give up, and that the backup does not know of.
  AddressRecords records;
  std::map<std::string, std::string> calls;  // DPUs' new recovery annotations.
  bool is_reverting = false;
  bool is_over = false;
};

RecoveryPlan plan_recovery(const api::Recovery& recovery, const World& world, WallTime now);

}  // namespace nimbus::controller
