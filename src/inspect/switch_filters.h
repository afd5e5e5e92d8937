// The filters that keep each switch port to the VTEP that is cabled to it. DPUs tell members apart
// by that address, so without them one DPU could take or forge another's traffic.
#pragma once

#include "api/dpu.h"

namespace nimbus::inspect {

struct SwitchPort {
  std::string name;
  Ip4 vtep;

  // From "PORT=DPU", or "PORT=VTEP" for another router.
  static SwitchPort parse(const std::string& text, const kube::Objects<api::Dpu>& dpus);
};

// Of routes. They go after the switch's own `router bgp`.
std::string frr_filters(const std::vector<SwitchPort>& ports);
// Of packets. Loading them again replaces those of the same ports.
std::string nftables_filters(const std::vector<SwitchPort>& ports);

}  // namespace nimbus::inspect
