#include "cloud.h"

#include "base/yaml.h"
#include "controller/loops/controller.h"
#include "controller/model/changes.h"

namespace nimbus::simulation {
namespace {

const std::string any_digest(64, 'a');

// Its pools are small, so that tenants compete for them.
constexpr const char* zone_spec = R"(
dpuAsns: {first: 65001, last: 65999}
routeTargetAsn: 65000
vnis: {first: 100, last: 108}
vtepPrefix: 100.64.0.0/16
defaultHostPrefix: 10.176.192.0/18
internet:
  vni: 9
  publicPool: [203.0.113.4/30]
  natPool: [203.0.113.128/31]
  natPortsPerNode: 6400
  ipv6Pool: ["2001:db8::/32"]
  restSeconds: 20
  borders: [{name: border, vtep: 100.65.0.1}]
instanceTypes: [{name: gd-8xh100ib-i128, acceptPartialLockdown: true}]
lifecycle:
  onboardingCluster: kubernetes
  image: debian
  timers: {checkSeconds: 60, proofSeconds: 1, seatrialSeconds: 1, graceSeconds: 30, bmcSeconds: 120,
           bootSeconds: 120, drainSeconds: 30, rebootDrainSeconds: 30, triageSeconds: 60}
)";

constexpr const char* cluster_vpc_spec = R"(
zone: z
vpcPrefixes:
  - {name: pods, type: POD, value: 10.0.0.0/13}
  - {name: services, type: SERVICE, value: 10.16.0.0/22}
  - {name: balancers, type: LOAD_BALANCER, value: 10.16.4.0/22}
)";

Json from_yaml(const std::string& text) {
  Json document;
  read_yaml("the simulation", text, [&](const Field& root) { document = root.json(); });
  return document;
}

std::string host_in(const std::string& url) { return split(url, '/').at(2); }

}  // namespace

Cloud::Cloud(SimulatedTime& time)
    : management(time),
      subnet(time, [this] { rules.check_partitions(); }),
      rules(time, management, clusters, servers, subnet),
      time_(time),
      surroundings_{time, management, clusters, bundles_, [this] { rules.check_servers(); }} {
  management.on_write = [this](const Stored& before, const Stored& after) {
    rules.check_management(before, after);
    const bool concerns_all = !after.memberships.is_copy_of(before.memberships) ||
                              !after.roles.is_copy_of(before.roles) ||
                              !after.world.rule_sets.is_copy_of(before.world.rule_sets);
    for (const auto& [name, server] : servers)
      if (concerns_all || after.world.dpus.find(server.dpu) != before.world.dpus.find(server.dpu))
        server.wake();
  };
  write_file(cache_ / any_digest, "");
  const std::string file = fmt::format("{{url: 'http://files/f', sha256: {}}}", any_digest);
  for (const char* name : {api::system_namespace, api::heartbeat_namespace})
    management.admin.create(kube::Namespace::kind, {.name = name}, Json::object());
  for (const char* name : tenants)
    management.admin.create(kube::Namespace::kind, {.name = name}, Json::object());
  create(api::Zone::kind, {.name = "z"}, zone_spec);
  create(api::NodeImage::kind, {.name = "debian"},
         fmt::format("{{kernel: {0}, image: {0}}}", file));
  create(api::FirmwareBaseline::kind, {.name = "baseline"},
         fmt::format("components: [{{target: DPU, id: DPU_OS, version: '1', image: {}}}]", file));
  kube::write_secret(management.admin, {api::system_namespace, "bmcs"},
                     {{"username", "root"}, {"password", "secret"}, {"ca.crt", "an authority"}});
  for (const char* tenant : {api::system_namespace, "acme", "globex"}) add_cluster(tenant);
  clusters.at(api::system_namespace).on_write = [this](const Stored& before, const Stored& after) {
    for (const auto& change : changes_in(before.nodes, after.nodes))
      servers.at(change.id().name).wake();
  };
  kubernetes_ = time.start([this](const std::stop_token& stop) { play_kubernetes(stop); });
}

Cloud::~Cloud() {
  kubernetes_ = {};
  for (Process& process : processes_) process.link.cut();
  processes_.clear();
  management.on_write = [](auto&, auto&) {};
  clusters.at(api::system_namespace).on_write = management.on_write;
  surroundings_.on_change = [] {};
  while (!servers.empty()) servers.extract(servers.begin());
}

void Cloud::create(const kube::Kind& kind, const Name& id, const std::string& spec) {
  management.admin.create(kind, id, {{"spec", from_yaml(spec)}});
}

void Cloud::create_in(const std::string& tenant, const kube::Kind& kind, const Name& id,
                      const std::string& object) {
  clusters.at(tenant).admin.create(kind, id, from_yaml(object));
}

