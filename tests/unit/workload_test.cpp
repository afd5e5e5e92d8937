// What is read from a tenant's cluster: Pods, and pools' manifests.
#include "api/codecs.h"
#include "base/yaml.h"
#include "controller/clusters/pods.h"
#include "controller/clusters/pool_metadata.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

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
  Objects<kube::Namespace> namespaces;
  namespaces.put({{.id = {.name = "cw"}, .labels = managed}});
  const auto counts = [&](const kube::Pod& pod) { return counts_as_work(pod, namespaces, now); };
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

TEST(NodePools, AManifestThatItsSchemaDidNotCheckNamesItsError) {
  const auto error_in = [](const std::string& spec) {
    return api::NodePool::read(
               from_yaml("metadata: {name: p, resourceVersion: '1'}\nstatus: 7\nspec: " + spec))
        .spec.parse_error;
  };
  EXPECT_EQ(error_in("{instanceType: gb200-4x, targetRacks: 2}"), "");
  EXPECT_THAT(error_in("{instanceType: a, targetNodes: many}"), HasSubstr("spec.targetNodes"));
  EXPECT_THAT(error_in("{instanceType: a, targetNodes: 4000000000}"),
              HasSubstr("spec.targetNodes"));
  EXPECT_THAT(error_in("{instanceType: gb200-4x, targetNodes: 1}"), HasSubstr("multiple of 18"));
  EXPECT_THAT(error_in("{instanceType: a, targetNodes: 1, prefill: {maxNodes: 99}}"),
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

}  // namespace
}  // namespace nimbus::controller
