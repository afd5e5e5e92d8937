#include "controller/machines/node_config.h"

#include "api/node_marks.h"
#include "base/json.h"
#include "base/text.h"
#include "controller/machines/nodes.h"
#include "controller/networks/cluster_network.h"
#include "kube/credentials.h"

namespace nimbus::controller {
namespace {

constexpr const char* authority_path = "/etc/kubernetes/pki/ca.crt";

// Under kubeadm's name for it, so that it replaces the one in an image that has kubeadm.
constexpr const char* drop_in_path = "/etc/systemd/system/kubelet.service.d/10-kubeadm.conf";
constexpr const char* drop_in = R"([Service]
EnvironmentFile=/etc/default/kubelet
ExecStart=
ExecStart=kubelet --config=/var/lib/kubelet/config.yaml \
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \
  --kubeconfig=/etc/kubernetes/kubelet.conf $KUBELET_EXTRA_ARGS
)";

// Pods cannot use systemd-resolved's address, which is a loopback one, so they get its servers.
// Only cloud-init's own Python is sure to be there to tell the DPU that the kubelet is not.
constexpr const char* start_script = R"(resolvers=/run/systemd/resolve/resolv.conf
[ -e $resolvers ] || resolvers=/etc/resolv.conf
ln -sf $resolvers /etc/kubernetes/resolv.conf
systemctl daemon-reload
command -v kubelet && systemctl --no-block restart kubelet ||
  python3 -c 'import urllib.request; urllib.request.urlopen("{}")'
)";

// A Pod's address belongs to the cluster's VPC. In another, it uses its Node's address there.
constexpr const char* masquerade_script = R"(primary=$(ip -o address show to {} | cut -d ' ' -f 2)
[ -z "$primary" ] || nft -f - <<END || echo "Pods cannot reach this Node's other VPCs"
table inet nimbus {{
  chain other-vpcs {{
    type nat hook postrouting priority 110
{}  }}
}}
END
)";

std::string masquerade_command(const Ip& node, const std::vector<Prefix>& blocks) {
  std::string rules;
  for (const Prefix& block : blocks)
    rules += fmt::format("    {0} saddr {1} {0} daddr != {1} oifname != \"$primary\" masquerade\n",
                         block.is_v4() ? "ip" : "ip6", block);
  return fmt::format(masquerade_script, node, rules);
}

// A routed link to each Pod, so that the host needs no bridge.
Json cni_config(const std::vector<Prefix>& blocks, unsigned mtu) {
  Json addresses{{"type", "host-local"}};
  for (const Prefix& block : blocks) {
    addresses["ranges"].push_back(Json::array({{{"subnet", block}}}));
    addresses["routes"].push_back({{"dst", Prefix(block.first(), 0)}});
  }
  const Json link{{"type", "ptp"}, {"mtu", mtu}, {"ipam", addresses}};
  const Json host_ports{{"type", "portmap"}, {"capabilities", {{"portMappings", true}}}};
  return {{"cniVersion", "1.0.0"}, {"name", "nimbus"}, {"plugins", {link, host_ports}}};
}

// A shell or systemd reads these. The schemas refuse the same, but a Node does not rest on that.
const std::string& plain_word(const std::string& text) {
  if (!is_word(text, "-_./"))
    fail("'{}' has a character that is not safe in a kubelet's arguments", excerpt(text, 100));
  return text;
}

std::string kubelet_arguments(const MachineContext& context, const config::Interface& interface) {
  const api::Cluster& cluster = *context.cluster();
  std::vector<Ip> addresses;
  for (const config::HostAddress& host : interface.addresses)
    if (host.address.is_v4() || cluster.spec.is_dual_stack()) addresses.push_back(host.address);
  std::vector<std::string> labels;
  for (const auto& [key, value] : node_labels(context.machine, context.zone))
    labels.push_back(fmt::format("{}={}", plain_word(key), plain_word(value)));
  const api::Vpc* vpc = context.world.vpcs.find(cluster.vpc_id());
  const api::VpcPrefix* services = vpc ? vpc->prefix(cluster.spec.v4.services) : nullptr;
  if (services == nullptr) fail("its cluster's VPC has no prefix '{}'", cluster.spec.v4.services);
  return fmt::format(
      "--hostname-override={} --node-ip={} --node-labels={} "
      "--register-with-taints={}:NoSchedule,{}:PreferNoSchedule --cluster-dns={}",
      plain_word(context.name()), join(addresses, ","), join(labels, ","),
      api::node::unverified_taint, api::node::starting_taint, services->value.first() + 10);
}

