#include "api/dpu.h"

#include <set>

#include "api/fields.h"
#include "api/member_lines.h"
#include "base/json.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

Name read_name(const Field& field) {
  Name id{.namespace_name = field["namespace"].text()};
  id.name = field["name"].text();
  return id;
}

Json to_json(const Name& id) { return {{"namespace", id.namespace_name}, {"name", id.name}}; }

// A field that this release does not know could be one that forbids something.
Binding read_binding(const Field& field) {
  field.allow_only({"attachment", "attachmentUid", "vpcUid", "vpcGeneration", "since", "releasing",
                    "vpc", "pendingNat"});
  Binding binding{.attachment = read_name(field["attachment"])};
  binding.attachment_uid = field["attachmentUid"].text();
  binding.vpc_uid = field["vpcUid"].text();
  binding.vpc_generation = field["vpcGeneration"].as<int64_t>();
  binding.since = field["since"].as<int64_t>();
  binding.releasing = field["releasing"].value_or(false);
  binding.vpc = config::read_vpc(field["vpc"]);
  if (binding.vpc.interfaces.size() != 1) field["vpc"]["interfaces"].refuse("must have one item");
  if (const Field pending = field["pendingNat"])
    binding.pending_nat = {config::read_nat_block(pending["block"]), read_time(pending["since"])};
  return binding;
}

Json to_json(const Binding& binding) {
  Json json{{"attachment", to_json(binding.attachment)},
            {"attachmentUid", binding.attachment_uid},
            {"vpcUid", binding.vpc_uid},
            {"vpcGeneration", binding.vpc_generation},
            {"since", binding.since},
            {"releasing", binding.releasing},
            {"vpc", config::to_json(binding.vpc)}};
  if (const auto& pending = binding.pending_nat)
    json["pendingNat"] = {{"block", config::to_json(pending->block)},
                          {"since", time_json(pending->since)}};
  return json;
}

Withdrawal read_withdrawal(const Field& field) {
  return {config::read_nat_block(field["block"]), field["since"].as<int64_t>()};
}

BootOrder read_boot_order(const Field& field) {
  field.allow_only(
      {"port", "data", "macs", "kernel", "image", "commandLine", "shim", "grub", "root"});
  BootOrder order{.port = field["port"].text()};
  order.files = Bootable::read(field);
  order.data = field["data"].text_or_empty();
  order.macs = field["macs"].list<Mac>();
  return order;
}

BootReport read_boot_report(const Field& status) {
  return {status["boot"].text_or_empty(), status["bootProblem"].text_or_empty(),
          status["bootRefused"].value_or(false),
          read_named<config::boot::Stage>(status["bootStage"], config::boot::stage_names),
          status["awaitsSeed"].value_or(false)};
}

PublicAddress read_public_address(const Field& field) {
  PublicAddress address{.port = field["port"].text()};
  address.prefix = field["prefix"].as<Prefix>();
  address.ports = field["ports"].maybe<config::PortRange>();
  return address;
}

Json to_json(const PublicAddress& address) {
  return sparse({{"port", address.port}, {"prefix", address.prefix}, {"ports", address.ports}});
}

// Anyone who may annotate the object could have written this, so an error must not make it
// unreadable.
Dpu::Probes read_probes(const Field& annotation) try {
  Dpu::Probes probes;
  if (!annotation) return probes;
  for (const auto& [id, request] : Field::parse_json(annotation.text()).members())
    if (probes.size() < limits::max_probe_answers) probes[id] = serialise(request.json());
  return probes;
} catch (const Failure&) {
  return {};
}

