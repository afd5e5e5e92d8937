#include "api/machine.h"

namespace nimbus::api {
namespace {

BmcAccess read_bmc(const Field& field) {
  auto texts = field.texts();
  return {texts["address"], texts["secret"]};
}

MachineDpu read_dpu(const Field& field) {
  MachineDpu dpu{.name = field["name"].text()};
  for (const Field& interface : field["interfaces"].items())
    dpu.interfaces.push_back({interface["name"].text(), interface["mac"].as<Mac>()});
  dpu.bmc = read_bmc(field["bmc"]);
  return dpu;
}

}  // namespace

Machine Machine::read(const Field& object) {
  const Field spec = object["spec"];
  const Field annotations = object["metadata"]["annotations"];
  Machine machine{.meta = Meta::read(object)};
  machine.spec.zone = spec["zone"].text();
  machine.spec.instance_type = spec["instanceType"].text_or_empty();
  machine.spec.tenant = spec["tenant"].text_or_empty();
  machine.spec.cluster = spec["cluster"].text_or_empty();
  if (spec["bmc"]) machine.spec.bmc = read_bmc(spec["bmc"]);
  machine.spec.dpus = spec["dpus"].each(read_dpu);
  machine.spec.topology = spec["topology"].texts();
  if (spec["pool"]) machine.spec.pool = PoolClaim::read(spec["pool"]);
  machine.status = Status::read(object["status"]);
  machine.request = annotations[request_annotation].text_or_empty();
  machine.certified = annotations[certified_annotation].text_or_empty();
  return machine;
}

Json Machine::assignment_patch(const Name& cluster, const std::optional<PoolClaim>& claim) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"spec",
           {{"tenant", or_null(cluster.namespace_name)},
            {"cluster", or_null(cluster.name)},
            {"pool", claim ? claim->to_json() : Json()}}}};
}

bool Machine::replaces(const Machine& other) const {
  if (!spec.pool || spec.pool->replaces != other.meta.id.name) return false;
  return spec.pool->since >
         (other.pool_claim() != nullptr ? other.pool_claim()->since : other.status.vacated);
}

std::map<std::string, BmcAccess> Machine::bmcs() const {
  if (!spec.bmc) return {};
  std::map<std::string, BmcAccess> all{{the_host, *spec.bmc}};
  for (const MachineDpu& dpu : spec.dpus) all[dpu.name] = dpu.bmc;
  return all;
}

}  // namespace nimbus::api
