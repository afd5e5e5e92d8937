// The planners of hosted control planes and of tenants.
#include "base/crypto.h"
#include "cloud.h"
#include "controller/hosting/manifests.h"
#include "controller/hosting/progress.h"
#include "controller/hosting/secrets.h"
#include "controller/hosting/workloads.h"
#include "controller/tenants/tenants.h"

namespace nimbus::controller {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct HostedCluster : Cloud {
  api::Cluster cluster;
  api::HostedKeys keys = api::HostedKeys::make(now);
  kube::AppliedObjects stored;

  void SetUp() override {
    Cloud::SetUp();
    edit(world.zones, {.name = "z"}, [](api::Zone::Spec& spec) {
      spec.hosting = {.endpoint_pool = "100.127.1.0/30"_net,
                      .versions = {"v1.3.9", "v1.34.3", "v1.35.0"}};
    });
    cluster = add_cluster("train");
  }

  api::Cluster add_cluster(const std::string& name) {
    api::Cluster made{meta({"acme", name}),
                      {.zone = "Z", .vpc = "blue", .kubernetes_version = "1.34"}};
    if (!hosting_obstacle(made, world))
      made.status.control_plane = allocate_control_plane(made, world);
    world.clusters.put(made);
    return made;
  }

  ControlPlane plane() const {
    return {cluster, world.zone("z")->spec.hosting.value(), *world.vpcs.find(cluster.vpc_id()),
            stored};
  }
  api::ControlPlaneStatus& status() { return cluster.status.control_plane; }
  kube::Applied& object(const char* kind, const std::string& part) {
    return stored.at({kind, plane().name_of(part)});
  }

  // Returns the parts that have changed.
  std::vector<std::string> store_secrets() {
    std::vector<std::string> changed;
    for (const Json& manifest : plan_secrets(plane(), keys, now)) {
      const std::string name = manifest["metadata"]["name"];
      kube::Applied& secret = stored[{"Secret", name}];
      const std::string digest = digest_of(stamped(manifest, cluster));
      if (std::exchange(secret.digest, digest) != digest)
        changed.push_back(split(name, '-').back());
      for (const auto& [key, value] : manifest["data"].items())
        secret.data[key] = from_base64(value).value();
    }
    return changed;
  }

  // As the loop would, and Kubernetes: what is new works if `works` says so.
  void run(bool works) {
    for (int pass = 0; pass < 5; ++pass) {
      status() = allocate_control_plane(cluster, world);
      store_secrets();
      const std::vector<Json> manifests = plan_workloads(plane());
      const kube::AppliedObjects before = stored;
      std::erase_if(stored, [](const auto& item) { return item.first.first != "Secret"; });
      for (const Json& manifest : manifests) {
        const std::pair<std::string, std::string> key{manifest["kind"],
                                                      manifest["metadata"]["name"]};
        stored[key] = before.contains(key)
                          ? before.at(key)
                          : kube::Applied{.ready_replicas = works ? 3 : 0, .is_rolled_out = works};
      }
      status() = control_plane_status(plane(), true);
    }
  }
  bool has_volume_of(int incarnation) const {
    return stored.contains(
        {"PersistentVolumeClaim", "data-" + plane().etcd_members(incarnation)[0]});
  }
};

TEST_F(HostedCluster, NoTwoShareAnAddressOrANameAndAFullZoneSaysSo) {
  const api::Cluster second = add_cluster("second");
  EXPECT_NE(second.endpoint(), cluster.endpoint());
  EXPECT_NE(second.status.control_plane.name, status().name);
  EXPECT_EQ(hosting_obstacle(add_cluster("third"), world).value().reason, "ZoneFull");
  EXPECT_FALSE(hosting_obstacle(cluster, world));
}

TEST_F(HostedCluster, CertificatesAreRenewedAfterTwoThirdsOfTheirLifeOrForANewName) {
  store_secrets();
  now += 59 * 24h;
  EXPECT_THAT(store_secrets(), IsEmpty());
  status().public_address = "192.0.2.1"_ip.v4();
  EXPECT_THAT(store_secrets(), ElementsAre("server", "archive"));
  now += 2 * 24h;
  EXPECT_THAT(store_secrets(), ElementsAre("etcd", "server", "archive", "admin"));
}

TEST_F(HostedCluster, NoApiServerStartsBeforeEtcd) {
  run(false);
  EXPECT_EQ(status().ready.reason, "Starting");
  EXPECT_FALSE(plane().find("Deployment", plane().name_of("server", 0)));
}

TEST_F(HostedCluster, NodesKeepTheOldVersionUntilEveryServerHasTheNew) {
  run(true);
  cluster.spec.kubernetes_version = "1.35";
  object("Deployment", "server-0").is_rolled_out = false;
  run(true);
  EXPECT_EQ(status().ready.reason, "Upgrading");
  object("Deployment", "server-0").has_failed = true;
  run(true);
  EXPECT_EQ(status().ready.reason, "UpgradeFailed");
  EXPECT_TRUE(status().ready.ok);
  EXPECT_EQ(cluster.node_version(), "1.34");
  object("Deployment", "server-0") = {.ready_replicas = 3, .is_rolled_out = true};
  run(true);
  EXPECT_EQ(cluster.node_version(), "1.35");
}

TEST_F(HostedCluster, TheOldDataStaysUntilWhatIsRestoredServes) {
  run(true);
  status().snapshots = {"first", "second"};
  cluster.spec.restore_from = "first";
  run(false);
  object("Job", "etcd-1-0").has_failed = true;
  run(false);
  EXPECT_EQ(status().ready.reason, "RestoreFailed");
  EXPECT_TRUE(status().ready.ok && status().incarnation == 0);

  cluster.spec.restore_from = "second";
  run(false);
  for (const std::string& member : plane().etcd_members(2))
    stored.at({"Job", member}).is_rolled_out = true;
  run(false);
  EXPECT_EQ(status().incarnation, 2);
  EXPECT_TRUE(has_volume_of(0));
  object("StatefulSet", "etcd-2") = {.ready_replicas = 3, .is_rolled_out = true};
  run(true);
  EXPECT_EQ(status().ready.reason, "Running");
  EXPECT_TRUE(has_volume_of(2) && !has_volume_of(1) && !has_volume_of(0));
}

TEST_F(HostedCluster, ATenantThatHoldsMachinesKeepsItsNamespaceUntilItIsToldToReleaseThem) {
  kube::Namespace ns{meta({.name = "acme"})};
  ns.meta.labels[api::Tenant::label] = "acme";
  world.namespaces.put(ns);
  api::Tenant tenant{meta({.name = "acme"})};
  tenant.meta.deleting = true;
  EXPECT_FALSE(plan_tenant(tenant, world, {}).deletes_namespace);
  tenant.release_machines = "true";
  EXPECT_TRUE(plan_tenant(tenant, world, {}).deletes_namespace);
}

TEST(Manifests, AValueIsNeverTakenForSyntaxOrForABlank) {
  const Manifests manifests("test",
                            R"(a: {whole: "{{list}}", part: "x={{text}}", gone: "{{none}}"})");
  const std::string text = "\"\nb: {{list}}";
  const Json list = Json::array({"{{text}}"});
  EXPECT_EQ(manifests.fill("a", {{"list", list}, {"text", text}, {"none", nullptr}}),
            Json({{"whole", list}, {"part", "x=" + text}}));
}

}  // namespace
}  // namespace nimbus::controller
