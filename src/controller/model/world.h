// Everything that the planners decide from. They are pure: a World goes in, and what should be
// stored comes out.
#pragma once

#include <algorithm>
#include <set>
#include <tuple>

#include "api/bare_metal.h"
#include "api/connections.h"
#include "api/dpu.h"
#include "api/firewall.h"
#include "api/fleet_work.h"
#include "api/machine.h"
#include "api/operations.h"
#include "api/public_ip.h"
#include "api/tenant.h"
#include "api/vpc.h"
#include "api/zone.h"
#include "controller/model/scope.h"
#include "controller/model/unconfirmed.h"
#include "kube/certificate_request.h"
#include "kube/lease.h"
#include "kube/resource_quota.h"
#include "kube/workloads.h"

namespace nimbus::controller {

using api::Action, api::Check, api::State, api::Timers;
using api::Name, api::Objects, api::Ready;

// One that is not being released.
struct LiveBinding {
  const api::Dpu& dpu;
  const api::Binding& binding;
};

// Whose ports it has. The empty name if nobody's.
inline const std::string& tenant_of(const api::Machine& machine) {
  return machine.is_managed() ? machine.status.holder.tenant : machine.spec.tenant;
}

template <class T>
std::vector<const T*> pointers_to(const Objects<T>& objects) {
  std::vector<const T*> all;
  all.reserve(objects.size());
  for (const T& object : objects) all.push_back(&object);
  return all;
}

// First come, first served, wherever objects compete.
template <class T>
std::vector<const T*> oldest_first(std::vector<const T*> objects) {
  std::ranges::sort(
      objects, {}, [](const T* object) { return std::tie(object->meta.created, object->meta.id); });
  return objects;
}

template <class T>
std::vector<const T*> oldest_first(const Objects<T>& objects) {
  return oldest_first(pointers_to(objects));
}

struct World {
  Objects<api::Zone> zones;
  Objects<api::Machine> machines;
  Objects<api::Dpu> dpus;
  Objects<api::Vpc> vpcs;
  Objects<api::VpcAttachment> attachments;
  Objects<kube::Lease> heartbeats;
  Objects<api::FirewallPolicy> policies;
  Objects<api::RuleSet> rule_sets;
  Objects<api::PublicIp> public_ips;
  Objects<api::Trace> traces;
  Objects<kube::Namespace> namespaces;
  Objects<api::Cluster> clusters;
  Objects<api::NodeImage> images;
  Objects<api::FirmwareBaseline> baselines;
  Objects<kube::ResourceQuota> quotas;
  Objects<api::AddressRecord> address_records;
  Objects<kube::CertificateRequest> certificate_requests;
  Objects<api::Fabric> fabrics;
  Objects<api::VpcPeering> peerings;
  Objects<api::DirectConnect> direct_connects;
  Objects<api::Tenant> tenants;
  Objects<api::MachineOrder> orders;
  Objects<api::PowerRequest> power_requests;
  Objects<api::Maintenance> maintenances;
  Scope scope;
  const Unconfirmed* unconfirmed = nullptr;

  const api::Zone* zone(const std::string& name) const {
    return zones.find(api::zone_object_name(name));
  }

  const api::Zone* zone_of(const api::Cluster& cluster) const {
    const api::Vpc* vpc = vpcs.find(cluster.vpc_id());
    return vpc != nullptr ? zone(vpc->spec.zone) : nullptr;
  }

  api::TenantId tenant(const std::string& name) const {
    const kube::Namespace* ns = namespaces.find(name);
    return {name, ns != nullptr ? ns->meta.uid : ""};
  }

  // Nothing if its Namespace is a later one than that which it was listed for.
  const api::Vpc* vpc_of(const api::ForeignVtep& foreign, const api::Zone& of_zone) const {
    const api::Vpc* vpc = vpcs.find(foreign.vpc);
    const std::string uid = value_in(of_zone.status.foreign_vtep_tenants, foreign.key());
    const bool is_its = vpc != nullptr && zone(vpc->spec.zone) == &of_zone &&
                        (uid.empty() || uid == tenant(foreign.vpc.namespace_name).uid);
    return is_its ? vpc : nullptr;
  }

  // What a DPU can be asked for. Of a system that is being installed, nothing is known yet.
  int config_level(const std::string& name) const {
    const api::Dpu* dpu = dpus.find(name);
    if (dpu == nullptr) return 1;
    const api::DpuRecord* record = record_of(name, dpu->spec.machine);
    return record == nullptr || record->enrolment == dpu->status.enrolment
               ? dpu->status.config_level
               : 1;
  }

  const api::DpuRecord* record_of(const std::string& dpu, const std::string& of_machine) const {
    const api::Machine* machine = machines.find(of_machine);
    return machine != nullptr && machine->status.dpus.contains(dpu) ? &machine->status.dpus.at(dpu)
                                                                    : nullptr;
  }

  // Whether that very Namespace is still there.
  bool is_current(const api::Holder& holder) const {
    const kube::Namespace* ns = namespaces.find(holder.tenant);
    return ns != nullptr && !ns->meta.deleting && ns->meta.uid == holder.tenant_uid;
  }

  // Whether the tenant may have the Machine's ports.
  bool holds(const std::string& tenant, const api::Machine& machine) const {
    const api::Holder& holder = machine.is_managed() ? machine.status.holder : machine.status.claim;
    const bool is_recreated_namespace =
        holder.tenant == tenant && !holder.tenant_uid.empty() && !is_current(holder);
    return tenant == tenant_of(machine) && !is_recreated_namespace;
  }

