// DataplaneRollouts. A DPU is asked by an annotation, and its operator answers in its status.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

struct DataplanePlan {
  std::map<std::string, api::DataplaneRollout::Status> statuses;
  // By DPU, the annotations that are to change. They follow from the statuses that are stored.
  std::map<std::string, std::string> requests;
};

// No deadline runs from before `since`, when this controller began.
DataplanePlan plan_dataplane_rollouts(const Objects<api::DataplaneRollout>& rollouts,
                                      const World& world, WallTime since, WallTime now);

}  // namespace nimbus::controller
