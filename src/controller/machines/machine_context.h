// One Machine, and what bears on it.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

struct MachineContext {
  api::Machine machine;  // A copy, whose status the planners move on.
  const api::Zone& zone;
  const World& world;
  const Observed& observed;
  WallTime now;

  const std::string& name() const { return machine.meta.id.name; }
  api::MachineStatus& status() { return machine.status; }
  const api::MachineStatus& status() const { return machine.status; }
  // The one that it is at. There must be one.
  const api::Step& step() const { return status().steps.front(); }
  const api::Timers& timers() const { return zone.spec.lifecycle.timers; }

  const api::Cluster* cluster() const { return world.clusters.find(status().holder.cluster_id()); }
  const ClusterView* view() const { return observed.cluster(status().holder.cluster_id()); }
  const kube::Node* node() const {
    return view() != nullptr ? view()->nodes.find(name()) : nullptr;
  }
  // Nothing tells what a tenant runs on bare metal, so that is never idle.
  bool is_idle() const {
    return !status().holder.is_a_tenant() ||
           (view() != nullptr && view()->work_on(name()) == nullptr);
  }
  // Or will be, once its pending state has evicted the Pods that allow that.
  bool may_be_idle() const {
    return is_idle() || (view() != nullptr && status().disruption.pending != api::State::unknown &&
                         view()->work_on(name())->is_interruptible);
  }

  const redfish::Inventory* inventory(const std::string& part) const;
  // Why some part has no inventory; empty if all have.
  std::string missing_inventory() const;

  // Whom it is meant for, if that Namespace is still there.
  api::Holder wanted_holder() const;
  // Why that holder cannot take it now; empty if it can.
  std::string obstacle_to(const api::Holder& holder) const;

  // The NodeImage that it is to boot next.
  std::string image() const;
  // The one that a holder asks for.
  std::string image_for(const api::Holder& holder) const;
  redfish::Facts wanted_settings(const std::string& part) const;
  // The components of its target profile that a part should have.
  std::vector<api::Component> components_of(const std::string& part) const;
  // Those among them that the part's inventory lacks. The inventory must have been read.
  std::vector<api::Component> outdated_in(const std::string& part) const;
};

// The first of `wanted` that `found` lacks, in words; empty if it has all.
std::string first_difference(const redfish::Facts& wanted, const redfish::Facts& found);

inline std::string describe_part(const std::string& part) {
  return part == api::the_host ? "the host" : part;
}

}  // namespace nimbus::controller
