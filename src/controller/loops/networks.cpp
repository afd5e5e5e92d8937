// The loop that turns VPCs, attachments, policies, PublicIPs, peerings and direct connects into DPU
// objects and Memberships. Its key is a tenant.
#include "controller/addresses/allocations.h"
#include "controller/addresses/quotas.h"
#include "controller/addresses/records.h"
#include "controller/loops/enforcement.h"
#include "controller/loops/loops.h"
#include "controller/networks/dpus.h"
#include "controller/networks/public_ips.h"
#include "controller/networks/status.h"
#include "controller/networks/triggers.h"

namespace nimbus::controller {
namespace {

constexpr const char* dpus_finalizer = "nimbus.dev/dpus-confirm";
constexpr Duration resync_period = 10s;

// A tenant that makes more edits than this has them planned in batches. That bounds the writes that
// it causes, which share the API server with everyone else's.
constexpr int burst_of_edits = 50;
constexpr Duration time_for_each_edit = 40ms;
constexpr Duration pause_that_ends_a_batch = 250ms;

// A pass costs as much for one confirmation as for many, so one waits for those still to come.
constexpr Duration wait_for_each_dpu = 2ms;
constexpr Duration max_wait_for_dpus = 1s;

void store_quotas(Pass& pass) {
  const World world = pass.world();
  Batch batch(pass);
  for (const kube::ResourceQuota& wanted : Quotas(world).changes()) {
    const kube::ResourceQuota* stored = world.quotas.find(wanted.meta.id);
    Json body = wanted.to_json();
    if (stored == nullptr) {
      batch.create<kube::ResourceQuota>(wanted.meta.id, body);
      continue;
    }
    for (const auto& [name, amount] : stored->hard)
      if (!wanted.hard.contains(name)) body["spec"]["hard"][name] = nullptr;
    batch.store_change(*stored, body);
  }
  batch.flush();
}

// Returns whether all that the tenant holds is now on record.
bool store_address_records(Pass& pass) {
  store_shared(pass, [&](Batch& batch) {
    const World world = pass.world();
    for (const auto& [name, spec] : plan_address_records(world, pass.now()))
      batch.store_record(name, world.address_records.find(name), spec);
  });
  return !pass.failures.has_any_of(api::AddressRecord::kind);
}

// They make `kubectl delete` return only once the traffic is cut. And an object that holds a public
// address stays until that is on record, as the record is what keeps it from the next tenant.
void store_finalizers(Pass& pass, bool is_recorded) {
  const World world = pass.world();
  std::set<std::string_view> bound;
  for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus_in_scope()))
    for (const api::Binding& binding : dpu->spec.bindings)
      bound.insert({binding.vpc_uid, binding.attachment_uid});
  AllocationsOnDpus on_dpus(world);
  const auto is_in_use = [&](const api::PublicIp& ip) {
    return ip.status.address &&
           (!is_recorded || on_dpus.in(ip.status.zone).overlaps(whole(*ip.status.address)));
  };

  Batch batch(pass);
  for (const api::PublicIp* ip : world.in_scope(world.public_ips))
    batch.store_finalizer(*ip, dpus_finalizer, ip->meta.deleting && is_in_use(*ip));
  for (const api::VpcPeering* half : world.in_scope(world.peerings))
    batch.store_finalizer(*half, dpus_finalizer,
                          half->meta.deleting && is_still_enforced(*half, world));
  for (const api::DirectConnect* link : world.in_scope(world.direct_connects))
    batch.store_finalizer(*link, dpus_finalizer,
                          link->meta.deleting && is_on_an_edge(*link, world));
  for (const api::Vpc* vpc : world.in_scope(world.vpcs))
    batch.store_finalizer(
        *vpc, dpus_finalizer,
        bound.contains(vpc->meta.uid) || (!is_recorded && !vpc->status.public_prefixes.empty()));
  for (const api::VpcAttachment* attachment : world.in_scope(world.attachments))
    batch.store_finalizer(*attachment, dpus_finalizer, bound.contains(attachment->meta.uid));
  batch.flush();
}

// These statuses hold VNIs and addresses, which Bindings then use.
void store_allocations(Pass& pass) {
  const World world = pass.writer.caches.world_of(with_rivals(pass.world()));
  const auto vpcs = plan_vpc_statuses(world, pass.now());
  const auto public_ips = plan_public_ip_statuses(world, pass.now());
  Batch batch(pass);
  for (const auto& [id, status] : vpcs)
    if (id.namespace_name == pass.key) batch.store_status(*world.vpcs.find(id), status);
  for (const auto& [id, status] : public_ips)
    if (id.namespace_name == pass.key) batch.store_status(*world.public_ips.find(id), status);
  batch.flush();
}