void Cloud::add_cluster(const std::string& tenant) {
  clusters.try_emplace(tenant, time_);
  const kube::Credentials credentials{"https://" + tenant, "an authority"};
  kube::write_secret(management.admin, {api::system_namespace, tenant},
                     {{"kubeconfig", kube::write_kubeconfig(credentials, "admin")}});
  create(api::Vpc::kind, {tenant, "kubernetes"}, cluster_vpc_spec);
  create(api::Cluster::kind, {tenant, "kubernetes"},
         fmt::format("{{kubeconfigSecret: {}, endpoint: '100.127.0.1:6443', vpc: kubernetes, "
                     "podCidrName: pods, serviceCidrName: services, internalLbCidrNames: "
                     "[balancers], quota: [{{instanceType: {}, nodes: {}}}]}}",
                     tenant, instance_type, machine_quota));
}

void Cloud::add_fabric() {
  kube::write_secret(management.admin, {api::system_namespace, "fabric"}, {{"token", "secret"}});
  create(api::Fabric::kind, {.name = "ib"},
         fmt::format("{{manager: {{type: OpenSM, url: 'https://{}', secret: fabric}}, "
                     "partitionKeys: {{first: 1, last: 1000}}}}",
                     Subnet::host));
}

void Cloud::add_machine(const std::string& name, const std::string& tenant) {
  const Server& server =
      servers.try_emplace(name, surroundings_, name, tenant.empty()).first->second;
  const auto bmc = [&](const std::string& address) {
    return tenant.empty() ? fmt::format("bmc: {{address: {}, secret: bmcs}},", address) : "";
  };
  const Json ports = world().fabrics.size() > 0 ? Json(subnet.plug_in(name)) : Json::array();
  create(api::Machine::kind, {.name = name},
         fmt::format(
             "{{zone: z, instanceType: {}, tenant: '{}', fabricPorts: {}, {} dpus: [{{name: {}, {} "
             "interfaces: [{{name: eth0, mac: '02:00:00:00:00:01'}}, "
             "{{name: eth1, mac: '02:00:00:00:00:02'}}]}}]}}",
             tenant.empty() ? instance_type : "other", tenant, serialise(ports), bmc(name),
             server.dpu, bmc(server.dpu)));
}

void Cloud::start_controller() {
  std::erase_if(processes_, [](const Process& one) { return !one.task.is_running(); });
  Process& process = processes_.emplace_back(Process{Link(time_, trouble)});
  process.task = time_.start([this, &link = process.link](auto&) { run_process(link); });
}

void Cloud::kill_controller() {
  std::ranges::find_if(processes_, [](const Process& one) {
    return !one.link.is_cut();
  })->link.cut();
}

void Cloud::run_process(Link& link) {
  const auto connect = [&](const kube::Credentials& to) -> kube::Transport {
    ApiServer& server = to.server.empty() ? management : clusters.at(host_in(to.server));
    return [&link, &server](const kube::Request& request) { return link.call(server, request); };
  };
  const auto call_device = [&](const http::Request& request) {
    const std::string host = host_in(request.url);
    if (host == Subnet::host)
      return link.call([&](auto& sent) { return subnet.answer(sent); }, request);
    Server& server = servers.at(host.substr(0, host.find("-dpu")));
    return link.call([&](auto& sent) { return server.answer(host == server.dpu, sent); }, request);
  };
  const auto report = [&](metrics::Observation seen) {
    if (!link.is_cut() && seen.metrics.size() > 1) leaders_metrics_ = std::move(seen);
  };
  run_controller({.fibers = time_,
                  .connect = connect,
                  .http = call_device,
                  .for_operators = {"https://management", "an authority"},
                  .bundles = bundles_,
                  .cache_directory = cache_.path(),
                  .report = report},
                 [&] { return link.is_cut(); });
}

// A kubelet ends the Pods that have been evicted, and Kubernetes those whose Node has gone.
void Cloud::play_kubernetes(const std::stop_token& stop) {
  while (time_.sleep(stop, 2s)) {
    for (auto& [tenant, cluster] : clusters) {
      for (const Stored stored = cluster.stored(); const kube::Pod& pod : stored.pods) {
        const kube::Node* node = stored.nodes.find(pod.node);
        const bool has_ended = pod.grace_ends && time_.wall_time() >= *pod.grace_ends;
        if (node == nullptr || (node->ready.ok && has_ended))
          cluster.admin.remove(kube::Pod::kind, pod.meta);
      }
    }
  }
}

size_t Cloud::count_writes() const {
  size_t writes = management.journal.size();
  for (const auto& [tenant, cluster] : clusters) writes += cluster.journal.size();
  return writes;
}

}  // namespace nimbus::simulation