Dpu::Spec read_dpu_spec(const Field& field) {
  field.allow_only({"role", "machine", "zone", "vtep", "asn", "routeTargetAsn", "retired",
                    "bindings", "internet", "withdrawals", "settledKey", "network", "boot"});
  Dpu::Spec spec{.machine = field["machine"].text()};
  spec.zone = field["zone"].text();
  spec.vtep = field["vtep"].as<Ip4>();
  spec.asn = field["asn"].as<uint32_t>();
  spec.route_target_asn = field["routeTargetAsn"].as<uint16_t>();
  spec.retired = field["retired"].value_or(false);
  spec.bindings = field["bindings"].each(read_binding, limits::max_host_ports);
  if (field["internet"]) spec.internet = config::read_internet(field["internet"]);
  spec.withdrawals = field["withdrawals"].each(read_withdrawal);
  spec.settled_key = field["settledKey"].maybe<config::PublicKey>();
  if (const Field network = field["network"]) {
    network.allow_only({"mtu", "leaseSeconds", "dataplane"});
    spec.network = NetworkSettings::read(network);
  }
  if (field["boot"]) spec.boot = read_boot_order(field["boot"]);
  return spec;
}

Dpu::Status read_dpu_status(const Field& field) {
  Dpu::Status status{.ready = Ready::read(field)};
  status.applied_generation = field["appliedGeneration"].value_or<int64_t>(0);
  for (const Field& uplink : field["uplinks"].items()) {
    status.uplinks[uplink["name"].text()] = uplink["up"].as<bool>();
    if (uplink["flapping"].value_or(false)) status.flapping.insert(uplink["name"].text());
  }
  status.shortages = field["shortages"].texts();
  status.public_keys = field["publicKeys"].list<config::PublicKey>(limits::max_public_keys);
  status.keys_in_force = field["keysInForce"].texts();
  status.answers = field["answers"].texts();
  status.run = field["run"].text_or_empty();
  status.enrolment = field["enrolment"].text_or_empty();
  status.port_vpcs = field["portVpcs"].texts();
  status.tuning = config::Tuning::read(field["dataplane"]);
  status.boot = read_boot_report(field);
  status.upgrade = config::Upgrade::read(field["upgrade"]);
  status.ahead = field["ahead"].value_or(false);
  status.roll_call = field["rollCall"].text_or_empty();
  status.config_level = field["configLevel"].value_or(1);
  status.lost_state = field["lostState"].text_or_empty();
  status.nat_holders = field["natHolders"].texts();
  status.nat_demand = field["natDemand"].texts();
  status.public_addresses = field["publicAddresses"].each(read_public_address);
  return status;
}

}  // namespace

Json BootOrder::to_json() const {
  Json json = files.to_json();
  json.update({{"port", port}, {"data", data}});
  if (!macs.empty()) json["macs"] = macs;
  return json;
}

std::string BootOrder::id() const {
  return fmt::format("{:016x}", fingerprint(serialise(to_json())));
}

Dpu Dpu::read(const Field& object) {
  const Field annotations = object["metadata"]["annotations"];
  Dpu dpu{.meta = Meta::read(object)};
  dpu.spec = read_dpu_spec(object["spec"]);
  dpu.status = read_dpu_status(object["status"]);
  dpu.probes = read_probes(annotations[probes_annotation]);
  dpu.rotation = annotations[rotation_annotation].text_or_empty();
  dpu.upgrade = annotations[upgrade_annotation].text_or_empty().substr(0, limits::max_upgrade_id);
  dpu.recovery = annotations[recovery_annotation].text_or_empty().substr(0, 64);
  return dpu;
}

std::string Dpu::annotation_for(const Probes& probes) {
  Json all;
  for (const auto& [id, request] : probes) all[id] = Json::parse(request);
  return probes.empty() ? "" : serialise(all);
}

Json Dpu::Spec::to_json() const {
  Json json{
      {"role", is_edge() ? "edge" : "host"},
      {"machine", machine},
      {"zone", zone},
      {"vtep", vtep},
      {"asn", asn},
      {"routeTargetAsn", route_target_asn},
      {"retired", retired},
      {"bindings", json_list(bindings, [](const Binding& one) { return api::to_json(one); })}};
  if (settled_key) json["settledKey"] = *settled_key;
  if (network) json["network"] = network->to_json();
  if (boot) json["boot"] = boot->to_json();
  if (internet) json["internet"] = config::to_json(*internet);
  for (const auto& [block, since] : withdrawals)
    json["withdrawals"].push_back({{"block", config::to_json(block)}, {"since", since}});
  return json;
}

