#include "controller/pools/usage.h"

namespace nimbus::controller {

std::map<UsageKind, int> machines_in_use(const World& world) {
  std::map<UsageKind, int> reserved;
  for (const api::Cluster& cluster : world.clusters)
    if (const api::Zone* zone = world.zone_of(cluster))
      for (const api::Allowance& one : cluster.spec.reservation)
        reserved[{cluster.meta.id.namespace_name, zone->meta.id.name, one.instance_type,
                  "reserved"}] += one.nodes;

  std::map<UsageKind, int> in_use;
  for (const api::Machine& machine : world.machines) {
    if (!api::is_serving(machine.status.state) || machine.status.disruption.is_replaced()) continue;
    UsageKind kind{machine.is_managed() ? machine.status.holder.tenant : machine.spec.tenant,
                   api::zone_object_name(machine.spec.zone), machine.spec.instance_type,
                   "reserved"};
    if (machine.pool_claim() != nullptr && machine.pool_claim()->is_spot)
      kind.billing_class = "spot";
    else if (reserved[kind]-- <= 0)
      kind.billing_class = "on-demand";
    ++in_use[kind];
  }
  return in_use;
}

}  // namespace nimbus::controller