// A hundredth of the server, within bounds, is kept from Pods for the kubelet and the runtime.
Json reserved_in(const api::InstanceType& type) {
  const auto hundredth = [&](const char* resource, int64_t unit, int64_t minimum, int64_t maximum) {
    const auto all = type.resources.find(resource);
    return std::clamp(all == type.resources.end() ? 0 : all->second / 100 / unit, minimum, maximum);
  };
  constexpr int64_t mebibyte = int64_t{1000} << 20;  // Resources are in thousandths.
  return {{"cpu", fmt::format("{}m", hundredth("cpu", 1, 100, 1000))},
          {"memory", fmt::format("{}Mi", hundredth("memory", mebibyte, 256, 16384))}};
}

Json kubelet_config(const api::InstanceType& type) {
  return {{"apiVersion", "kubelet.config.k8s.io/v1beta1"},
          {"kind", "KubeletConfiguration"},
          {"authentication",
           {{"anonymous", {{"enabled", false}}},
            {"webhook", {{"enabled", true}}},
            {"x509", {{"clientCAFile", authority_path}}}}},
          {"authorization", {{"mode", "Webhook"}}},
          {"cgroupDriver", "systemd"},
          {"clusterDomain", "cluster.local"},
          {"resolvConf", "/etc/kubernetes/resolv.conf"},
          {"rotateCertificates", true},
          {"kubeReserved", reserved_in(type)},
          {"staticPodPath", "/etc/kubernetes/manifests"}};
}

}  // namespace

std::string node_user_data(const MachineContext& context, const std::string& authority_pem,
                           const std::string& token) {
  const api::Cluster& cluster = *context.cluster();
  const auto primary = primary_binding(context.machine, context.world);
  if (!primary) fail("it is not in its cluster's VPC");
  const config::Interface& interface = primary->binding.interface();
  const kube::Credentials bootstrap{.server = "https://" + cluster.endpoint().text(),
                                    .authority_pem = authority_pem,
                                    .token = token};
  Json files;
  const auto add = [&](const char* path, const std::string& content, const char* mode = "0600") {
    files.push_back({{"path", path}, {"permissions", mode}, {"content", content}});
  };
  add("/etc/default/kubelet",
      fmt::format("KUBELET_EXTRA_ARGS=\"{}\"\n", kubelet_arguments(context, interface)));
  add("/var/lib/kubelet/config.yaml",
      serialise(kubelet_config(context.zone.instance_type(context.machine.spec.instance_type))));
  add(drop_in_path, drop_in, "0644");
  Json commands = Json::array({"mkdir -p /etc/kubernetes/manifests"});
  if (!cluster.spec.brings_cni) {
    const std::vector<Prefix> blocks = pod_blocks(cluster, interface, context.world);
    add("/etc/cni/net.d/10-nimbus.conflist",
        serialise(cni_config(blocks, primary->binding.vpc.mtu)));
    commands.push_back(masquerade_command(interface.addresses.front().address, blocks));
  }
  // A JSON string is a TOML one. What the mirror lacks is pulled from the registry itself.
  if (const std::string& mirror = context.zone.spec.registry_mirror; !mirror.empty())
    add("/etc/containerd/certs.d/_default/hosts.toml",
        fmt::format("[host.{}]\ncapabilities = [\"pull\", \"resolve\"]\n", serialise(mirror)));
  const std::string no_kubelet = config::boot::report_path(config::boot::Stage::no_kubelet);
  commands.push_back(fmt::format(start_script, config::boot::seed_url(Family::v4) + no_kubelet));
  if (const auto port = cluster.tunnel_port()) {
    add("/etc/default/nimbus-tunnel-agent",
        fmt::format("OPTIONS=\"--server {}\"\n",
                    IpAndPort{cluster.endpoint().address, *port}.text()));
    // A cluster that runs Konnectivity needs no such agent in its image.
    commands.push_back("systemctl --no-block restart nimbus-tunnel-agent || true");
  }
  if (!context.status().holder.is_a_tenant()) {
    add("/etc/default/nimbus-agent", "OPTIONS=\"--kubeconfig /etc/kubernetes/kubelet.conf\"\n");
    commands.push_back("systemctl --no-block restart nimbus-agent");
  }
  add(authority_path, authority_pem);
  add("/etc/kubernetes/bootstrap-kubelet.conf", kube::write_kubeconfig(bootstrap, "bootstrap"));
  // JSON is YAML in which no text can be taken for syntax.
  return "#cloud-config\n" +
         serialise({{"hostname", context.name()}, {"write_files", files}, {"runcmd", commands}}) +
         "\n";
}

}  // namespace nimbus::controller
