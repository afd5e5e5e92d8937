#include "api/vpc.h"

#include "base/json.h"

namespace nimbus::api {
namespace {

HostPrefix primary_of(const Prefix& prefix) { return {.name = "default", .prefixes = {prefix}}; }

HostPrefix read_host_prefix(const Field& field) {
  constexpr std::array<std::string_view, 3> types{"PRIMARY", "ROUTED", "ATTACHED"};
  constexpr std::array<std::string_view, 4> policies{"UNSPECIFIED", "FIRST_IP", "LAST_IP", "EUI64"};
  HostPrefix host{.name = field["name"].text()};
  host.type = field["type"].one_of<HostPrefix::Type>(types);
  host.prefixes = field["prefixes"].list<Prefix>();
  host.block_length = field["ipam"]["prefixLength"].maybe<unsigned>();
  if (const Field policy = field["ipam"]["gatewayAddressPolicy"])
    host.gateway_policy = policy.one_of<HostPrefix::GatewayPolicy>(policies);
  return host;
}

VpcPrefix read_vpc_prefix(const Field& field) {
  return {field["name"].text(), field["value"].as<Prefix>(),
          field["type"].text_or_empty() != "SERVICE"};
}

config::EncryptionMode read_mode(const Field& field) {
  return field ? field.one_of<config::EncryptionMode>(config::encryption_modes)
               : config::EncryptionMode::none;
}

Vpc::Status read_vpc_status(const Field& field) {
  Vpc::Status status{.ready = Ready::read(field)};
  status.id = field["id"].text_or_empty();
  status.state = field["state"].text_or_empty();
  status.created_at = field["createdAt"].text_or_empty();
  status.updated_at = field["updatedAt"].text_or_empty();
  if (field["vni"]) status.vni = Vni{field["vni"].in_range(1U, largest_vni)};
  status.default_host_prefix = field["defaultHostPrefix"].maybe<Prefix>();
  for (const Field& prefix : field["vpcPrefixes"].items())
    status.prefix_states.emplace_back(prefix["name"].text(), prefix["status"].text());
  status.attachments = field["attachments"].value_or(0);
  status.clusters = field["clusters"].list<std::string>();
  status.encryption = read_mode(field["encryption"]);
  status.public_prefixes = field["publicPrefixes"].list<Prefix>();
  return status;
}

// Its tenant can edit the annotation, so an error must not make the object unreadable.
kube::Labels read_pool_labels(const Field& annotation) try {
  return annotation ? Field::parse_json(annotation.text()).texts() : kube::Labels();
} catch (const Failure&) {
  return {};
}

}  // namespace

Vpc Vpc::read(const Field& object) {
  const Field spec = object["spec"];
  Vpc vpc{.meta = Meta::read(object)};
  vpc.spec.zone = spec["zone"].text();
  vpc.spec.vpc_prefixes = spec["vpcPrefixes"].each(read_vpc_prefix);
  vpc.spec.host_prefixes = spec["hostPrefixes"].each(read_host_prefix);
  if (spec["hostPrefix"]) vpc.spec.host_prefixes = {primary_of(spec["hostPrefix"].as<Prefix>())};
  vpc.spec.dns = config::read_dns(spec["dhcp"]["dns"]);
  vpc.spec.public_access = !spec["egress"]["disablePublicAccess"].value_or(false);
  vpc.spec.public_services = !spec["ingress"]["disablePublicServices"].value_or(false);
  vpc.spec.encryption = read_mode(spec["encryption"]);
  vpc.status = read_vpc_status(object["status"]);
  return vpc;
}

std::vector<HostPrefix> Vpc::host_prefixes() const {
  if (spec.host_prefixes.empty() && status.default_host_prefix)
    return {primary_of(*status.default_host_prefix)};
  return spec.host_prefixes;
}

std::vector<Prefix> Vpc::address_space() const {
  std::vector<Prefix> space;
  for (const HostPrefix& host : host_prefixes())
    space.insert(space.end(), host.prefixes.begin(), host.prefixes.end());
  for (const VpcPrefix& prefix : spec.vpc_prefixes)
    if (prefix.is_routed) space.push_back(prefix.value);
  return space;
}

const VpcPrefix* Vpc::prefix(const std::string& name) const {
  const auto found = std::ranges::find(spec.vpc_prefixes, name, &VpcPrefix::name);
  return found == spec.vpc_prefixes.end() ? nullptr : &*found;
}

Json Vpc::Status::to_json() const {
  Json json{{"id", id},
            {"state", state},
            {"createdAt", created_at},
            {"updatedAt", updated_at},
            {"defaultHostPrefix", default_host_prefix},
            {"encryption", config::name(encryption)},
            {"attachments", attachments}};
  if (!clusters.empty()) json["clusters"] = clusters;
  if (vni) json["vni"] = number(*vni);
  if (!public_prefixes.empty()) json["publicPrefixes"] = public_prefixes;
  for (const auto& [name, prefix_state] : prefix_states)
    json["vpcPrefixes"].push_back({{"name", name}, {"status", prefix_state}});
  return json;
}

VpcAttachment VpcAttachment::read(const Field& object) {
  const Field status = object["status"];
  VpcAttachment attachment{.meta = Meta::read(object)};
  attachment.spec.vpc = object["spec"]["vpc"].text();
  attachment.spec.machine = object["spec"]["machine"].text();
  attachment.spec.image = object["spec"]["image"].text_or_empty();
  attachment.spec.user_data = object["spec"]["userData"].text_or_empty();
  attachment.pool_labels =
      read_pool_labels(object["metadata"]["annotations"][pool_labels_annotation]);
  attachment.status.ready = Ready::read(status);
  attachment.status.interface = status["interface"].text_or_empty();
  attachment.status.primary = status["primary"].maybe<bool>();
  attachment.status.addresses = status["addresses"].list<Ip>();
  attachment.status.routed = status["routed"].list<Prefix>();
  for (const Field& segment : status["attached"].items())
    attachment.status.attached.push_back(
        {segment["subnet"].as<Prefix>(), segment["gateway"].as<Ip>()});
  if (status["nat"]) attachment.status.nat = config::read_nat_block(status["nat"]);
  attachment.status.extra_nat = status["extraNat"].each(config::read_nat_block);
  attachment.status.public_address = status["publicAddress"].maybe<Ip4>();
  return attachment;
}

Json VpcAttachment::Status::to_json() const {
  if (interface.empty()) return Json::object();
  Json json{{"interface", interface},
            {"primary", primary},
            {"addresses", addresses},
            {"publicAddress", public_address}};
  if (nat) json["nat"] = config::to_json(*nat);
  for (const config::NatBlock& block : extra_nat)
    json["extraNat"].push_back(config::to_json(block));
  for (const Prefix& block : routed) json["routed"].push_back(block);
  for (const config::Segment& segment : attached)
    json["attached"].push_back({{"subnet", segment.subnet}, {"gateway", segment.gateway}});
  return json;
}

}  // namespace nimbus::api