  // The oldest that selects it.
  const api::FirmwareBaseline* baseline_of(const api::Machine& machine) const {
    const api::FirmwareBaseline* oldest = nullptr;
    for (const api::FirmwareBaseline& one : baselines)
      if (one.spec.machines.selects(machine.meta.labels) &&
          (oldest == nullptr || one.meta.created < oldest->meta.created))
        oldest = &one;
    return oldest;
  }

  // The write that stores a plan is conditional on the object that we saw.
  int64_t next_generation(const std::string& dpu) const {
    const api::Dpu* stored = dpus.find(dpu);
    return stored == nullptr ? 1 : stored->meta.generation + 1;
  }

  std::string tenant_served_by(const api::Dpu& dpu) const {
    const api::Machine* machine = machines.find(dpu.spec.machine);
    return machine != nullptr ? tenant_of(*machine) : the_platform;
  }

  bool is_in_scope(const Name& id) const { return scope.includes(id.namespace_name); }

  const Objects<api::Machine>& machines_in_scope() const {
    return scope.tenants ? scope.machines : machines;
  }
  const Objects<api::Dpu>& dpus_in_scope() const { return scope.tenants ? scope.dpus : dpus; }

  // For a namespaced kind.
  template <class T>
  std::vector<const T*> in_scope(const Objects<T>& objects) const {
    if (!scope.tenants) return pointers_to(objects);
    std::vector<const T*> found;
    for (const std::string& tenant : *scope.tenants) objects.find_in(tenant, found);
    return found;
  }

  std::vector<LiveBinding> live_bindings() const { return live_bindings_on(dpus, {}); }
  std::vector<LiveBinding> live_bindings_in_scope() const {
    return live_bindings_on(dpus_in_scope(), scope);
  }

  // Those of the edges, for DirectConnects.
  std::vector<LiveBinding> live_links_in_scope() const {
    std::vector<LiveBinding> live;
    for (const api::Zone& in_zone : zones)
      for (const api::Border& border : in_zone.borders())
        if (const api::Dpu* edge = dpus.find(border.name))
          for (const api::Binding& link : edge->spec.direct_connects)
            if (!link.releasing && is_in_scope(link.attachment)) live.push_back({*edge, link});
    return live;
  }

  // For what two tenants have in common.
  World unscoped() const {
    World whole = *this;
    whole.scope = {};
    return whole;
  }

  // Everything that may hold part of a shared pool. Whatever allocates must go by this.
  template <class T>
  std::vector<const T*> with_unconfirmed(const Objects<T>& stored) const {
    std::vector<const T*> all = pointers_to(stored);
    if (unconfirmed != nullptr)
      for (const T& object : unconfirmed->all<T>()) all.push_back(&object);
    return all;
  }

 private:
  static std::vector<LiveBinding> live_bindings_on(const Objects<api::Dpu>& some, const Scope& of) {
    std::vector<LiveBinding> live;
    for (const api::Dpu& dpu : some)
      for (const api::Binding& binding : dpu.spec.bindings)
        if (!binding.releasing && of.includes(binding.attachment.namespace_name))
          live.push_back({dpu, binding});
    return live;
  }
};

inline std::map<Name, LiveBinding> by_attachment(const std::vector<LiveBinding>& bindings) {
  std::map<Name, LiveBinding> found;
  for (const LiveBinding& live : bindings) found.emplace(live.binding.attachment, live);
  return found;
}

template <class... Args>
Ready not_ready(const char* reason, fmt::format_string<Args...> message, Args&&... args) {
  return {.reason = reason, .message = fmt::format(message, std::forward<Args>(args)...)};
}

inline Ready is_ready(std::string reason, std::string message) {
  return {.ok = true, .reason = std::move(reason), .message = std::move(message)};
}

inline Ready dpu_too_old(std::string_view of, std::string_view feature) {
  return not_ready("DpuTooOld", "the DPU of {} must be upgraded for {}; ask the platform team", of,
                   feature);
}

inline Ready vpc_not_found(const Name& vpc) {
  return not_ready("VpcNotFound", "spec.vpc: namespace {} has no VPC named {}; create it",
                   vpc.namespace_name, vpc.name);
}

// What has been rolled out to it. An update counts once its Node has been found idle.
inline std::optional<api::NetworkSettings> network_of(const api::Machine& machine) {
  const api::MachineStatus& status = machine.status;
  return (status.is_at(api::Action::confirm_idle) ? status.profile : status.target()).network;
}

template <class T>
bool is_unreadable(const T* object) {
  return object != nullptr && object->meta.read_error;
}

inline bool is_covered_by(const api::Maintenance& maintenance, const api::Machine& machine) {
  return value_in(machine.spec.topology, "rack") == maintenance.spec.rack &&
         api::zone_object_name(machine.spec.zone) == api::zone_object_name(maintenance.spec.zone);
}

// Why a DPU cannot be counted on to forward, if it cannot.
std::optional<Ready> dpu_problem(const std::string& dpu, const World& world, WallTime now);

// The Binding of the interface that a Machine's host boots from.
std::optional<LiveBinding> primary_binding(const api::Machine& machine, const World& world);

// What the DPU objects in scope should hold. Each planner of networks fills in its own part.
struct DpuPlan {
  std::map<std::string, api::Dpu::Spec> specs;
  std::set<std::string> removed;
};

}  // namespace nimbus::controller
