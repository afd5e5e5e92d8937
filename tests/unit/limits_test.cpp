// What tenants may write, at its limits and in combination, gives objects that can be stored, read
// back and put in force.
#include <random>

#include "config/check.h"
#include "connected.h"
#include "controller/networks/balancer_holders.h"
#include "dpu_operator/plan.h"

namespace nimbus::controller {
namespace {

constexpr size_t etcd_limit = 1536 << 10;

// As many as may be, and the longest that there are.
void add_ports_and_sources(api::Cluster::Status& status) {
  std::vector<api::LoadBalancer>& records = status.load_balancers;
  for (size_t n = 0; n < limits::max_balancer_ports; ++n) {
    status.backend_ports.push_back({Protocol::sctp, uint16_t(10000 + n)});
    records[n % records.size()].shared.ports.push_back(status.backend_ports.back());
  }
  for (size_t n = 0; n < limits::max_balancer_sources; ++n)
    records[n % records.size()].shared.sources.push_back(
        Prefix::host("fdff:ffff:ffff:ffff:ffff:ffff:ffff:1000"_ip + n));
}

struct Limits : Connected, testing::WithParamInterface<unsigned> {
  std::mt19937 random{GetParam()};

  // The limit itself, more often than not.
  size_t up_to(size_t limit) { return random() % 3 > 0 ? limit : 1 + random() % limit; }

  // With the longest addresses that there are.
  static Prefix block(size_t vpc, size_t nth, bool is_v4) {
    return must(Prefix::parse(
        is_v4 ? fmt::format("{}.{}.0.0/16", 130 + vpc, 100 + nth)
              : fmt::format("fdff:ffff:{:x}:{:x}:ffff:ffff::/96", 0x1000 + vpc, 0x1000 + nth)));
  }

  void add_largest_vpc(size_t number) {
    api::Vpc::Spec spec{.zone = "Z"};
    size_t blocks = 0;
    for (size_t n = 0, count = up_to(limits::max_host_prefixes); n < count; ++n) {
      using Type = HostPrefix::Type;
      HostPrefix host{std::to_string(n), n == 0              ? Type::primary
                                         : random() % 2 == 0 ? Type::routed
                                                             : Type::attached};
      for (size_t k = 0; k < limits::max_prefixes_of_host_prefix; ++k)
        host.prefixes.push_back(block(number, blocks++, (n == 0 ? k : n) % 2 == 0));
      if (n > 0) host.block_length = n % 2 == 0 ? 28 : 112;
      spec.host_prefixes.push_back(host);
    }
    for (size_t n = 0, count = up_to(limits::max_vpc_prefixes); n < count; ++n)
      spec.vpc_prefixes.push_back({std::to_string(n), block(number, blocks++, n == 0)});
    for (size_t n = 0; n < limits::max_dns_servers; ++n)
      spec.dns.servers.push_back(block(number, n, false).last());
    spec.dns.search_domains.assign(
        limits::max_search_domains,
        std::string(limits::max_search_bytes / limits::max_search_domains - 2, 'a'));
    spec.encryption =
        random() % 2 == 0 ? config::EncryptionMode::required : config::EncryptionMode::none;
    world.vpcs.put({meta({"acme", fmt::format("{:030}", number)}), spec});
  }

  void add_node(const std::string& name, size_t interfaces) {
    api::Machine machine{meta({.name = name}), {.zone = "Z", .tenant = "acme", .dpus = {{name}}}};
    for (size_t n = 0; n < interfaces; ++n)
      machine.spec.dpus[0].interfaces.push_back(
          {fmt::format("eth{}", n), Mac{{2, 0, 0, 0, 0, uint8_t(n + 1)}}});
    machine.status = {.state = api::State::production, .holder = {"acme", "", "main"}};
    world.machines.put(machine);
    world.attachments.put(
        {meta({"acme", api::Cluster::attachment_of(name)}), {fmt::format("{:030}", 0), name}});
    for (size_t n = 1; n < interfaces; ++n) attach(name, fmt::format("{:030}", n));
  }

  void add_cluster_with_load_balancers(size_t count) {
    api::Cluster cluster{
        meta({"acme", "main"}),
        {.endpoint = {"100.127.0.1"_ip, 6443}, .vpc = fmt::format("{:030}", 0), .v4 = {"0"}}};
    const Prefix pool = world.vpcs.find(cluster.vpc_id())->spec.vpc_prefixes.back().value;
    for (size_t n = 0; n < count; ++n)
      cluster.status.load_balancers.push_back({.shared = {pool.first() + 0xf000 + n}});
    add_ports_and_sources(cluster.status);
    // Either all on one Node, or spread over all.
    if (GetParam() % 2 == 0)
      for (api::LoadBalancer& record : cluster.status.load_balancers)
        record.nodes.emplace(1, "large");
    world.clusters.put(cluster);
  }

  template <class T>
  static typename T::Spec stored_and_read(const typename T::Spec& spec) {
    const std::string text = serialise(
        {{"metadata", {{"name", "a"}, {"resourceVersion", "1"}}}, {"spec", spec.to_json()}});
    EXPECT_LT(text.size(), etcd_limit);
    return T::read(Field::parse_json(text)).spec;
  }

