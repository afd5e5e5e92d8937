// The controller's hold on all changes, while the management cluster may be older than its DPUs.
#pragma once

#include "api/group.h"

namespace nimbus::api {

struct Recovery {
  static constexpr Kind kind{version, "Recovery", "recoveries"};
  static constexpr const char* only_name = "restore";

  struct Spec {
    bool proceed = false;
    std::map<std::string, std::string> holders;  // By Machine: TENANT, or TENANT/CLUSTER.
  };

  struct Status {
    Ready ready;
    std::vector<std::string> silent_dpus;
    std::map<std::string, std::string> doubtful_machines;  // With the reason for each.

    Json to_json() const;
    bool operator==(const Status&) const = default;
  };

  Meta meta;
  Spec spec;
  Status status;

  static Recovery read(const Field& object);
};

}  // namespace nimbus::api