Json Dpu::Status::to_json() const {
  const auto uplink = [this](const auto& item) {
    return Json{
        {"name", item.first}, {"up", item.second}, {"flapping", flapping.contains(item.first)}};
  };
  Json json{{"appliedGeneration", applied_generation}, {"uplinks", json_list(uplinks, uplink)}};
  json.update({{"run", run},
               {"enrolment", enrolment},
               {"portVpcs", port_vpcs},
               {"dataplane", tuning.to_json()},
               {"boot", boot.id},
               {"bootProblem", boot.problem}});
  if (boot.is_refused) json["bootRefused"] = true;
  if (boot.stage != config::boot::Stage::unknown) json["bootStage"] = name(boot.stage);
  if (boot.awaits_seed) json["awaitsSeed"] = true;
  if (upgrade) json["upgrade"] = upgrade->to_json();
  if (ahead) json["ahead"] = true;
  if (!roll_call.empty()) json["rollCall"] = roll_call;
  if (!shortages.empty()) json["shortages"] = shortages;
  if (!public_keys.empty()) json["publicKeys"] = public_keys;
  if (!keys_in_force.empty()) json["keysInForce"] = keys_in_force;
  if (!answers.empty()) json["answers"] = answers;
  if (config_level > 1) json["configLevel"] = config_level;
  if (!lost_state.empty()) json["lostState"] = lost_state;
  if (!nat_holders.empty()) json["natHolders"] = nat_holders;
  if (!nat_demand.empty()) json["natDemand"] = nat_demand;
  for (const PublicAddress& address : public_addresses)
    json["publicAddresses"].push_back(api::to_json(address));
  return json;
}

std::string keys_digest(config::EncryptionMode mode, const std::vector<config::Member>& members) {
  std::set<std::string> keys;
  for (const config::Member& member : members)
    if (member.public_keys.size() > (mode == config::EncryptionMode::accept ? 0 : 1))
      keys.insert(member.vtep.text() + " " + member.public_keys.back().text());
  return fmt::format("{:016x}", fingerprint(join(keys)));
}

std::string nat_digest(const std::vector<config::NatHolder>& holders) {
  std::set<std::string> lines;
  for (const auto& [vtep, block] : holders) lines.insert(vtep.text() + " " + block.ports.text());
  return fmt::format("{:016x}", fingerprint(join(lines)));
}

Membership Membership::read(const Field& object) {
  const Field spec = object["spec"];
  spec.allow_only({"vpc", "otherShards", "members", "natHolders"});
  Membership membership{.meta = Meta::read(object)};
  if (spec["vpc"]) membership.spec.vpc = read_name(spec["vpc"]);
  membership.spec.other_shards = spec["otherShards"].list<unsigned>(limits::max_shards);
  membership.spec.members = read_member_lines(spec["members"]);
  membership.spec.nat_holders = spec["natHolders"].each(config::read_nat_holder);
  membership.status.ready = Ready::read(object["status"]);
  return membership;
}

Json Membership::Spec::to_json() const {
  std::string lines;
  for (const config::Member& member : members) lines += line_of(member);
  Json json{{"otherShards", other_shards}, {"members", lines}};
  if (vpc != Name()) json["vpc"] = api::to_json(vpc);
  json["natHolders"] = json_list(nat_holders, [](const auto& one) { return config::to_json(one); });
  return json;
}

std::vector<std::string> Membership::groups_of(const Dpu::Spec& dpu, bool releasing_too) {
  std::set<std::string> groups;
  if (dpu.is_edge() && dpu.internet) groups.insert(internet_group(dpu.zone));
  for (const Binding& binding : dpu.bindings) {
    if (binding.releasing && !releasing_too) continue;
    groups.insert(vpc_group(binding.vpc_uid));
    for (const config::NatBlock& block : binding.nat_blocks())
      groups.insert(nat_group(dpu.zone, block.address));
  }
  return {groups.begin(), groups.end()};
}

}  // namespace nimbus::api