  dpu_operator::Groups published_groups() const {
    dpu_operator::Groups groups;
    for (const auto& [name, spec] : plan_memberships(world)) {
      EXPECT_LE(spec.to_json()["members"].get<std::string>().size(), limits::max_shard_bytes);
      const api::Membership::Spec read = stored_and_read<api::Membership>(spec);
      EXPECT_EQ(read, spec);
      api::Membership::Spec& group = groups[name.substr(0, name.rfind('-'))];
      std::ranges::copy(read.members, std::back_inserter(group.members));
      std::ranges::copy(read.nat_holders, std::back_inserter(group.nat_holders));
    }
    return groups;
  }
};

TEST_P(Limits, R1WhatATenantMayWriteCanBeStoredReadBackAndPutInForce) {
  edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) { spec.vnis.last = 199; });
  const size_t interfaces = up_to(limits::max_host_ports);
  for (size_t n = 0; n < interfaces; ++n) add_largest_vpc(n);
  add_cluster_with_load_balancers(up_to(limits::max_shared_addresses));
  add_node("large", interfaces);
  for (size_t n = 0, count = up_to(40); n < count; ++n) add_node(std::to_string(n), 1);
  for (size_t n = 0, count = up_to(200); n < count; ++n) {
    api::FirewallPolicy policy{meta({"acme", std::to_string(n)}),
                               {.vpc = fmt::format("{:030}", 0)}};
    policy.spec.rules = {fmt::format("{:040}", n), "a"};
    world.policies.put(policy);
  }
  for (int round = 0; round < 3; ++round) {
    pass();
    for (const auto& [name, spec] : plan.specs) acknowledge(name);
  }

  EXPECT_THAT(refusals, testing::IsEmpty());
  const dpu_operator::Groups groups = published_groups();
  api::Dpu dpu = *world.dpus.find("large");
  ASSERT_EQ(dpu.spec.bindings.size(), interfaces);
  EXPECT_EQ(stored_and_read<api::Dpu>(dpu.spec), plan.specs.at("large"));
  EXPECT_EQ(dpu.spec.bindings[0].interface().backends.ports.size(), limits::max_balancer_ports);
  std::vector<config::Policy> policies;
  for (const std::string& id : dpu.spec.bindings[0].interface().policies)
    policies.push_back(world.rule_sets.find(id)->spec);
  const config::Network network = dpu_operator::network_for(dpu, groups, policies);
  std::vector<std::string> ports;
  for (size_t n = 0; n < interfaces; ++n) ports.push_back(fmt::format("{{name: eth{}}}", n));
  read_yaml("platform", fmt::format("{{uplinks: [{{name: p0}}], hostPorts: [{}]}}", join(ports)),
            [&](const Field& platform) {
              EXPECT_EQ(config::read_checked_network(
                            Field::parse_json(serialise(config::write_network(network))),
                            config::read_platform(platform)),
                        network);
            });
}

INSTANTIATE_TEST_SUITE_P(Seeds, Limits, testing::Range(1U, 5U));

TEST(ClusterLimits, ItsStatusCanBeStoredWithEveryLoadBalancerAndPool) {
  const std::string name(63, 'a');
  const WallTime time = WallTime() + 24h;
  api::Cluster::Status status;
  status.load_balancers.assign(
      limits::max_shared_addresses,
      {.service = name + "/" + name,
       .uid = name,
       .shared = {.address = "fdff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"_ip,
                  .has_client_affinity = true},
       .nodes = std::vector(max_announcements / limits::max_shared_addresses - 2, name),
       .draining = {name},
       .leaving = {name},
       .leaving_until = time,
       .is_local = true});
  add_ports_and_sources(status);
  status.pools.assign(api::NodePool::max_in_a_cluster, {std::string(253, 'a'),
                                                        name,
                                                        name,
                                                        limits::max_pool_nodes,
                                                        limits::max_pool_nodes,
                                                        limits::max_pool_nodes,
                                                        time,
                                                        {false, name, std::string(1000, 'a')}});
  constexpr size_t for_spec_and_metadata = 64 << 10;
  EXPECT_LT(serialise(status.to_json()).size(), etcd_limit - for_spec_and_metadata);
}

using Oversized = Connected;

TEST_F(Oversized, T3AnAttachmentIsNeverGivenMorePoliciesThanCanBeReadBack) {
  for (size_t n = 0; n <= limits::max_policies; ++n) {
    api::FirewallPolicy policy{meta({"acme", std::to_string(n)}),
                               {.vpc = "blue", .rules = {std::to_string(n), "a"}}};
    policy.spec.load = config::PolicyLoad::of(policy.spec.rules);
    world.policies.put(policy);
  }
  pass();
  EXPECT_EQ(status(a).ready.reason, "TooManyRules");
}

TEST_F(Oversized, R1MembersThatGrowMoveOutOfAShardThatWouldBeRefused) {
  api::Dpu dpu = *world.dpus.find("a");
  Objects<api::Membership> stored;
  for (const size_t addresses : {size_t{0}, limits::max_shared_addresses}) {
    for (size_t n = 0; n < addresses; ++n)
      dpu.spec.bindings[0].interface().shared.push_back(
          {"fdff:ffff:ffff:ffff:ffff:ffff:ffff:f000"_ip + n});
    for (uint8_t n = 1; n < 100; ++n) {
      dpu.meta.id.name = std::to_string(n);
      dpu.spec.vtep = Ip4{{100, 64, 1, n}};
      dpu.spec.bindings[0].interface().nat.reset();
      world.dpus.put(dpu);
    }
    for (const auto& [name, spec] : plan_memberships(world, stored)) {
      EXPECT_LE(spec.to_json()["members"].get<std::string>().size(), limits::max_shard_bytes);
      stored.put({{.id = {.name = name}}, spec});
    }
  }
}

}  // namespace
}  // namespace nimbus::controller
