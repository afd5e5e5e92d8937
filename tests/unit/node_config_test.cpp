// What is written for a host or a DPU to run.
#include "controller/machines/node_config.h"

#include "base/files.h"
#include "base/process.h"
#include "base/yaml.h"
#include "controller/machines/boot.h"
#include "dpu_operator/frr_config.h"
#include "simulated_fleet.h"

namespace nimbus::controller {
namespace {

constexpr std::array hostile_names{"a\nexit", "a b", "a;id",  "$(id)",  "`id`", "a\"b",
                                   "a'b",     "a\\", "a,b=c", "${mac}", "a #",  "a: {b}"};

TEST(StaysText, APortsNameInFrrsConfig) {
  const dpu_operator::FabricIdentity identity{"100.64.0.1"_ip4, 65001};
  const auto frr = [&](const char* name) { return dpu_operator::frr_config(identity, {name}); };
  EXPECT_THAT(frr("p0.1"), testing::HasSubstr("\n neighbor p0.1 interface peer-group fabric\n"));
  for (const char* name : hostile_names)
    EXPECT_THAT(failure_of([&] { frr(name); }), testing::HasSubstr("not an interface name"));
}

TEST(StaysText, ADpusNameAndTokenInItsBundlesShellScript) {
  const TemporaryDirectory root;
  run_checked({"mkdir", "-p", root / "systemd/system"});
  write_file(root / "shadow", "");
  for (const char* name : hostile_names) {
    const kube::Credentials bootstrap{.server = "https://server", .token = name};
    std::string script = bundle_config(name, name, bootstrap) + "bfb_modify_os\n";
    for (size_t at = 0; (at = script.find("/mnt/etc", at)) != std::string::npos;)
      script.replace(at, std::string_view("/mnt/etc").size(), ".");
    EXPECT_EQ(run_checked({"sh", "-ec", R"(cd "$0"; . /dev/stdin)", root.path()}, script), "");
    EXPECT_EQ(read_file(root / "nimbus/identity/dpu"), name);
    EXPECT_EQ(read_file(root / "nimbus/identity/user"), name);
    EXPECT_EQ(read_file(root / "nimbus/identity/bootstrap.kubeconfig"),
              kube::write_kubeconfig(bootstrap, "bootstrap"));
  }
}

struct CloudInit : SimulatedFleet {
  void SetUp() override {
    SimulatedFleet::SetUp();
    register_machine("m");
    run_until("m", api::State::ready);
  }

  // By their paths.
  std::map<std::string, std::string> files_with(const std::string& rack, const std::string& text) {
    api::Zone zone = *world.zone("z");
    zone.spec.registry_mirror = text;
    MachineContext context{*world.machines.find("m"), zone, world, observed, now};
    context.machine.spec.topology["rack"] = rack;
    std::map<std::string, std::string> files;
    read_yaml("user-data", node_user_data(context, text, text), [&](const Field& root) {
      root.allow_only({"hostname", "write_files", "runcmd"});
      for (const Field& file : root["write_files"].items())
        files[file["path"].text()] = file["content"].text();
    });
    return files;
  }
};

TEST_F(CloudInit, H3AKubeletGetsItsConfigAndKubeadmsDropIn) {
  auto files = files_with("7", "a");
  const Json config = Json::parse(files["/var/lib/kubelet/config.yaml"]);
  EXPECT_EQ(config["authentication"]["anonymous"]["enabled"], false);
  EXPECT_TRUE(files.contains(config["authentication"]["x509"]["clientCAFile"]));
  EXPECT_EQ(config["authorization"]["mode"], "Webhook");
  EXPECT_EQ(config["cgroupDriver"], "systemd");
  EXPECT_EQ(config["rotateCertificates"], true);
  EXPECT_EQ(config["kubeReserved"], (Json{{"cpu", "100m"}, {"memory", "256Mi"}}));
  EXPECT_THAT(files["/etc/systemd/system/kubelet.service.d/10-kubeadm.conf"],
              testing::HasSubstr("--config=/var/lib/kubelet/config.yaml"));
}

TEST_F(CloudInit, H11AClusterCanBringItsOwnCni) {
  constexpr const char* path = "/etc/cni/net.d/10-nimbus.conflist";
  EXPECT_EQ(Json::parse(files_with("7", "a")[path])["plugins"][1]["type"], "portmap");
  edit(world.clusters, status_of("m").holder.cluster_id(),
       [](api::Cluster::Spec& spec) { spec.brings_cni = true; });
  EXPECT_FALSE(files_with("7", "a").contains(path));
}

TEST_F(CloudInit, N2PodsAreMasqueradedInOtherVpcsUnlessTheClusterBringsItsCni) {
  const auto user_data = [&] {
    return node_user_data({*world.machines.find("m"), *world.zone("z"), world, observed, now}, "a",
                          "a");
  };
  EXPECT_THAT(user_data(),
              testing::HasSubstr("ip saddr 10.244.0.0/25 ip daddr != 10.244.0.0/25 oifname !="));
  edit(world.clusters, status_of("m").holder.cluster_id(),
       [](api::Cluster::Spec& spec) { spec.brings_cni = true; });
  EXPECT_THAT(user_data(), testing::Not(testing::HasSubstr("masquerade")));
}

TEST_F(CloudInit, ALabelThatAShellWouldActOnIsRefused) {
  EXPECT_THAT(files_with("r-7", "a")["/etc/default/kubelet"], testing::HasSubstr("/rack=r-7,"));
  for (const char* name : hostile_names)
    EXPECT_THAT(failure_of([&] { files_with(name, "a"); }), testing::HasSubstr("is not safe"));
}

TEST_F(CloudInit, ACertificateATokenAndAMirrorStayText) {
  for (const std::string text : hostile_names) {
    auto files = files_with("7", text);
    EXPECT_EQ(files.size(), 8);
    EXPECT_EQ(files["/etc/kubernetes/pki/ca.crt"], text);
    const Field kubeconfig = Field::parse_json(files["/etc/kubernetes/bootstrap-kubelet.conf"]);
    EXPECT_EQ(kubeconfig["users"].items().at(0)["user"]["token"].text(), text);
    const std::string table = split(files["/etc/containerd/certs.d/_default/hosts.toml"], '\n')[0];
    EXPECT_EQ(Field::parse_json("[" + table.substr(std::string_view("[host.").size())).json(),
              Json::array({text}));
  }
}

}  // namespace
}  // namespace nimbus::controller
