// As much of a Service as a load balancer needs.
#pragma once

#include "kube/condition.h"

namespace nimbus::kube {

struct Service {
  static constexpr Kind kind{"v1", "Service", "services"};

  Meta meta;
  Labels annotations;
  bool wants_load_balancer = false;  // Of whoever is the default.
  bool is_local = false;             // A Node sends its traffic only to Pods of its own.
  Labels selector;
  std::vector<std::string> families;
  std::string asked_address;
  std::vector<std::string> addresses;  // Those in its status.
  Conditions conditions;

  static Service read(const Field& object);
};

}  // namespace nimbus::kube