// Likewise for the prefixes that a VPC takes from its peers.
void store_peerings(Pass& pass) {
  const World world = pass.world();
  Batch batch(pass);
  for (const auto& [id, status] : plan_peering_statuses(world))
    batch.store_status(*world.peerings.find(id), status);
  batch.flush();
}

// Refusals were decided on an earlier look. What has changed since then queues another pass.
void store_statuses(Pass& pass, const Refusals& refusals,
                    const Objects<api::FirewallPolicy>& policies) {
  World world = pass.world();
  world.policies = policies;
  Batch batch(pass);
  for (const auto& [id, status] : plan_policy_statuses(world))
    batch.store_status(*policies.find(id), status);
  for (const auto& [id, status] : plan_attachment_statuses(world, refusals))
    batch.store_status(*world.attachments.find(id), status);
  for (const auto& [id, status] : plan_direct_connect_statuses(world))
    batch.store_status(*world.direct_connects.find(id), status);
  batch.flush();
}

class NetworksLoop final : public Loop {
 public:
  explicit NetworksLoop(Loops& loops)
      : Loop(loops.writer, "networks",
             &Caches::are_trusted<api::FirewallPolicy, api::RuleSet, kube::ResourceQuota,
                                  OperatorRole, api::VpcPeering, api::DirectConnect, api::Tenant>),
        loops_(loops) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    if (std::exchange(has_begun_, true))
      count_edits(before.world, after.world, &World::vpcs, &World::attachments, &World::policies,
                  &World::public_ips, &World::peerings);
    for (const std::string& tenant : tenants_concerned(before.world, after.world)) add(tenant);
    for (const auto& [tenant, dpus] : confirmations(before.world, after.world)) {
      std::set<std::string>& behind = tenants_[tenant].dpus_behind;
      for (const std::string& dpu : dpus) behind.erase(dpu);
      add(tenant, std::min(wait_for_each_dpu * std::ssize(behind), max_wait_for_dpus));
    }
    for (const Change<api::Dpu>& change : changes_in(before.world.dpus, after.world.dpus)) {
      if (change.is_an_update()) wake_newcomers(change);
      if (!change.is_an_update() && change.before != nullptr)
        dpu_readiness_.erase(change.before->meta.uid);
      // A tenant's pass stores the Zone's Memberships, unless it was not that which wrote the DPU.
      if (change.is_of_spec()) add(the_platform, 1s);
    }
    // What someone else edits or deletes is put back.
    for (const auto& change : changes_in(before.memberships, after.memberships)) {
      const api::Membership::Spec& spec = change.latest().spec;
      add(spec.vpc.namespace_name, is_of_a_zone(spec) && change.after != nullptr ? 1s : 0s);
    }
    for (const auto& change : changes_in(before.roles, after.roles))
      if (const api::Dpu* dpu = after.world.dpus.find(change.latest().dpu);
          dpu != nullptr && change.after != nullptr && !change.after->opens_groups_of(dpu->spec))
        add(after.world.tenant_served_by(*dpu));
  }

 private:
  // What is remembered of a tenant from one pass to the next.
  struct Memory {
    NewcomerPace newcomers;
    bool has_published = false;  // Whether the Zones' Memberships have its stored Bindings.
    NatConfirmations awaited;
    std::set<std::string> dpus_behind;  // Those that have yet to confirm their config.
    TokenBucket edits;
    Instant busy_until;
  };

  // Each step reads what the one before has stored, never what it only meant to.
  void reconcile(Pass& pass) override {
    store_quotas(pass);
    store_finalizers(pass, store_address_records(pass));
    store_allocations(pass);
    store_peerings(pass);

    // A policy that is edited from here on has had no chance to get its RuleSet.
    const World world = pass.world();
    const auto rule_sets_in_use = store_rule_sets(loops_, pass, world);
    Refusals refusals = store_dpus(pass, world.policies);

    Memory& memory = tenants_[pass.key];
    refusals.merge(store_memberships(
        pass, [&] { return pass.world(); }, memory.newcomers, !memory.has_published));
    memory.has_published =
        pass.key != the_platform && !pass.failures.has_any_of(api::Membership::kind);

    store_statuses(pass, refusals, world.policies);
    record_dpu_events(pass);
    plan_next_pass(pass);
  }

  Refusals store_dpus(Pass& pass, const Objects<api::FirewallPolicy>& policies) {
    World world = pass.world();
    world.policies = policies;
    DpuPlan plan = plan_dpus(world);
    Refusals refusals = plan_enforcement(world, plan, pass.now());

    Batch dpus(pass);
    for (const auto& [name, spec] : plan.specs) dpus.store_dpu(name, world.dpus.find(name), spec);
    for (const std::string& name : plan.removed) dpus.remove(*world.dpus.find(name));
    Memory& memory = tenants_[pass.key];
    memory.has_published &= dpus.empty();
    memory.awaited = awaited_nat_confirmations(world, pass.now());
    // An operator needs the right to read a Membership before it is told of that.
    store_operator_rules(pass, plan);
    dpus.flush();
    return refusals;
  }

  // Operators may not write events, so we do it for them.
  void record_dpu_events(Pass& pass) {
    const World world = pass.world();
    Batch batch(pass);
    for (const api::Dpu& dpu : world.dpus_in_scope()) {
      const Ready ready = dpu.status.ready.ok && !dpu.status.lost_state.empty()
                              ? not_ready("StateLost", "{}", dpu.status.lost_state)
                              : dpu.status.ready;
      Ready& recorded = dpu_readiness_.try_emplace(dpu.meta.uid, ready).first->second;
      if (!Writer::deserves_event(recorded, ready)) continue;
      recorded = ready;
      batch.add({api::Dpu::kind,
                 {.name = dpu.meta.uid},
                 "event",
                 [&writer = pass.writer, meta = dpu.meta, ready] {
                   writer.record(api::Dpu::kind, meta, ready);
                 }});
    }
    batch.flush();
  }

  void plan_next_pass(Pass& pass) {
    const World world = pass.world();
    Memory& memory = tenants_[pass.key];
    memory.dpus_behind.clear();
    for (const api::Dpu& dpu : world.dpus_in_scope())
      if (!dpu.has_applied(dpu.meta.generation)) memory.dpus_behind.insert(dpu.meta.id.name);
    pass.repeat_at(memory.newcomers.next_batch());
    if (is_waiting(world)) pass.repeat_every(1s);
    if (pass.key == the_platform || world.namespaces.find(pass.key) != nullptr)
      pass.repeat_at(fibers_.now() + resync_period);
    else if (pass.failures.empty())
      tenants_.erase(pass.key);
  }

  bool is_held(const std::string& tenant) const override {
    const auto found = tenants_.find(tenant);
    return found != tenants_.end() && fibers_.now() < found->second.busy_until;
  }

  void count_edits(const World& before, const World& after, auto... kinds) {
    const Instant now = fibers_.now();
    const auto count = [&](const auto& change) {
      if (!change.is_of_spec() && change.before->meta.labels == change.after->meta.labels) return;
      Memory& memory = tenants_[change.id().namespace_name];
      if (!memory.edits.take(now, burst_of_edits, time_for_each_edit))
        memory.busy_until = now + pause_that_ends_a_batch;
    };
    (std::ranges::for_each(changes_in(before.*kinds, after.*kinds), count), ...);
  }

  // Only the last confirmation lets a newcomer go on, and a large tenant's pass is costly.
  void wake_newcomers(const Change<api::Dpu>& change) {
    for (const auto& [address, digest] : change.after->status.nat_holders) {
      if (value_in(change.before->status.nat_holders, address) == digest) continue;
      for (auto& [tenant, memory] : tenants_) {
        const auto dpus = memory.awaited.find(address);
        if (dpus == memory.awaited.end()) continue;
        dpus->second.erase(change.id().name);
        if (dpus->second.empty()) add(tenant);
      }
    }
  }

  Loops& loops_;
  bool has_begun_ = false;
  std::map<std::string, Memory> tenants_;
  std::map<std::string, Ready> dpu_readiness_;  // By UID.
};

}  // namespace

