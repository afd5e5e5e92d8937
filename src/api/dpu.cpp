#include "api/dpu.h"

#include "base/json.h"

namespace nimbus::api {
namespace {

Name read_name(const Field& field) {
  Name id{.space = field["namespace"].text()};
  id.name = field["name"].text();
  return id;
}

Json to_json(const Name& id) { return {{"namespace", id.space}, {"name", id.name}}; }

Binding read_binding(const Field& field) {
  Binding binding{.attachment = read_name(field["attachment"])};
  binding.attachment_uid = field["attachmentUid"].text();
  binding.vpc_uid = field["vpcUid"].text();
  binding.vpc_generation = field["vpcGeneration"].as<int64_t>();
  binding.since = field["since"].as<int64_t>();
  binding.releasing = field["releasing"].value_or(false);
  binding.vpc = config::read_vpc(field["vpc"]);
  if (binding.vpc.interfaces.size() != 1) field["vpc"]["interfaces"].refuse("must have one item");
  return binding;
}

Json to_json(const Binding& binding) {
  return {{"attachment", to_json(binding.attachment)},
          {"attachmentUid", binding.attachment_uid},
          {"vpcUid", binding.vpc_uid},
          {"vpcGeneration", binding.vpc_generation},
          {"since", binding.since},
          {"releasing", binding.releasing},
          {"vpc", config::to_json(binding.vpc)}};
}

}  // namespace

Dpu Dpu::read(const Field& object) {
  const Field spec = object["spec"];
  const Field status = object["status"];
  Dpu dpu{.meta = Meta::read(object)};
  dpu.spec.machine = spec["machine"].text();
  dpu.spec.zone = spec["zone"].text();
  dpu.spec.vtep = spec["vtep"].as<Ip4>();
  dpu.spec.asn = spec["asn"].as<uint32_t>();
  dpu.spec.route_target_asn = spec["routeTargetAsn"].as<uint16_t>();
  dpu.spec.retired = spec["retired"].value_or(false);
  dpu.spec.bindings = spec["bindings"].each(read_binding);
  dpu.status.ready = Ready::read(status);
  dpu.status.applied_generation = status["appliedGeneration"].value_or<int64_t>(0);
  for (const Field& uplink : status["uplinks"].items())
    dpu.status.uplinks[uplink["name"].text()] = uplink["up"].as<bool>();
  return dpu;
}

Json Dpu::Spec::to_json() const {
  return {{"machine", machine},
          {"zone", zone},
          {"vtep", vtep},
          {"asn", asn},
          {"routeTargetAsn", route_target_asn},
          {"retired", retired},
          {"bindings", json_list(bindings, [](const Binding& one) { return api::to_json(one); })}};
}

Json Dpu::Status::to_json() const {
  const auto uplink = [](const auto& item) {
    return Json{{"name", item.first}, {"up", item.second}};
  };
  return {{"appliedGeneration", applied_generation}, {"uplinks", json_list(uplinks, uplink)}};
}

Membership Membership::read(const Field& object) {
  const Field spec = object["spec"];
  Membership membership{.meta = Meta::read(object)};
  membership.spec.vpc = read_name(spec["vpc"]);
  membership.spec.other_shards = spec["otherShards"].list<unsigned>(shard_count);
  membership.spec.members = spec["members"].each(config::read_member);
  membership.status.ready = Ready::read(object["status"]);
  return membership;
}

Json Membership::Spec::to_json() const {
  return {{"vpc", api::to_json(vpc)},
          {"otherShards", other_shards},
          {"members", json_list(members, [](const auto& one) { return config::to_json(one); })}};
}

}  // namespace nimbus::api
