// What is read from a tenant's cluster: Pods, pools' manifests and Services.
#include "base/yaml.h"
#include "controller/cluster/load_balancers.h"
#include "controller/cluster/pods.h"
#include "controller/cluster/pool_metadata.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const kube::Labels is_interruptable{{"qos.coreweave.cloud/interruptable", "true"}};
const kube::Labels is_graceful{{"qos.coreweave.com/graceful-interruptible", "true"}};

Field from_yaml(const std::string& text) {
  std::optional<Field> found;
  read_yaml("test", text, [&](const Field& field) { found = field; });
  return *found;
}

TEST(Idleness, OnlyATenantsOwnLivePodsCount) {
  const WallTime now = WallTime() + 1h;
  const kube::Labels managed{{"ns.coreweave.cloud/org", "control-plane"}};
  Objects<kube::Namespace> spaces;
  spaces.put({{.id = {.name = "cw"}, .labels = managed}});
  const auto counts = [&](const kube::Pod& pod) { return counts_as_work(pod, spaces, now); };
  EXPECT_TRUE(counts({}));
  EXPECT_TRUE(counts({.grace_ends = now + 1s}));
  EXPECT_TRUE(counts({{.id = {"cw"}, .labels = is_graceful}}));
  EXPECT_FALSE(counts({.meta = {.labels = is_graceful}, .grace_ends = now}));
  EXPECT_FALSE(counts({.meta = {.labels = is_graceful}, .of_daemon_set = true}));
  EXPECT_FALSE(counts({.finished = true}));
  EXPECT_FALSE(counts({{.labels = is_interruptable}}));
  EXPECT_FALSE(counts({{.labels = managed}}));
  EXPECT_FALSE(counts({{.id = {"cw"}}}));
}

TEST(Idleness, H8MirrorPodsAndTheSystemsAddOnsDoNotCount) {
  const auto counts = [](const std::string& metadata, const std::string& spec = "") {
    return counts_as_work(
        kube::Pod::read(from_yaml(fmt::format(
            "{{metadata: {{name: p, resourceVersion: '1', {}}}, spec: {{{}}}}}", metadata, spec))),
        {}, {});
  };
  const std::string of_deployment = ", ownerReferences: [{kind: ReplicaSet}]";
  const std::string critical = "priorityClassName: system-cluster-critical";
  EXPECT_FALSE(counts("namespace: a, annotations: {kubernetes.io/config.mirror: b}"));
  EXPECT_FALSE(counts("namespace: kube-system" + of_deployment));
  EXPECT_FALSE(counts("namespace: a" + of_deployment, critical));
  EXPECT_TRUE(counts("namespace: a" + of_deployment));
  EXPECT_TRUE(counts("namespace: kube-system, ownerReferences: [{kind: Job}]", critical));
}

TEST(Drain, EvictsWhatCanGoAndWaitsOnlyForWhatMinds) {
  const api::MachineStatus status{.progress = {.since = WallTime() + 1h}};
  const auto fate_of = [&](const kube::Pod& pod) {
    LiveNode live{kube::Node{.unschedulable = true}};
    live.pods.put(pod);
    const Clearing clearing = drain(status, live, {});
    return std::pair(!clearing.evictions.empty(), clearing.outcome.kind == Outcome::Kind::pending);
  };
  EXPECT_EQ(fate_of({}), std::pair(true, true));
  EXPECT_EQ(fate_of({{.labels = is_interruptable}}), std::pair(true, false));
  EXPECT_EQ(fate_of({.of_daemon_set = true}), std::pair(false, false));
  EXPECT_EQ(fate_of({.is_mirror = true}), std::pair(false, false));
  EXPECT_EQ(fate_of({.meta = {.labels = is_graceful}, .of_daemon_set = true}),
            std::pair(true, true));
  EXPECT_EQ(fate_of({.meta = {.created = "2030", .labels = is_graceful}, .of_daemon_set = true}),
            std::pair(false, false));
}

