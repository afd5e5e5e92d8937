#include "controller/machines/recovery.h"

#include "controller/model/not_found.h"

namespace nimbus::controller {
namespace {

size_t dpus_ahead(const World& world) {
  size_t count = 0;
  for (const api::Dpu& dpu : world.dpus) count += dpu.status.ahead ? 1 : 0;
  return count;
}

// Its holder is NAME/UID/GENERATION. This may come before the status that says the same.
bool is_from_the_future(const kube::Lease& heartbeat, const World& world) {
  const api::Dpu* dpu = world.dpus.find(heartbeat.meta.id.name);
  const auto parts = split(heartbeat.holder, '/');
  return dpu != nullptr && parts.size() == 3 && parts[1] == dpu->meta.uid &&
         parse_number<int64_t>(parts[2]) > dpu->meta.generation;
}

// A DPU knows only its host's block of an IPv6 prefix, and a record has no room for each of those.
Prefix as_recorded(const Prefix& block) {
  return block.is_v4() ? Prefix::host(block.first())
                       : Prefix(block.first(), std::clamp(block.length(), 48U, 56U));
}

class RollCall {
 public:
  RollCall(const api::Recovery& recovery, const World& world, WallTime now)
      : recovery_(recovery), world_(world), now_(now) {}

  RecoveryPlan run() {
    bool is_one_missed = false;
    for (const api::Dpu& dpu : world_.dpus) {
      if (!dpu.recovery.ends_with(uid())) plan_.calls[dpu.meta.id.name] = uid();
      if (has_answered(dpu)) continue;
      plan_.status.silent_dpus.push_back(dpu.meta.id.name);
      is_one_missed |= !dpu.status.ready.reason.empty();
    }
    for (const api::Machine& machine : world_.machines) {
      const std::string doubt = doubt_about(machine);
      if (doubt.empty()) continue;
      plan_.status.doubtful_machines[machine.meta.id.name] = doubt;
      is_one_missed |= machine.status.state != api::State::unknown;
    }
    plan_.status.ready = readiness();
    if (!recovery_.spec.proceed)
      plan_.is_over = !is_one_missed && dpus_ahead(world_) == 0;  // It was only an outage.
    else if (plan_.status.silent_dpus.empty() && unknown_holder().empty())
      proceed();
    return std::move(plan_);
  }

 private:
  const std::string& uid() const { return recovery_.meta.uid; }

  // The Lease too, since the backup may be of an earlier answer.
  bool has_answered(const api::Dpu& dpu) const {
    const kube::Lease* heartbeat =
        world_.heartbeats.find({api::heartbeat_namespace, dpu.meta.id.name});
    return dpu.status.roll_call.ends_with(uid()) && heartbeat != nullptr &&
           heartbeat->is_live(now_);
  }

  // Nothing unless an admin has named one that exists.
  std::optional<api::Holder> named_holder(const std::string& machine) const {
    const auto parts = split(value_in(recovery_.spec.holders, machine), '/');
    const api::Holder holder{parts.front(), world_.tenant(parts.front()).uid,
                             parts.size() > 1 ? parts[1] : ""};
    const bool exists =
        holder.is_a_tenant() && world_.is_current(holder) &&
        (holder.cluster.empty() || world_.clusters.find(holder.cluster_id()) != nullptr);
    return exists ? std::optional(holder) : std::nullopt;
  }

  std::string unknown_holder() const {
    for (const auto& [machine, holder] : recovery_.spec.holders)
      if (world_.machines.find(machine) == nullptr || !named_holder(machine)) return machine;
    return {};
  }

  static bool is_assigned(const api::Machine& machine, const api::Holder& holder) {
    return machine.cluster_id() == holder.cluster_id() && !machine.spec.pool;
  }

  bool has_its_named_holder(const api::Machine& machine) const {
    const auto holder = named_holder(machine.meta.id.name);
    return holder && is_assigned(machine, *holder) &&
           (!machine.is_managed() ||
            (machine.status.holder == holder && machine.status.state == api::State::production));
  }

