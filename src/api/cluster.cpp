#include "api/cluster.h"

#include "api/fields.h"

namespace nimbus::api {
namespace {

constexpr std::array optional_files{std::pair("shim", &Bootable::shim),
                                    std::pair("grub", &Bootable::grub),
                                    std::pair("root", &Bootable::root)};

Cluster::PrefixNames read_names(const Field& spec, const std::string& suffix) {
  Cluster::PrefixNames names{.pods = spec["podCidrName" + suffix].text()};
  names.services = spec["serviceCidrName" + suffix].text();
  names.load_balancers = spec["internalLbCidrNames" + suffix].list<std::string>();
  return names;
}

Allowance read_allowance(const Field& field) {
  return {field["instanceType"].text(), field["nodes"].as<int>(),
          field["computeClass"].text_or_empty() == "spot"};
}

PoolSummary read_summary(const Field& field) {
  return {field["name"].text(),
          field["uid"].text(),
          field["instanceType"].text_or_empty(),
          field["target"].value_or(0),
          field["current"].value_or(0),
          field["queued"].value_or(0),
          read_time(field["queuedSince"]),
          {field["ready"].value_or(false), field["reason"].text_or_empty(),
           field["message"].text_or_empty()}};
}

Json summary_json(const PoolSummary& pool) {
  return sparse({{"name", pool.name},
                 {"uid", pool.uid},
                 {"instanceType", pool.instance_type},
                 {"target", pool.target},
                 {"current", pool.current},
                 {"queued", pool.queued},
                 {"queuedSince", time_json(pool.queued_since)},
                 {"ready", pool.ready.ok},
                 {"reason", pool.ready.reason},
                 {"message", pool.ready.message}});
}

LoadBalancer read_load_balancer(const Field& field) {
  LoadBalancer balancer{field["service"].text(),
                        field["uid"].text(),
                        {field["address"].as<Ip>(), field["public"].value_or(false)}};
  balancer.shared.ports = config::read_service_ports(field["ports"]);
  balancer.shared.sources = field["sources"].list<Prefix>(limits::max_balancer_sources);
  balancer.shared.has_client_affinity = field["clientAffinity"].value_or(false);
  if (field["nodes"]) balancer.nodes = field["nodes"].list<std::string>();
  balancer.draining = field["drainingNodes"].list<std::string>();
  balancer.leaving = field["leavingNodes"].list<std::string>();
  balancer.leaving_until = read_time(field["leavingUntil"]);
  balancer.is_local = field["local"].value_or(false);
  return balancer;
}

Json load_balancer_json(const LoadBalancer& balancer) {
  Json json = sparse({{"drainingNodes", balancer.draining},
                      {"leavingNodes", balancer.leaving},
                      {"leavingUntil", time_json(balancer.leaving_until)},
                      {"local", if_true(balancer.is_local)}});
  json["service"] = balancer.service;
  json["uid"] = balancer.uid;
  json["nodes"] = balancer.nodes;
  json.update(config::to_json(balancer.shared));
  return json;
}

}  // namespace

Bootable Bootable::read(const Field& field) {
  Bootable bootable{.kernel = http::Artifact::read(field["kernel"])};
  bootable.image = http::Artifact::read(field["image"]);
  bootable.command_line = field["commandLine"].text_or_empty();
  for (const auto& [key, file] : optional_files)
    if (field[key]) bootable.*file = http::Artifact::read(field[key]);
  return bootable;
}

Json Bootable::to_json() const {
  Json json{
      {"kernel", kernel.to_json()}, {"image", image.to_json()}, {"commandLine", command_line}};
  for (const auto& [key, file] : optional_files)
    if (this->*file) json[key] = (this->*file)->to_json();
  return json;
}

NodeImage NodeImage::read(const Field& object) {
  NodeImage image{.meta = Meta::read(object)};
  const Field spec = object["spec"];
  image.spec = Bootable::read(spec);
  image.release = {spec["releaseTrain"].value_or<std::string>("stable"),
                   spec["kernelVersion"].text_or_empty(), spec["gpuDriver"].text_or_empty(),
                   spec["kubernetesVersion"].text_or_empty()};
  image.status.ready = Ready::read(object["status"]);
  return image;
}

std::vector<std::string> Cluster::Spec::prefix_names() const {
  std::vector<std::string> all;
  for (const PrefixNames* names : {&v4, v6 ? &*v6 : nullptr}) {
    if (names == nullptr) continue;
    all.insert(all.end(), {names->pods, names->services});
    all.insert(all.end(), names->load_balancers.begin(), names->load_balancers.end());
  }
  return all;
}

Cluster Cluster::read(const Field& object) {
  const Field spec = object["spec"];
  Cluster cluster{.meta = Meta::read(object)};
  cluster.spec.kubeconfig_secret = spec["kubeconfigSecret"].text();
  cluster.spec.endpoint = spec["endpoint"].as<IpAndPort>();
  cluster.spec.tunnel_port = spec["tunnelPort"].maybe<uint16_t>();
  cluster.spec.vpc = spec["vpc"].text();
  cluster.spec.image = spec["image"].text_or_empty();
  cluster.spec.brings_cni = spec["cni"].text_or_empty() == "None";
  cluster.spec.v4 = read_names(spec, "");
  if (spec["podCidrNameV6"]) cluster.spec.v6 = read_names(spec, "V6");
  cluster.spec.kubernetes_version = spec["kubernetesVersion"].text_or_empty();
  cluster.spec.quota = spec["quota"].each(read_allowance);
  cluster.spec.reservation = spec["reservation"].each(read_allowance);
  cluster.spec.max_cordoned_percent = spec["maxCordonedPercent"].value_or(25);
  cluster.spec.autoscales = spec["autoscaler"]["enabled"].value_or(true);
  cluster.spec.idle_period = std::chrono::seconds(spec["autoscaler"]["idleSeconds"].value_or(600));
  cluster.spec.max_public_addresses = spec["maxPublicLoadBalancers"].value_or(16);
  cluster.status.pools = object["status"]["pools"].each(read_summary);
  cluster.status.load_balancers = object["status"]["loadBalancers"].each(read_load_balancer);
  cluster.status.backend_ports = config::read_service_ports(object["status"]["backendPorts"]);
  cluster.status.ready = Ready::read(object["status"]);
  cluster.status.machines = object["status"]["machines"].value_or(0);
  return cluster;
}

Json Cluster::Status::to_json() const {
  return sparse({{"machines", machines},
                 {"pools", json_list(pools, summary_json)},
                 {"loadBalancers", json_list(load_balancers, load_balancer_json)},
                 {"backendPorts", backend_ports}});
}

}  // namespace nimbus::api
