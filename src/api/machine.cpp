#include "api/machine.h"

#include "base/json.h"

namespace nimbus::api {

std::string PoolClaim::pool_path() const { return cluster.text() + "/" + pool; }

Json Machine::assignment_patch(const Name& cluster, const std::optional<PoolClaim>& claim) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"spec",
           {{"tenant", or_null(cluster.namespace_name)},
            {"cluster", or_null(cluster.name)},
            {"pool", claim ? claim->to_json() : Json()}}}};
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

bool Machine::replaces(const Machine& other) const {
  if (!spec.pool || spec.pool->replaces != other.meta.id.name) return false;
  return spec.pool->since >
         (other.pool_claim() != nullptr ? other.pool_claim()->since : other.status.released_claim);
}

std::map<std::string, BmcAccess> Machine::bmcs() const {
  if (!spec.bmc) return {};
  std::map<std::string, BmcAccess> all{{the_host, *spec.bmc}};
  for (const MachineDpu& dpu : spec.dpus) all[dpu.name] = dpu.bmc;
  return all;
}

}  // namespace nimbus::api
