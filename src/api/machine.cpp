#include "api/machine.h"

namespace nimbus::api {

std::string PoolClaim::pool_path() const { return cluster.text() + "/" + pool; }

Machine::Spec Machine::assigned_to(const Name& cluster, std::optional<PoolClaim> claim) const {
  Spec wanted = spec;
  wanted.tenant = cluster.namespace_name;
  wanted.cluster = cluster.name;
  wanted.pool = std::move(claim);
  wanted.order.reset();
  return wanted;
}

bool Machine::is_managed() const { return spec.bmc.has_value(); }

Name Machine::cluster_id() const { return {spec.tenant, spec.cluster}; }

bool Machine::has_released_claim() const {
  return spec.pool && spec.pool->since == status.released_claim;
}

const PoolClaim* Machine::pool_claim() const {
  const bool is_claimed = spec.pool && spec.pool->cluster == cluster_id() && !has_released_claim();
  return is_claimed ? &*spec.pool : nullptr;
}

const OrderClaim* Machine::order_claim() const {
  const bool is_claimed =
      spec.order && spec.order->order.namespace_name == spec.tenant && spec.cluster.empty();
  return is_claimed ? &*spec.order : nullptr;
}

// Not in a release, which boots the platform's own image.
bool Machine::is_open_to(const std::string& namespace_name) const {
  const bool is_in_use = status.state == State::delivery || is_serving(status.state);
  return is_managed() &&
         (namespace_name == system_namespace ||
          (is_in_use && status.holder.tenant == namespace_name && spec.tenant == namespace_name));
}

bool Machine::replaces(const Machine& other) const {
  if (!spec.pool || spec.pool->replaces != other.meta.id.name) return false;
  return spec.pool->since >
         (other.pool_claim() != nullptr ? other.pool_claim()->since : other.status.released_claim);
}

std::string Machine::location(const std::string& level) const {
  const BackendStatus& found = status.backend;
  if (!found.fabric.empty()) {
    if (level == "flavor") return "infiniband";
    if (level == "fabric") return found.fabric;
    if (level == "superpod") return found.superpod;
    if (level == "leafgroup") return found.leafgroup;
  }
  return value_in(spec.topology, level);
}

std::map<std::string, BmcAccess> Machine::bmcs() const {
  if (!spec.bmc) return {};
  std::map<std::string, BmcAccess> all{{the_host, *spec.bmc}};
  for (const MachineDpu& dpu : spec.dpus) all[dpu.name] = dpu.bmc;
  return all;
}

}  // namespace nimbus::api
