// The loop that decides who may act as each DPU's operator: it binds roles, takes them away, and
// approves certificates. Its key is a DPU.
#pragma once

#include "controller/loops/grant_pace.h"
#include "controller/model/dpu_plan.h"
#include "controller/runtime/batch.h"

namespace nimbus::controller {

class AccessLoop {
 public:
  AccessLoop(Writer& writer, const std::function<bool()>& is_trusted);

  void notice(const Snapshot& before, const Snapshot& after);

  Loop loop;

 private:
  void reconcile(Pass& pass);
  void reconcile_dpu(Pass& pass);
  void admit_new_dpus(Pass& pass);

  Scheduler& scheduler_;
  GrantPace pace_;
  std::set<std::string> new_dpus_;  // Those that have no role yet.
};

// A step of the networks loop, as what a role opens must change just before its DPU does. Each
// operator that has a role gets the Memberships that the plan needs, or loses all with its DPU.
void store_operator_rules(Pass& pass, const DpuPlan& plan);

}  // namespace nimbus::controller