  // A Machine cannot change hands without a new generation of its DPUs.
  std::string doubt_about(const api::Machine& machine) const {
    const api::MachineStatus& status = machine.status;
    const std::string& tenant = machine.is_managed() ? status.holder.tenant : machine.spec.tenant;
    const bool is_set_aside = api::is_parked(status.state) && status.steps.empty();
    if (tenant.empty() && (is_set_aside || !machine.is_managed())) return {};
    if (has_its_named_holder(machine)) return {};
    bool has_moved_on = false;
    std::set<std::string> tenants;
    for (const api::MachineDpu& listed : machine.spec.dpus) {
      const api::Dpu* dpu = world_.dpus.find(listed.name);
      if (dpu == nullptr) return fmt::format("nothing is known of {}", listed.name);
      has_moved_on |= dpu->status.ahead && dpu->status.applied_generation != dpu->meta.generation;
      for (const auto& [port, vpc] : dpu->status.port_vpcs) tenants.insert(split(vpc, '/').front());
    }
    if (!has_moved_on) return {};
    if (status.state == api::State::release) return "the backup would have it erased again";
    if (tenants == std::set{tenant}) return {};
    const bool has_tenant = !tenant.empty() && tenant != api::system_namespace;
    return fmt::format("it is in {}, and the backup gives it to {}",
                       tenants.empty() ? "no VPC" : "a VPC of " + join(tenants),
                       has_tenant ? tenant : "no tenant");
  }

  Ready readiness() const {
    const api::Recovery::Status& status = plan_.status;
    if (!status.silent_dpus.empty())
      return not_ready("AwaitingDpus",
                       "the cluster may have been restored, so nothing changes until {} can say "
                       "what is in use; if one is dead, switch it off and delete its DPU object",
                       first_few(status.silent_dpus));
    if (const std::string machine = unknown_holder(); !machine.empty())
      return not_ready("HolderNotFound",
                       "spec.holders: there is no Machine {}, or no such Namespace or Cluster; "
                       "create what the backup lacks",
                       machine);
    if (recovery_.spec.proceed)
      return not_ready("Reverting", "{} DPUs have yet to go back to what the cluster says",
                       dpus_ahead(world_));
    return not_ready("AwaitingAdmin",
                     "nothing changes until spec.proceed is set: {} DPUs then go back to what the "
                     "cluster says, and the {} in status.doubtfulMachines leave service unless "
                     "spec.holders names who has them",
                     dpus_ahead(world_), status.doubtful_machines.size());
  }

  // It is neither switched off nor erased, and only a command brings it back.
  api::Machine::Status parked(api::Machine::Status status, const std::string& doubt) const {
    status.state = api::State::debug;
    status.since = now_;
    status.cause = excerpt("the management cluster was restored: " + doubt, 1000);
    status.steps.clear();
    status.progress = {status.progress.serial + 1, now_};
    status.holder = {};
    status.boot = {};
    status.host.mark_as_used();
    status.update.reset();
    status.ready = not_ready("OutOfService", "it is in debug: {}", status.cause);
    return status;
  }

  api::Machine::Status adopted(api::Machine::Status status, const api::Holder& holder) const {
    status = parked(std::move(status), "an admin has named its holder");
    status.state = api::State::production;
    status.holder = holder;
    status.claim = {holder.tenant, holder.tenant_uid};
    status.disruption = {};
    status.returning = {};
    status.ready = not_ready("InProgress", "{}", status.cause);
    return status;
  }

  void release_what_is_not_held(const api::Dpu& dpu) {
    const api::Machine* machine = world_.machines.find(dpu.spec.machine);
    api::Dpu::Spec spec = dpu.spec;
    for (api::Binding& binding : spec.bindings) {
      if (binding.releasing ||
          (machine != nullptr && world_.holds(binding.attachment.namespace_name, *machine)))
        continue;
      binding.releasing = true;
      binding.since = world_.next_generation(dpu.meta.id.name);
      spec.boot.reset();
    }
    if (spec != dpu.spec) plan_.specs[dpu.meta.id.name] = std::move(spec);
  }