TEST(Scheduling, QuantitiesAreReadAsKubernetesWritesThem) {
  for (const auto& [text, thousandths] : {std::pair<const char*, int64_t>("500m", 500),
                                          {"0.1", 100},
                                          {"2Ki", 2'048'000},
                                          {"1e3", 1'000'000},
                                          {"3M", 3'000'000'000},
                                          {"9E", int64_t{1} << 61}})
    EXPECT_EQ(kube::parse_quantity(text), thousandths) << text;
  for (const char* text : {"", "Gi", "1GB", "-1", "nan"})
    EXPECT_FALSE(kube::parse_quantity(text)) << text;
}

TEST(Scheduling, APodsDemandsCoverInitContainersAffinityAndTaints) {
  const auto demands = kube::Demands::read(from_yaml(R"(
initContainers:
  - {restartPolicy: Always, resources: {requests: {cpu: "1", memory: "1"}}}
  - resources: {requests: {cpu: "4"}}
containers: [{resources: {requests: {cpu: "2", memory: "2"}}}]
tolerations: [{key: gpu, value: h100}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{}, {matchExpressions: [{key: cards, operator: Gt, values: ["4"]}]}]
)"));
  EXPECT_EQ(demands.requests, (kube::Resources{{"cpu", 5000}, {"memory", 3000}}));
  EXPECT_TRUE(demands.allow({{"cards", "8"}},
                            {{"gpu", "h100", "NoSchedule"}, {"x", "", "PreferNoSchedule"}}));
  EXPECT_FALSE(demands.allow({{"cards", "4"}}, {}));
  EXPECT_FALSE(demands.allow({{"cards", "8"}}, {{"gpu", "a100", "NoSchedule"}}));
}

TEST(NodePools, AManifestThatItsSchemaDidNotCheckNamesItsFlaw) {
  const auto flaw_in = [](const std::string& spec) {
    return api::NodePool::read(
               from_yaml("metadata: {name: p, resourceVersion: '1'}\nstatus: 7\nspec: " + spec))
        .spec.flaw;
  };
  EXPECT_EQ(flaw_in("{instanceType: gb200-4x, targetRacks: 2}"), "");
  EXPECT_THAT(flaw_in("{instanceType: a, targetNodes: many}"), HasSubstr("spec.targetNodes"));
  EXPECT_THAT(flaw_in("{instanceType: a, targetNodes: 4000000000}"), HasSubstr("spec.targetNodes"));
  EXPECT_THAT(flaw_in("{instanceType: gb200-4x, targetNodes: 1}"), HasSubstr("multiple of 18"));
  EXPECT_THAT(flaw_in("{instanceType: a, targetNodes: 1, prefill: {maxNodes: 99}}"),
              HasSubstr("spec.prefill.maxNodes"));
  EXPECT_EQ(api::parse_duration("1h30m1.5s"), 90min + 1500ms);
  for (const char* text : {"", "1", "h", "1d", "-1h", "1..h"})
    EXPECT_FALSE(api::parse_duration(text)) << text;
}

TEST(NodePools, KeysThatAreReservedOrInvalidAreDropped) {
  const auto metadata =
      PoolMetadata::of({.labels = {{"a.coreweave.cloud/x", ""},
                                   {"coreweave.com/x", ""},
                                   {"notcoreweave.com/x", "1"},
                                   {"two words", ""},
                                   {"v", "-"}},
                        .taints = {{"t", "", "NoSchedule"}, {"t", "again", "NoSchedule"}}});
  EXPECT_THAT(metadata.dropped,
              ElementsAre("a.coreweave.cloud/x", "coreweave.com/x", "two words", "v", "t"));
}

struct LoadBalancers : SimulatedFleet {
  const Name acme{"acme", "acme"};
  Balancing balancing;

  void SetUp() override {
    SimulatedFleet::SetUp();
    edit(world.zones, {.name = "z"}, [](auto& spec) {
      spec.internet = {.vni = Vni{9}, .public_pool = {"203.0.113.2/31"_net}};
    });
    edit(world.vpcs, acme,
         [](auto& spec) { spec.vpc_prefixes.push_back({"lb", "10.246.0.0/30"_net}); });
    edit(world.clusters, acme, [](auto& spec) { spec.v4.load_balancers = {"lb"}; });
    register_machine("m");
    give("m", "acme", "acme");
    run_until("m", api::State::production);
  }

  void add_service(const std::string& name, bool is_public) {
    kube::Service service{
        .meta = meta({"default", name}), .wants_load_balancer = true, .families = {"IPv4"}};
    if (is_public)
      service.annotations["service.beta.kubernetes.io/coreweave-load-balancer-type"] = "public";
    observed.clusters[acme].services.put(service);
  }

  std::vector<std::string> allocate() {
    api::Cluster cluster = *world.clusters.find(acme);
    balancing = AddressBook(world, now).plan(cluster, observed.clusters[acme]);
    cluster.status.load_balancers = balancing.records;
    world.clusters.put(cluster);
    std::vector<std::string> given;
    for (const auto& record : balancing.records) given.push_back(record.shared.address.text());
    return given;
  }
};

TEST_F(LoadBalancers, T5PublicOnesCountAgainstTheQuotaOfPublicIps) {
  add_service("a", true);
  add_service("b", true);
  EXPECT_THAT(allocate(), ElementsAre("203.0.113.2"));
  EXPECT_THAT(balancing.refusals.begin()->second.message,
              testing::HasSubstr("count/publicips.nimbus.dev is 1"));
}

TEST_F(LoadBalancers, APublicAddressIsFreeOnlyOnceItsDpusHaveLetGo) {
  raise_quota("acme", quota::public_ips, 3);
  add_service("a", true);
  add_service("b", true);
  add_service("c", true);
  EXPECT_THAT(allocate(), ElementsAre("203.0.113.2", "203.0.113.3"));
  tick();
  observed.clusters[acme].services.erase({"default", "a"});
  for (int round = 0; round < 3; ++round, pass())
    EXPECT_THAT(allocate(), ElementsAre("203.0.113.3"));
  tick(2);
  EXPECT_THAT(allocate(), ElementsAre("203.0.113.3", "203.0.113.2"));
}

TEST_F(LoadBalancers, AClusterHasALimitAndANodeThatIsDownAnnouncesNothing) {
  edit(world.clusters, acme, [](auto& spec) { spec.most_public_addresses = 0; });
  add_service("public", true);
  add_service("private", false);
  EXPECT_THAT(allocate(), ElementsAre("10.246.0.1"));
  EXPECT_THAT(balancing.refusals.begin()->second.message, HasSubstr("may have 0 public"));
  EXPECT_EQ(shared_addresses(world)["m"].size(), 1);
  set_node_ready("m", false);
  tick();
  EXPECT_THAT(shared_addresses(world), IsEmpty());
}

}  // namespace
}  // namespace nimbus::controller
