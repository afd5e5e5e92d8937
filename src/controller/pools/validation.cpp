// Says what `kubectl apply` could not know: whether the Zone has what a pool asks for.
#include "controller/clusters/attachments.h"
#include "controller/clusters/pool_metadata.h"
#include "controller/pools/profiles.h"
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

constexpr size_t max_pools = api::NodePool::max_in_a_cluster;

void refuse_pool(Pool& pool, const std::string& cause, std::initializer_list<const char*> news) {
  pool.takes_machines = false;
  pool.report("Validated", not_ready("Invalid", "{}", cause), news);
}

// The fewest that a Machine of its type has.
size_t interfaces_of(const Pool& pool) {
  size_t fewest = SIZE_MAX;
  for (const api::Machine& machine : pool.site.world.machines) {
    if (machine.spec.instance_type != pool.spec().instance_type ||
        pool.site.world.zone(machine.spec.zone) != &pool.site.zone)
      continue;
    size_t count = 0;
    for (const api::MachineDpu& dpu : machine.spec.dpus) count += dpu.interfaces.size();
    fewest = std::min(fewest, count);
  }
  return fewest;
}

Result<void> check_vpcs(const Pool& pool) {
  const Site& site = pool.site;
  const std::vector<std::string> names = further_vpcs(pool.object, site.cluster);
  if (names.empty()) return {};
  if (const size_t interfaces = interfaces_of(pool); names.size() >= interfaces)
    return error("a {} has {} interfaces, and its cluster's VPC takes one",
                 pool.spec().instance_type, interfaces);
  std::vector<Prefix> taken = site.world.vpcs.find(site.cluster.vpc_id())->address_space();
  for (const std::string& name : names) {
    const api::Vpc* vpc = site.world.vpcs.find(Name{site.cluster.meta.id.namespace_name, name});
    if (vpc == nullptr || vpc->meta.deleting || site.world.zone(vpc->spec.zone) != &site.zone)
      return error("this tenant has no VPC '{}' in its cluster's Zone", excerpt(name, 63));
    const std::vector<Prefix> space = vpc->address_space();
    for (const Prefix& prefix : space)
      if (std::ranges::any_of(taken, [&](const Prefix& other) { return other.overlaps(prefix); }))
        return error("{} of {} overlaps another of its Nodes' VPCs", prefix, name);
    taken.insert(taken.end(), space.begin(), space.end());
  }
  return {};
}

void check_spec(Pool& pool, size_t older_pools) {
  const std::string& type = pool.spec().instance_type;
  if (!pool.spec().parse_error.empty())
    return refuse_pool(pool, pool.spec().parse_error, {"CWNodePoolDisabled"});
  if (pool.object.meta.id.name.size() > 63)
    return refuse_pool(pool, "metadata.name: the limit is 63 characters", {"CWNodePoolDisabled"});
  if (older_pools >= max_pools)
    return refuse_pool(pool, fmt::format("the limit is {} pools in a cluster", max_pools),
                       {"CWNodePoolDisabled"});
  if (!pool.site.zone.offers(type)) {
    bool is_elsewhere = false;
    for (const api::Zone& zone : pool.site.world.zones) is_elsewhere |= zone.offers(type);
    std::vector<std::string> offered;
    for (const api::InstanceType& one : pool.site.zone.spec.instance_types)
      offered.push_back(one.name);
    std::ranges::sort(offered);
    return refuse_pool(pool,
                       fmt::format("spec.instanceType: Zone {} has no {}; it has {}",
                                   upper_case(pool.site.zone.meta.id.name), type, join(offered)),
                       {is_elsewhere ? "CWInstanceTypeNotInZone" : "CWInvalidInstanceType"});
  }
  if (const auto image = image_for(pool.spec().profile_selector, pool.site); !image)
    return refuse_pool(pool, image.error().what(), {"CWNodePoolDisabled"});
  if (const auto checked = check_vpcs(pool); !checked)
    return refuse_pool(pool, fmt::format("spec.vpcs: {}", checked.error()), {"CWNodePoolDisabled"});
  pool.report("Validated", is_ready("Valid", "its Zone has its instance type and image"));
}

Ready prefill_support(const api::NodePool::Spec& spec) {
  if (!spec.prefill.enabled)
    return not_ready("DisabledByUser", "spec.prefill: it is absent or not enabled");
  if (spec.is_of_racks())
    return not_ready("UnsupportedInstanceType", "spec.instanceType: racks are not prefilled");
  if (spec.autoscaling)
    return not_ready("UnsupportedWithAutoscaling", "spec.autoscaling: turn it off to use prefill");
  if (spec.is_spot)
    return not_ready("UnsupportedComputeClass", "spec.computeClass: spot pools are not prefilled");
  if (!spec.prefill.timeout || *spec.prefill.timeout > 24h)
    return not_ready("InvalidTimeout", "spec.prefill.timeout: write a duration of at most 24h");
  return is_ready("Enabled", "a Node that is marked for triage is replaced before it goes");
}

void report_metadata(Pool& pool) {
  const PoolMetadata metadata = PoolMetadata::of(pool.spec());
  const std::string tally =
      fmt::format("its Nodes get {} labels, {} annotations and {} taints", metadata.labels.size(),
                  metadata.annotations.size(), metadata.taints.size());
  if (metadata.dropped.empty())
    return pool.report("Metadata", is_ready("Applied", tally), {"CWNodePoolMetadata"});
  pool.report("Metadata",
              not_ready("Sanitized", "{}, but not these, which are reserved or invalid: {}", tally,
                        join(metadata.dropped)),
              {"CWNodePoolMetadataSanitized"});
}

}  // namespace

void validate(Pool& pool, size_t older_pools) {
  check_spec(pool, older_pools);
  if (!pool.spec().parse_error.empty()) return;
  const Ready prefill = prefill_support(pool.spec());
  pool.starts_prefills = prefill.ok && !pool.object.meta.deleting;
  pool.report("PrefillEnabled", prefill);
  report_metadata(pool);
}

}  // namespace nimbus::controller
