#include "inspect/trace.h"

#include <random>

#include "api/machine.h"
#include "api/vpc.h"
#include "base/json.h"

namespace nimbus::inspect {
namespace {

// Empty unless the viewer may read Machines.
std::string tenant_holding(const kube::Client& client, const std::string& name) {
  const auto found = get_if_allowed(client, api::Machine::kind, {.name = name});
  if (!found) return {};
  const api::Machine machine = api::Machine::read(*found);
  return machine.is_managed() ? machine.status.holder.tenant : machine.spec.tenant;
}

// The greatest is chosen.
auto fitness_of(const api::VpcAttachment& attachment, const api::Vpc* vpc,
                const api::Trace::Spec& spec) {
  const auto space = vpc != nullptr ? vpc->address_space() : std::vector<Prefix>();
  const auto is_inside = [&](const Ip& address) {
    return any_contains(space, Prefix::host(address));
  };
  const auto& public_address = attachment.status.public_address;
  return std::tuple(spec.from_internet && public_address && spec.to == Ip(*public_address),
                    spec.from && is_inside(*spec.from), spec.to && is_inside(*spec.to),
                    attachment.status.primary.value_or(false));
}

}  // namespace

kube::Name find_sender(const kube::Client& client, const Scope& scope,
                       const api::Trace::Spec& spec) {
  const std::string& name = spec.attachment;
  std::string namespace_name =
      scope.namespace_name.empty() ? scope.own_namespace : scope.namespace_name;
  if (name.empty()) fail("give the name of an attachment, a Machine or a Node");
  if (client.get(api::VpcAttachment::kind, {namespace_name, name})) return {namespace_name, name};
  check_namespace(client, scope);
  if (const std::string holder = scope.namespace_name.empty() ? tenant_holding(client, name) : "";
      !holder.empty())
    namespace_name = holder;

  const auto vpcs = client.list_all<api::Vpc>({.namespace_name = namespace_name});
  const auto attachments = client.list_all<api::VpcAttachment>({.namespace_name = namespace_name});
  const auto fitness = [&](const api::VpcAttachment& one) {
    return fitness_of(one, vpcs.find(one.vpc_id()), spec);
  };
  const api::VpcAttachment* best = nullptr;
  for (const api::VpcAttachment& one : attachments)
    if (one.spec.machine == name && (best == nullptr || fitness(one) > fitness(*best))) best = &one;
  if (best == nullptr)
    fail(
        "namespace {} has no attachment {}, and none of a Machine or Node of that name; "
        "`nimbus status` lists them",
        namespace_name, name);
  return best->meta.id;
}

api::Trace::Status trace(const kube::Client& client, const std::string& namespace_name,
                         const api::Trace::Spec& spec) {
  const kube::Name id{namespace_name, fmt::format("trace-{:08x}", std::random_device()())};
  api::Trace asked =
      api::Trace::read(client.create(api::Trace::kind, id, {{"spec", spec.to_json()}}));
  const auto is_finished = [&] {
    const auto stored = client.get(api::Trace::kind, id);
    if (!stored) fail("the Trace was deleted before it was answered");
    asked = api::Trace::read(*stored);
    return asked.is_finished();
  };
  const bool was_answered = eventually(is_finished, 25s, 25ms);
  client.remove(api::Trace::kind, {.id = id});
  if (!was_answered) fail("no controller answered; ask the platform team");
  if (!asked.status.ready.ok) throw Failure(asked.status.ready.message);
  return asked.status;
}

}  // namespace nimbus::inspect
