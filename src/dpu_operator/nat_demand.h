// Works out, from the data plane's status, which host ports need another NAT block and which have
// one to spare.
#pragma once

#include "api/dpu.h"

namespace nimbus::dpu_operator {

class NatDemand {
 public:
  // Longer than the pauses between a job's bursts.
  static constexpr Duration quiet_period = 5min;

  // An api::nat_demand, by host port.
  std::map<std::string, std::string> observe(const Field& status, Instant now);

 private:
  std::map<std::string, Instant> quiet_since_;
};

}  // namespace nimbus::dpu_operator