  // The first pass after the recovery finds no holder for it, and so begins its rest.
  void record(const api::PublicAddress& address, const api::Dpu& dpu) {
    const api::Zone* zone = world_.zone(dpu.spec.zone);
    if (zone == nullptr || !zone->spec.internet ||
        !any_contains(zone->spec.internet->pools(), address.prefix))
      return;
    const auto vpc = split(value_in(dpu.status.port_vpcs, address.port), '/');
    const std::string name = api::AddressRecord::name_of(dpu.spec.zone, address.prefix);
    const api::AddressRecord* stored = world_.address_records.find(name);
    if (vpc.size() != 2 || is_unreadable(stored)) return;

    const api::Grant lost{world_.tenant(vpc[0]), fmt::format("VPC {}, before a restore", vpc[1]),
                          as_recorded(address.prefix), address.ports, now_};
    const auto has_it = [&](const api::AddressRecord::Spec& spec) {
      return std::ranges::any_of(spec.grants, [&](const api::Grant& grant) {
        return !grant.until && grant.overlaps(lost) &&
               grant.prefix.contains(address.prefix.first()) &&
               (lost.prefix.is_v4() || grant.tenant.name == lost.tenant.name);
      });
    };
    const api::AddressRecord::Spec empty{dpu.spec.zone,
                                         api::AddressRecord::prefix_for(address.prefix)};
    const api::AddressRecord::Spec& before = stored != nullptr ? stored->spec : empty;
    if (has_it(before)) return;
    api::AddressRecord::Spec& after = plan_.records.try_emplace(name, before).first->second;
    if (!has_it(after)) after.grants.push_back(lost);
  }

  void proceed() {
    for (const auto& [name, doubt] : plan_.status.doubtful_machines) {
      const api::Machine& machine = *world_.machines.find(name);
      const auto holder = named_holder(name);
      if (holder ? !is_assigned(machine, *holder) : !machine.is_managed())
        plan_.assignments[name] = holder.value_or(api::Holder());
      else
        plan_.statuses[name] =
            holder ? adopted(machine.status, *holder) : parked(machine.status, doubt);
    }
    if (!plan_.status.doubtful_machines.empty()) return;
    for (const api::Dpu& dpu : world_.dpus)
      if (dpu.status.ahead) release_what_is_not_held(dpu);
    if (!plan_.specs.empty()) return;
    for (const api::Dpu& dpu : world_.dpus)
      for (const api::PublicAddress& address : dpu.status.public_addresses) record(address, dpu);
    if (!plan_.records.empty()) return;
    for (const api::Dpu& dpu : world_.dpus)
      if (dpu.status.ahead && !dpu.is_told_to_revert())
        plan_.calls[dpu.meta.id.name] = std::string(api::Dpu::revert_prefix) + uid();
    plan_.is_reverting = true;
    plan_.is_over = dpus_ahead(world_) == 0;
  }

  const api::Recovery& recovery_;
  const World& world_;
  WallTime now_;
  RecoveryPlan plan_;
};

}  // namespace

// A DPU confirms if it has kept its heartbeat from before then until now, with none of it lost.
// Only the DPUs that were changed after a backup can tell of it, so all are heard, and one is
// enough.
bool is_vouched_for(const World& world, const Objects<kube::Lease>& earlier, WallTime trusted,
                    bool has_waited) {
  if (world.dpus.size() == 0) return true;
  size_t expected = 0;
  size_t confirmations = 0;
  bool is_one_unheard = false;
  for (const kube::Lease& heartbeat : world.heartbeats) {
    const kube::Lease* before = earlier.find(heartbeat.meta.id);
    const bool is_new = before == nullptr || before->meta.version != heartbeat.meta.version;
    if (is_new && is_from_the_future(heartbeat, world)) return false;
    if (is_new && heartbeat.acquired < trusted) ++confirmations;
    if (heartbeat.is_live(trusted)) ++expected;
    is_one_unheard |= !is_new && heartbeat.is_live(trusted);
  }
  return confirmations > 0 && dpus_ahead(world) == 0 &&
         (has_waited || (!is_one_unheard && 2 * confirmations >= expected));
}

bool are_most_ahead(const World& world) { return 2 * dpus_ahead(world) > world.dpus.size(); }

RecoveryPlan plan_recovery(const api::Recovery& recovery, const World& world, WallTime now) {
  return RollCall(recovery, world, now).run();
}

}  // namespace nimbus::controller
