#include "controller/pools/orders.h"

#include "base/json.h"
#include "controller/model/frozen.h"
#include "controller/pools/capacity.h"

namespace nimbus::controller {
namespace {

// JSON is YAML in which no text can be taken for syntax.
std::string user_data_of(const api::MachineOrder& order) {
  const Json keys =
      json_list(order.spec.ssh_keys, [](const std::string& key) { return trim(key); });
  Json config{{"hostname", order.meta.id.name}};
  if (!keys.empty()) config["ssh_authorized_keys"] = keys;
  std::string own = "#cloud-config\n" + serialise(config) + "\n";
  if (order.spec.user_data.empty()) return own;
  // cloud-init tells each part's kind by its first line, and the later one's settings win.
  return "#cloud-config-archive\n" + serialise(Json::array({own, order.spec.user_data})) + "\n";
}

api::MachineOrder::Status status_with(const api::Machine& machine, const api::MachineOrder& order,
                                      const World& world) {
  api::MachineOrder::Status status{.machine = machine.meta.id.name};
  const api::VpcAttachment* attachment = world.attachments.find(order.attachment_id());
  const api::State state = machine.status.state;
  if (api::is_parked(state))
    status.ready =
        not_ready("MachineFailed", "{} is out of service; delete this order, and make another",
                  status.machine);
  else if (state != api::State::production || attachment == nullptr)
    status.ready = not_ready("InProgress", "{} is being delivered", status.machine);
  else if (attachment->spec.machine != status.machine)
    status.ready = not_ready("NameTaken", "the VPCAttachment {} is of another Machine; delete it",
                             attachment->meta.id.name);
  else if (const Ready& attached = attachment->status.ready; !attached.ok)
    status.ready = not_ready(attached.reason.empty() ? "InProgress" : attached.reason.c_str(), "{}",
                             attached.message);
  else
    status.ready = is_ready("Delivered", status.machine + " is in its VPC, and boots from there");
  if (status.ready.ok)
    for (const auto& address : attachment->status.addresses)
      status.addresses.push_back(fmt::format("{}", address));
  return status;
}

tl::expected<const api::Machine*, Ready> choose_for(const api::MachineOrder& order,
                                                    const World& world, Capacity& capacity) {
  const std::string& tenant = order.meta.id.namespace_name;
  const api::Vpc* vpc = world.vpcs.find(Name{tenant, order.spec.vpc});
  const api::Zone* zone = vpc != nullptr ? world.zone(vpc->spec.zone) : nullptr;
  // Another would come without its data, so that is for the tenant to ask.
  if (!order.status.machine.empty())
    return tl::unexpected(not_ready(
        "MachineLost", "the platform team has taken {} back; delete this order, and make another",
        order.status.machine));
  if (zone == nullptr || vpc->meta.deleting)
    return tl::unexpected(vpc_not_found({tenant, order.spec.vpc}));
  if (!zone->offers(order.spec.instance_type))
    return tl::unexpected(not_ready("TypeNotFound", "spec.instanceType: {} has no {}",
                                    vpc->spec.zone, order.spec.instance_type));
  return capacity.take_one(tenant, *zone, order.spec.instance_type, world);
}

// Returns the Machines that orders hold, by the order's UID, and plans to free the others.
std::map<std::string, const api::Machine*> settle_claims(const World& world, OrderPlan& plan) {
  std::map<std::string, const api::Machine*> claimed;
  for (const api::Machine& machine : world.machines) {
    if (!machine.spec.order) continue;
    const api::OrderClaim* claim = machine.order_claim();
    const api::MachineOrder* order = claim != nullptr ? world.orders.find(claim->order) : nullptr;
    // A write that timed out and was then stored can give an order a second Machine.
    const bool is_its =
        order != nullptr && order->meta.uid == claim->uid && !order->meta.deleting &&
        (order->status.machine.empty() || order->status.machine == machine.meta.id.name);
    if (is_its && claimed.emplace(claim->uid, &machine).second) continue;
    if (!is_frozen(machine, world) && !is_unreadable(order))
      plan.machines[machine.meta.id.name] =
          claim != nullptr ? machine.assigned_to({})
                           : machine.assigned_to(machine.cluster_id(), machine.spec.pool);
  }
  return claimed;
}

}  // namespace

OrderPlan plan_orders(const World& world, Capacity& capacity) {
  OrderPlan plan;
  const auto claimed = settle_claims(world, plan);
  for (const api::MachineOrder* order : oldest_first(world.orders)) {
    const Name& id = order->meta.id;
    if (order->meta.deleting || is_unreadable(order)) continue;
    if (const auto found = claimed.find(order->meta.uid); found != claimed.end()) {
      const api::Machine& machine = *found->second;
      plan.statuses[id] = status_with(machine, *order, world);
      if (world.holds(id.namespace_name, machine))
        plan.attachments[id] = {order->spec.vpc, machine.meta.id.name, order->spec.image,
                                user_data_of(*order)};
    } else if (const auto chosen = choose_for(*order, world, capacity)) {
      api::Machine::Spec& spec = plan.machines[(*chosen)->meta.id.name] =
          (*chosen)->assigned_to({id.namespace_name});
      spec.order = {id, order->meta.uid};
    } else {
      plan.statuses[id] = {chosen.error(), order->status.machine};
    }
  }
  return plan;
}

}  // namespace nimbus::controller
