#include "api/cluster.h"

#include "base/json.h"

namespace nimbus::api {
namespace {

Cluster::PrefixNames read_names(const Field& spec, const std::string& suffix) {
  Cluster::PrefixNames names{.pods = spec["podCidrName" + suffix].text()};
  names.services = spec["serviceCidrName" + suffix].text();
  names.load_balancers = spec["internalLbCidrNames" + suffix].list<std::string>();
  return names;
}

}  // namespace

Bootable Bootable::read(const Field& field) {
  Bootable bootable{.kernel = http::Artifact::read(field["kernel"])};
  bootable.image = http::Artifact::read(field["image"]);
  bootable.command_line = field["commandLine"].text_or_empty();
  return bootable;
}

Json Bootable::to_json() const {
  return {{"kernel", kernel.to_json()}, {"image", image.to_json()}, {"commandLine", command_line}};
}

NodeImage NodeImage::read(const Field& object) {
  NodeImage image{.meta = Meta::read(object)};
  image.spec = Bootable::read(object["spec"]);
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
  cluster.spec.v4 = read_names(spec, "");
  if (spec["podCidrNameV6"]) cluster.spec.v6 = read_names(spec, "V6");
  cluster.status.ready = Ready::read(object["status"]);
  cluster.status.machines = object["status"]["machines"].value_or(0);
  return cluster;
}

Json Cluster::Status::to_json() const { return {{"machines", machines}}; }

}  // namespace nimbus::api
