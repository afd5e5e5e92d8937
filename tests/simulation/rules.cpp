#include "rules.h"

#include "controller/addresses/records.h"
#include "controller/loops/enforcement.h"
#include "controller/model/changes.h"
#include "controller/networks/dpus.h"
#include "controller/networks/memberships.h"
#include "controller/networks/public_ips.h"
#include "controller/networks/status.h"

namespace nimbus::simulation {
namespace {

// Says whether each thing has been given one owner.
class Owners {
 public:
  void add(const std::string& thing, const std::string& owner) {
    const std::string& first = owners_.try_emplace(thing, owner).first->second;
    if (first != owner) clash = fmt::format("{} is both {}'s and {}'s", thing, first, owner);
  }

  std::string clash;

 private:
  std::map<std::string, std::string> owners_;
};

std::vector<Ip> public_addresses_of(const config::Interface& interface) {
  std::vector<Ip> addresses;
  if (interface.public_address) addresses.emplace_back(*interface.public_address);
  for (const config::SharedAddress& shared : interface.shared)
    if (shared.is_public) addresses.push_back(shared.address);
  return addresses;
}

int count_claims(const World& world, const std::function<bool(const api::PoolClaim&)>& holds) {
  int count = 0;
  for (const api::Machine& machine : world.machines)
    if (machine.pool_claim() != nullptr && holds(*machine.pool_claim())) ++count;
  return count;
}

}  // namespace

void Rules::check_owners(const std::vector<const api::Dpu*>& dpus, const char* where) {
  Owners owners;
  for (const api::Dpu* dpu : dpus) {
    const std::string& name = dpu->meta.id.name;
    if (!dpu->spec.retired) owners.add("VTEP " + dpu->spec.vtep.text(), name);
    for (const api::Binding& binding : dpu->spec.bindings) {
      if (binding.releasing) continue;
      const config::Interface& interface = binding.interface();
      const std::string& tenant = binding.attachment.namespace_name;
      owners.add("DPU " + name, tenant);
      owners.add(fmt::format("VNI {}", static_cast<uint32_t>(binding.vpc.vni)), binding.vpc_uid);
      for (const Prefix& prefix : interface.prefixes())
        owners.add(fmt::format("{} in {}", prefix, binding.vpc_uid), name);
      for (const Prefix& prefix : interface.public_prefixes) owners.add(prefix.text(), name);
      for (const config::NatBlock& block : binding.nat_blocks())
        owners.add(fmt::format("{}:{}", block.address, block.ports.text()), binding.attachment_uid);
      for (const Ip& address : public_addresses_of(interface))
        owners.add(address.text(), address == interface.public_address ? name : tenant);
    }
  }
  require(owners.clash.empty(), "{}, {}", where, owners.clash);
}

void Rules::check_allocations(const World& world) {
  Owners owners;
  for (const api::Vpc& vpc : world.vpcs) {
    if (vpc.status.vni)
      owners.add(fmt::format("VNI {}", static_cast<uint32_t>(*vpc.status.vni)), vpc.meta.id.text());
    for (const Prefix& prefix : vpc.status.public_prefixes)
      owners.add(prefix.text(), vpc.meta.id.text());
  }
  for (const api::PublicIp& ip : world.public_ips)
    if (ip.status.address) owners.add(ip.status.address->text(), ip.meta.id.text());
  for (const api::Cluster& cluster : world.clusters)
    for (const api::LoadBalancer& balancer : cluster.status.load_balancers)
      if (balancer.shared.is_public) owners.add(balancer.shared.address.text(), balancer.uid);
  require(owners.clash.empty(), "in statuses, {}", owners.clash);
}

void Rules::check_claim(const api::Machine& before, const api::Machine& after, const World& world) {
  const api::PoolClaim* claim = after.pool_claim();
  if (claim == nullptr || before.spec.pool == after.spec.pool) return;
  const std::string& name = after.meta.id.name;
  require(before.spec.tenant.empty() && !before.status.holder.is_a_tenant(), "{} has two owners",
          name);
  const int held = count_claims(world, [&](auto& one) { return one.cluster == claim->cluster; });
  require(held <= world.clusters.find(claim->cluster)->spec.quota.at(0).nodes,
          "{} takes {} over its quota", name, after.spec.tenant);
}

void Rules::check_departure(const api::Machine& before, const api::Machine& after) {
  if (before.pool_claim() == nullptr || before.status.state != api::State::production ||
      after.status.state != api::State::release || after.status.is_suspect() || after.meta.deleting)
    return;
  const std::string& name = after.meta.id.name;
  const Stored& cluster = clusters_.at(before.spec.tenant).stored();
  const api::NodePool* pool = cluster.pools.find(before.pool_claim()->pool);
  if (pool == nullptr || pool->meta.uid != before.pool_claim()->pool_uid || pool->meta.deleting ||
      pool->spec.drains_busy || cluster.nodes.find(name) == nullptr)
    return;
  for (const kube::Pod& pod : cluster.pods)
    require(pod.node != name || pod.grace_ends, "{} is busy, and goes under IdleOnly", name);
}

// The pools here are too small for their limit to allow a second cordon.
void Rules::check_budgets(const api::Machine& before, const api::Machine& after,
                          const World& world) {
  const api::PoolClaim* claim = after.pool_claim();
  const bool is_cordoned = claim != nullptr && before.status.disruption.faults.empty() &&
                           !after.status.disruption.faults.empty();
  const bool begins_update = !before.status.update && after.status.update;
  for (const api::Machine& other : world.machines) {
    if (&other == &after) continue;
    require(!is_cordoned || other.pool_claim() == nullptr ||
                other.status.disruption.faults.empty() ||
                other.pool_claim()->pool_path() != claim->pool_path() ||
                other.pool_claim()->pool_uid != claim->pool_uid,
            "{} and {} are both cordoned", after.meta.id.name, other.meta.id.name);
    require(!begins_update || !other.status.update, "{} and {} both take an update",
            after.meta.id.name, other.meta.id.name);
  }
}

void Rules::check_handover(const api::Machine& before, const api::Machine& after,
                           const World& world) {
  if (world.fabrics.size() == 0 || before.status.state != api::State::delivery ||
      after.status.state != api::State::production)
    return;
  const api::Vpc* vpc = world.vpcs.find(Name{after.status.holder.tenant, "kubernetes"});
  const api::Fabric::Partition* partition = world.fabrics.find("ib")->partition_of(vpc->meta.uid);
  require(partition != nullptr && subnet_.keys_of(after.meta.id.name) == std::set{partition->pkey},
          "{} is delivered outside its partition", after.meta.id.name);
}

void Rules::check_management(const Stored& before, const Stored& after) {
  const World& world = after.world;
  if (!world.dpus.is_copy_of(before.world.dpus))
    check_owners(pointers_to(world.dpus), "in DPU objects");
  for (const auto& change : changes_in(before.world.rule_sets, world.rule_sets))
    for (const auto& [dpu, binding] : world.live_bindings())
      require(change.after != nullptr ||
                  std::ranges::count(binding.interface().policies, change.id().name) == 0,
              "a RuleSet that {} needs is deleted", dpu.meta.id.name);
  if (!world.vpcs.is_copy_of(before.world.vpcs) ||
      !world.clusters.is_copy_of(before.world.clusters) ||
      !world.public_ips.is_copy_of(before.world.public_ips))
    check_allocations(world);
  for (const auto& change : changes_in(before.world.attachments, world.attachments))
    require(!change.latest().status.ready.ok || ever_in_force_.contains(change.latest().meta.uid),
            "{} is Ready, and no DPU has had it", change.id().text());
  for (const auto& change : changes_in(before.world.machines, world.machines)) {
    if (!change.is_an_update()) continue;
    require(change.after->status.state != api::State::ready ||
                servers_.at(change.id().name).data_of.empty(),
            "{} is ready with a tenant's data", change.id().name);
    check_claim(*change.before, *change.after, world);
    check_departure(*change.before, *change.after);
    check_budgets(*change.before, *change.after, world);
    check_handover(*change.before, *change.after, world);
  }
}

void Rules::check_servers() {
  std::vector<const api::Dpu*> dpus;
  for (const auto& [name, server] : servers_) {
    require(server.data_of.size() <= 1, "{} boots for {} with the data of {}", name,
            server.booted_for, join(server.data_of));
    if (!server.in_force) continue;
    dpus.push_back(&*server.in_force);
    for (const api::Binding& binding : server.in_force->spec.bindings) {
      if (binding.releasing) continue;
      const std::string& tenant = binding.attachment.namespace_name;
      require(server.booted_for.empty() || server.booted_for == tenant,
              "{} runs for {}, and is in a VPC of {}", name, server.booted_for, tenant);
      ever_in_force_.insert(binding.attachment_uid);
      const Duration quarantine = management_.stored().world.zone("z")->spec.internet->quarantine;
      for (const Ip& address : public_addresses_of(binding.interface())) {
        const auto [last, seen] = std::exchange(last_users_[address], {tenant, time_.now()});
        require(last.empty() || last == tenant || time_.now() >= seen + quarantine,
                "{} goes from {} to {} without its quarantine", address, last, tenant);
      }
    }
  }
  check_owners(dpus, "in force");
  check_partitions();
}

// A server is a tenant's from when it has that tenant's network until its drive is erased.
void Rules::check_partitions() {
  Owners owners;
  for (const auto& [name, server] : servers_) {
    std::set<std::string> users = server.data_of;
    if (!server.booted_for.empty()) users.insert(server.booted_for);
    if (server.in_force)
      for (const api::Binding& binding : server.in_force->spec.bindings)
        if (!binding.releasing) users.insert(binding.attachment.namespace_name);
    for (const api::PKey key : subnet_.keys_of(name)) {
      for (const std::string& user : users) owners.add(key.text(), user);
      for (const api::Fabric& fabric : management_.stored().world.fabrics)
        for (const api::Fabric::Partition& partition : fabric.status.partitions)
          if (partition.pkey == key) owners.add(key.text(), partition.vpc.namespace_name);
    }
  }
  require(owners.clash.empty(), "in InfiniBand ports, {}", owners.clash);
}

// The planners, run on everything at once, are the oracle for the loops that run them in parts.
std::string Rules::unconverged_networks() const {
  const Stored& stored = management_.stored();
  const World& world = stored.world;
  const WallTime now = time_.wall_time();
  DpuPlan plan = plan_dpus(world);
  const Refusals refusals = plan_enforcement(world, plan, now);
  for (const auto& [name, spec] : plan.specs)
    if (const api::Dpu* dpu = world.dpus.find(name);
        dpu == nullptr || dpu->spec != spec || !dpu->has_applied(dpu->meta.generation))
      return "DPU " + name + " is not as planned";
  if (!plan.removed.empty() || stored.roles.size() != world.dpus.size())
    return "a DPU or a role is left over";
  const MembershipPlan memberships = plan_memberships(world, stored.memberships);
  for (const api::Membership& one : stored.memberships)
    if (!memberships.contains(one.meta.id.name) || memberships.at(one.meta.id.name) != one.spec)
      return "Membership " + one.meta.id.name + " is not as planned";
  if (memberships.size() != stored.memberships.size()) return "a Membership is missing";
  if (plan_rule_sets(world).size() != world.rule_sets.size()) return "a RuleSet is left over";
  for (const auto& [name, spec] : plan_address_records(world, now))
    if (const auto* record = world.address_records.find(name); !record || record->spec != spec)
      return "AddressRecord " + name + " is not as planned";

  std::string wrong;
  const auto compare = [&](const auto& objects, const auto& statuses) {
    for (const auto& object : objects)
      if (const Ready& planned = statuses.at(object.meta.id).ready;
          object.meta.deleting || planned.reason != object.status.ready.reason)
        wrong = fmt::format("{} {} is {}, not {}", object.kind.name, object.meta.id.text(),
                            object.status.ready.reason, planned.reason);
  };
  compare(world.vpcs, plan_vpc_statuses(world, now));
  compare(world.public_ips, plan_public_ip_statuses(world, now));
  compare(world.attachments, plan_attachment_statuses(world, refusals));
  compare(world.policies, plan_policy_statuses(world));
  return wrong;
}

std::string Rules::unconverged_machines() const {
  const World& world = management_.stored().world;
  for (const api::Machine& machine : world.machines) {
    const std::string& tenant = machine.spec.tenant;
    if (machine.status.state != (tenant.empty() ? api::State::ready : api::State::production) ||
        !machine.status.ready.ok || !machine.status.steps.empty())
      return fmt::format("{} is in {}: {}", machine.meta.id.name, name(machine.status.state),
                         machine.status.ready.message);
    if (machine.pool_claim() == nullptr) continue;
    const kube::Node* node = clusters_.at(tenant).stored().nodes.find(machine.meta.id.name);
    if (node == nullptr || node->unschedulable || !node->taints.empty())
      return machine.meta.id.name + " takes no Pods";
  }
  return {};
}

std::string Rules::unconverged_pools() const {
  const World& world = management_.stored().world;
  const auto spares = std::ranges::count_if(pointers_to(world.machines),
                                            [](auto* one) { return one->spec.tenant.empty(); });
  for (const auto& [tenant, cluster] : clusters_) {
    const Name id{tenant, "kubernetes"};
    int wanted = 0;
    for (const api::NodePool& pool : cluster.stored().pools) {
      const int held = count_claims(
          world, [&](auto& one) { return one.cluster == id && one.pool_uid == pool.meta.uid; });
      if (pool.meta.deleting || pool.status.current != held || held > pool.spec.target)
        return fmt::format("{}'s pool {} holds {}", tenant, pool.meta.id.name, held);
      wanted += pool.spec.target;
    }
    const int held = count_claims(world, [&](auto& one) { return one.cluster == id; });
    if (held > wanted ||
        (spares > 0 && held < std::min(wanted, world.clusters.find(id)->spec.quota.at(0).nodes)))
      return fmt::format("{} holds {} Machines, and wants {}", tenant, held, wanted);
    if (std::ssize(cluster.stored().nodes) != (tenant == api::system_namespace ? spares : held))
      return tenant + " has a stray Node";
  }
  return {};
}

std::string Rules::unconverged() const {
  std::string left = unconverged_machines();
  if (left.empty()) left = unconverged_pools();
  return left.empty() ? unconverged_networks() : left;
}

}  // namespace nimbus::simulation
