// What the control socket tells of flows and rules.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

struct FlowUsage {
  size_t flows = 0;
  bool is_full = false;
  // In use, by block and protocol.
  std::array<std::array<size_t, nat_protocols.size()>, limits::max_nat_blocks> nat_ports{};
  bool lacks_nat_ports = false;  // It has lately refused a connection for that reason.
};

// By port.
std::vector<FlowUsage> flow_usage(const config::Platform& platform, const OnWorker& on_worker);

// The one on the request's `port`. It fails unless that has the request's `id`, if there is one.
const Attachment& attachment_named(const Field& request, const Tables& tables);

// One page, with the cursor of the next if there may be more.
Json flows_report(const Field& request, const config::Platform& platform, const Tables& tables,
                  const OnWorker& on_worker);

Json rules_report(const Field& request, const Tables& tables);

// A page of one attachment's flows or rules, for its tenant. It fits in a DPU's status.
Json attachment_report(const Field& request, const config::Platform& platform, const Tables& tables,
                       const OnWorker& on_worker);

}  // namespace nimbus::dataplane
