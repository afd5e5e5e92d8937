// Orders what a pool lacks. A Node that is leaving still counts, so its replacement is ordered only
// once it has gone, unless that is by prefill.
#include "controller/pools/stages.h"

namespace nimbus::controller {
namespace {

constexpr int rack_size = api::NodePool::rack_size;

// Returns whether it can have no Machine, whatever its target.
bool report_no_capacity(Pool& pool) {
  const kube::Condition& validated = pool.status.conditions["Validated"];
  if (!pool.site.cluster.meta.deleting && validated.holds) return false;
  pool.report("Capacity", not_ready("NoneAvailable", "it gets no Machines: {}",
                                    validated.holds ? "the platform team has deleted its Cluster"
                                                    : validated.message));
  return true;
}

class Growth {
 public:
  Growth(Pool& pool, Capacity& capacity) : pool_(pool), capacity_(capacity) {}

  void run() {
    const api::Cluster& cluster = pool_.site.cluster;
    const bool may_order = pool_.takes_machines && cluster.status.ready.ok &&
                           !cluster.meta.deleting && pool_.target() > 0;
    if (may_order && pool_.spec().is_of_racks())
      order_racks();
    else if (may_order)
      order_nodes();
    pool_.status.queued = queued_;
    pool_.is_trimmed = over_quota_ > 0;
    report_quota();
    if (!report_no_capacity(pool_)) report_capacity(may_order);
  }

 private:
  // How many of them its quota allows.
  int trim(int nodes, int unit = 1) {
    const int allowed = std::clamp(capacity_.headroom(pool_).value_or(0) / unit * unit, 0, nodes);
    over_quota_ += nodes - allowed;
    return allowed;
  }

  void take_or_queue(const Machines& machines, int wanted, bool on_demand) {
    capacity_.take(pool_, machines, on_demand);
    const int short_by = wanted - static_cast<int>(machines.size());
    capacity_.queue(pool_, short_by);
    queued_ += short_by;
  }

  void order(int nodes, bool on_demand) {
    if (nodes <= 0) return;
    const int wanted = trim(nodes);
    const int available = std::min(wanted, capacity_.available(pool_, on_demand));
    Machines members = pool_.orders;
    for (const Member& member : pool_.members) members.push_back(member.machine);
    const Machines machines =
        place(capacity_.spares(pool_), capacity_.neighbours(pool_), members, available);
    is_misplaced_ |= std::ssize(machines) < available;
    take_or_queue(machines, wanted, on_demand);
  }

  // A prefill counts once it is stored, so that a lost write cannot leave its replacement extra.
  void order_nodes() {
    const auto members = static_cast<int>(pool_.members.size());
    const int prefills = pool_.count([](const Member& member) {
      return member.stored().is_prefilling() && member.disruption.is_prefilling();
    });
    order(pool_.target() - members, pool_.spec().is_spot);
    order(pool_.target() + prefills - std::max(members, pool_.target()), true);
  }

  void top_up(const std::string& rack, int nodes) {
    const int wanted = trim(nodes);
    Machines machines = capacity_.spares(pool_);
    std::erase_if(machines, [&](const api::Machine* machine) { return rack_of(*machine) != rack; });
    machines.resize(
        std::min(machines.size(),
                 size_t(std::min(wanted, capacity_.available(pool_, pool_.spec().is_spot)))));
    take_or_queue(machines, wanted, pool_.spec().is_spot);
  }

  void order_racks() {
    const auto racks = racks_of(pool_);
    const int missing = pool_.target() / rack_size - static_cast<int>(racks.size());
    for (const auto& [name, rack] : racks)
      if (std::ssize(rack) < rack_size && !is_draining(rack) && missing >= 0)
        top_up(name, rack_size - static_cast<int>(rack.size()));
    int wanted = missing > 0 ? trim(missing * rack_size, rack_size) : 0;
    for (; wanted > 0 && capacity_.available(pool_, pool_.spec().is_spot) >= rack_size;
         wanted -= rack_size) {
      const Machines rack = place_rack(capacity_.spares(pool_), capacity_.neighbours(pool_),
                                       rack_size, wanted / rack_size);
      is_misplaced_ = rack.empty();
      if (rack.empty()) break;
      capacity_.take(pool_, rack, pool_.spec().is_spot);
    }
    take_or_queue({}, wanted, pool_.spec().is_spot);
  }

  void report_quota() {
    const std::string kind = fmt::format("{} Nodes of class {}", pool_.spec().instance_type,
                                         pool_.spec().is_spot ? "spot" : "default");
    const auto headroom = capacity_.headroom(pool_);
    if (!headroom)
      return pool_.report(
          "Quota",
          not_ready("NotSet", "this tenant has no quota for {}; ask the platform team", kind),
          {"CWNoQuota", "CWNodePoolQuotaCheckFailed"});
    if (over_quota_ == 0)
      return pool_.report("Quota", is_ready("Under", "it is within the quota for " + kind));
    const bool was_trimmed =
        queued_ > 0 || !pool_.orders.empty() || pool_.count([&](const Member& member) {
          return member.machine->spec.pool->pool_generation == pool_.object.meta.generation;
        }) > 0;
    const std::string message =
        fmt::format("the quota for {} leaves it {} short", kind, over_quota_);
    if (was_trimmed) return pool_.report("Quota", is_ready("Under", message));
    pool_.report("Quota", not_ready("Over", "{}", message), {"CWOverQuota"});
  }

  void report_capacity(bool may_order) {
    if (!may_order && pool_.target() > 0) {
      const bool is_disabled = !pool_.takes_machines;
      return pool_.report(
          "Capacity",
          is_disabled
              ? not_ready("InternalError", "profile {} has failed to boot too often; stage another",
                          pool_.status.profile)
              : not_ready("InternalError", "its Cluster cannot take Machines: {}",
                          pool_.site.cluster.status.ready.message),
          {is_disabled ? "CWNodePoolDisabled" : "CWNodePoolNodesRequestFailed"});
    }
    if (queued_ == 0)
      return pool_.report("Capacity", is_ready("Sufficient", "no Node waits for a Machine"));
    const bool has_some = !pool_.members.empty() || !pool_.orders.empty();
    const char* reason = capacity_.is_stocked(pool_) ? "QueuedAwaitingCapacity" : "NoneAvailable";
    if (has_some) reason = "Partial";
    if (is_misplaced_) reason = has_some ? "PartialNodeAffinity" : "NoneAvailableNodeAffinity";
    const char* why =
        is_misplaced_ ? "; the spares are on another fabric, or make no whole rack" : "";
    if (capacity_.has_spares_held_by_a_fabric(pool_))
      why = "; spares are held back until their InfiniBand or RoCE fabric can keep tenants apart";
    pool_.report("Capacity", not_ready(reason, "{} Nodes wait for a Machine{}", queued_, why),
                 {"CWInsufficientCapacity", "CWNodeRequestQueued"});
  }

  Pool& pool_;
  Capacity& capacity_;
  int queued_ = 0;
  int over_quota_ = 0;
  bool is_misplaced_ = false;  // There are spares that it could have, were they elsewhere.
};

}  // namespace

void grow(Pool& pool, Capacity& capacity) {
  if (pool.is_frozen())
    report_no_capacity(pool);
  else
    Growth(pool, capacity).run();
}

}  // namespace nimbus::controller
