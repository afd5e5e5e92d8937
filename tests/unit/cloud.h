// The planners, with a map in place of the API server. Nothing but the World lasts from one pass
// to the next, so every pass is a controller that has just been restarted.
#pragma once

#include "api/members.h"
#include "base/json.h"
#include "controller/addresses/quotas.h"
#include "controller/addresses/records.h"
#include "controller/loops/enforcement.h"
#include "controller/networks/dpus.h"
#include "controller/networks/memberships.h"
#include "controller/networks/public_ips.h"
#include "controller/networks/status.h"
#include "literals.h"

namespace nimbus::controller {

using api::HostPrefix;

inline HostPrefix primary(std::vector<Prefix> prefixes) {
  return {"nodes", {}, std::move(prefixes)};
}

struct Cloud : testing::Test {
  World world;
  Refusals refusals;
  DpuPlan plan;
  WallTime now = WallTime() + 24h;
  int objects = 0;

  api::Meta meta(const Name& id) {
    ++objects;
    return {.id = id,
            .uid = fmt::format("uid-{}", objects),
            .generation = 1,
            .created = fmt::format("{:06}", objects)};
  }

  template <class T, class Change>
  void edit(Objects<T>& all, const Name& id, Change change) {
    T object = *all.find(id);
    change(object.spec);
    ++object.meta.generation;
    all.put(object);
  }

  void SetUp() override {
    world.zones.put({meta({.name = "z"}),
                     {.dpu_asns = {65001, 65999},
                      .route_target_asn = 65000,
                      .vnis = {100, 103},
                      .vtep_prefix = "100.64.0.0/16"_net,
                      .default_host_prefix = "10.176.192.0/18"_net}});
    for (const char* name : {"a", "b", "c"}) add_machine(name);
    add_vpc("blue", {primary({"10.10.0.0/24"_net, "fd00:10::/56"_net})});
    settle();
  }

  void add_machine(const std::string& name) {
    world.machines.put(
        {meta({.name = name}),
         {.zone = "Z",
          .tenant = "acme",
          .dpus = {
              {name, {{"eth0", "02:00:00:00:00:01"_mac}, {"eth1", "02:00:00:00:00:02"_mac}}}}}});
  }

  void add_vpc(const std::string& name, std::vector<HostPrefix> prefixes,
               const std::string& tenant = "acme") {
    world.vpcs.put({meta({tenant, name}), {.zone = "Z", .host_prefixes = std::move(prefixes)}});
  }

  Name attach(const std::string& machine, const std::string& vpc = "blue",
              const std::string& tenant = "acme") {
    Name id{tenant, fmt::format("attachment-{}", objects)};
    world.attachments.put({meta(id), {vpc, machine}});
    return id;
  }

  void raise_quota(const std::string& tenant, const char* name, int64_t amount) {
    const Name id{tenant, quota::object_name};
    kube::ResourceQuota changed =
        world.quotas.find(id) != nullptr ? *world.quotas.find(id) : kube::ResourceQuota{meta(id)};
    changed.hard[name] = amount;
    world.quotas.put(changed);
  }

  // As in a cache, an object that has not changed keeps its address.
  template <class T>
  static void store_status(Objects<T>& all, const Name& id, const typename T::Status& status) {
    T object = *all.find(id);
    if (std::exchange(object.status, status) != status) all.put(object);
  }

  void store_dpus() {
    for (const std::string& name : plan.removed) world.dpus.erase({.name = name});
    for (const auto& [name, spec] : plan.specs) {
      const api::Dpu* old = world.dpus.find(name);
      if (old != nullptr && old->spec == spec) continue;
      api::Dpu dpu = old ? *old : api::Dpu{meta({.name = name})};
      dpu.meta.generation += old ? 1 : 0;
      // Through JSON, since only what is stored may count.
      const Json stored{{"metadata", {{"name", name}, {"resourceVersion", "1"}}},
                        {"spec", spec.to_json()}};
      dpu.spec = api::Dpu::read(Field(stored)).spec;
      world.dpus.put(dpu);
    }
  }

  void pass() {
    for (const auto& [name, spec] : plan_address_records(world, now))
      world.address_records.put(api::AddressRecord::read(Field::owning(
          {{"metadata", {{"name", name}, {"resourceVersion", "1"}}}, {"spec", spec.to_json()}})));
    for (auto& [id, status] : plan_vpc_statuses(world, now)) {
      const api::Meta& of_vpc = world.vpcs.find(id)->meta;
      status.ready.observed_generation = of_vpc.generation;
      if (!of_vpc.read_error) store_status(world.vpcs, id, status);
    }
    for (const auto& [id, status] : plan_public_ip_statuses(world, now))
      store_status(world.public_ips, id, status);
    for (auto& [id, status] : plan_peering_statuses(world)) {
      status.ready.observed_generation = world.peerings.find(id)->meta.generation;
      store_status(world.peerings, id, status);
    }
    for (const auto& [name, rules] : plan_rule_sets(world))
      world.rule_sets.put(api::RuleSet::read(
          Field::owning({{"metadata", {{"name", name}, {"resourceVersion", "1"}}},
                         {"spec", api::write_rule_set_spec(*rules)}})));
    plan = plan_dpus(world);
    refusals = plan_enforcement(world, plan, now);
    store_dpus();
  }

  void acknowledge(const std::string& name, std::optional<int64_t> generation = {}) {
    api::Dpu dpu = *world.dpus.find(name);
    dpu.status = {is_ready("InForce", ""), generation.value_or(dpu.meta.generation)};
    dpu.status.config_level = config::level;
    dpu.status.host_ports = {"eth0", "eth1", "wan", "dc0"};
    dpu.status.nat_holders = nat_digests_of(dpu);
    world.dpus.put(dpu);
    world.heartbeats.put({{.id = {api::heartbeat_namespace, name}}, name, now, 40s});
  }

  std::map<std::string, std::string> nat_digests_of(const api::Dpu& dpu) const {
    std::map<std::string, std::string> digests;
    for (const api::Binding& binding : dpu.spec.bindings)
      for (const config::NatBlock& block : binding.interface().nat_blocks())
        digests[block.address.text()] = api::nat_digest(
            plan_memberships(world)
                .at(api::Membership::name_of(api::Membership::nat_group("z", block.address), 0))
                .nat_holders);
    return digests;
  }

  // All DPUs but `silent` keep up.
  void settle(const std::string& silent = "") {
    for (int i = 0; i < 5; ++i) {
      pass();
      for (const auto& [name, spec] : plan.specs)
        if (name != silent) acknowledge(name);
    }
  }

  api::VpcAttachment::Status status(const Name& id) const {
    return plan_attachment_statuses(world, refusals).at(id);
  }
  const api::Vpc::Status& vpc_status(const std::string& name) const {
    return world.vpcs.find(Name{"acme", name})->status;
  }
  int64_t generation(const std::string& dpu) const { return world.dpus.find(dpu)->meta.generation; }
  std::vector<Ip4> members() const {
    std::vector<Ip4> vteps;
    for (const auto& [name, shard] : plan_memberships(world))
      for (const config::Member& member : shard.members) vteps.push_back(member.vtep);
    return vteps;
  }
};

}  // namespace nimbus::controller
