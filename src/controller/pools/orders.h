// MachineOrders: Machines that tenants take as bare metal. As with a pool, who has a Machine is
// recorded on that Machine.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

class Capacity;

struct OrderPlan {
  std::map<std::string, api::Machine::Spec> machines;  // Those that are claimed or released.
  std::map<Name, api::MachineOrder::Status> statuses;  // These two are by order.
  std::map<Name, api::VpcAttachment::Spec> attachments;
};

// After the pools, so that an order passes none of them in the queue.
OrderPlan plan_orders(const World& world, Capacity& capacity);

}  // namespace nimbus::controller