std::unique_ptr<Loop> make_networks_loop(Loops& loops) {
  return std::make_unique<NetworksLoop>(loops);
}

Refusals store_memberships(Pass& pass, const std::function<World()>& read_world,
                           NewcomerPace& newcomers, bool of_zones_too) {
  MembershipPlan wanted;
  const NewcomerPace pace = newcomers;
  store_shared(pass, [&](Batch& batch) {
    const World world = read_world();
    const Objects<api::Membership> stored = pass.snapshot()->memberships;
    wanted = plan_memberships(world, stored, of_zones_too);
    (newcomers = pace).hold_back(wanted, stored, pass.writer.fibers.now());
    for (const auto& [name, spec] : wanted)
      batch.publish({.name = name}, stored.find(name), spec,
                    is_ready("Published", "the DPUs that it concerns may read it"));
    for (const api::Membership& one : stored)
      if ((is_of_a_zone(one.spec) ? of_zones_too : world.is_in_scope(one.spec.vpc)) &&
          !wanted.contains(one.meta.id.name))
        batch.remove(one);
  });

  Refusals refusals;
  for (const auto& [name, spec] : wanted)
    if (pass.failures.keeps_failing(api::Membership::kind, {.name = name}, "spec"))
      refusals.merge(
          find_unpublished(name, spec, pass.snapshot()->memberships.find(name), read_world()));
  return refusals;
}

}  // namespace nimbus::controller
