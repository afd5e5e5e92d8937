#include "controller/reconciler.h"

#include "controller/machine/status.h"
#include "controller/vpc/memberships.h"
#include "controller/vpc/status.h"
#include "kube/status.h"

namespace nimbus::controller {
namespace {

constexpr const char* finalizer = "nimbus.dev/dpus-confirm";

// Passing states would bury the events that matter.
bool deserves_event(const Ready& before, const Ready& after) {
  const std::string& reason = after.reason;
  return reason != before.reason && !reason.empty() && reason != "Applying" &&
         reason != "Updating" && reason != "Detaching" && reason != "Deleting";
}

}  // namespace

Reconciler::Reconciler(const kube::Client& client, const Doorbell& bell,
                       std::function<bool()> may_write)
    : client_(client),
      may_write_(std::move(may_write)),
      zones_(client, &bell),
      machines_(client, &bell),
      dpus_(client, &bell),
      memberships_(client, &bell),
      vpcs_(client, &bell),
      attachments_(client, &bell),
      // A fleet's heartbeats are too many to act on singly; the periodic pass judges them.
      heartbeats_(client, nullptr, {.space = api::heartbeat_namespace}),
      roles_(client, &bell, {.labels = OperatorRole::label}) {}

bool Reconciler::synced() const {
  return zones_.synced() && machines_.synced() && dpus_.synced() && memberships_.synced() &&
         vpcs_.synced() && attachments_.synced() && heartbeats_.synced() && roles_.synced();
}

World Reconciler::world() const {
  return {zones_.snapshot(), machines_.snapshot(),    dpus_.snapshot(),
          vpcs_.snapshot(),  attachments_.snapshot(), heartbeats_.snapshot()};
}

// Each step reads what the one before has stored, never what it only meant to.
void Reconciler::reconcile(WallTime now) {
  // What an unreadable DPU object holds would look free.
  if (!synced() || !dpus_.unreadable().empty()) return;
  store_finalizers();
  store_vpc_statuses(now);

  const World seen = world();
  DpuPlan plan = plan_dpus(seen);
  const Refusals refusals = plan_bindings(seen, plan);
  store_access(plan);
  store_specs(dpus_, seen.dpus, plan.specs);
  store_memberships();
  store_statuses(plan, refusals, now);
}

void Reconciler::write(const kube::Kind& kind, const Name& id,
                       const std::function<void()>& action) {
  if (!may_write_()) fail("this controller no longer leads");
  try {
    action();
  } catch (const kube::ApiError& refusal) {
    if (refusal.status >= 500) throw;
    // A lost race needs no word: the winner's change is on its way to us.
    if (refusal.status != kube::ApiError::conflict && refusal.status != kube::ApiError::not_found)
      log::warning("cannot write {} {}: {}", kind.name, id.text(), refusal.what());
  }
}

template <class T>
void Reconciler::store_specs(kube::Cache<T>& cache, const Objects<T>& seen,
                             const std::map<std::string, typename T::Spec>& wanted) {
  for (const auto& item : wanted) {
    const Name id{.name = item.first};
    const T* stored = seen.find(id);
    if (stored != nullptr && stored->spec == item.second) continue;
    write(T::kind, id, [&] {
      const Json spec = item.second.to_json();
      cache.note_write(stored != nullptr ? client_.set_spec(T::kind, stored->meta, spec)
                                         : client_.create(T::kind, id, {{"spec", spec}}));
    });
  }
  for (const T& object : seen)
    if (!wanted.contains(object.meta.id.name))
      write(T::kind, object.meta.id, [&] { client_.remove(T::kind, object.meta); });
}

template <class T>
void Reconciler::store_status(kube::Cache<T>& cache, const T& object,
                              const typename T::Status& status) {
  write(T::kind, object.meta.id, [&] {
    const auto stored = kube::update_status(client_, object, status);
    if (!stored) return;
    cache.note_write(*stored);
    if (deserves_event(object.status.ready, status.ready))
      client_.record_event(T::kind, object.meta, status.ready);
  });
}

template <class T>
void Reconciler::store_finalizer(kube::Cache<T>& cache, const T& object, bool in_use) {
  std::vector<std::string> finalizers = object.meta.finalizers;
  const bool had_it = std::erase(finalizers, finalizer) > 0;
  const bool wanted = object.meta.deleting ? had_it && in_use : true;
  if (wanted == had_it) return;
  if (wanted) finalizers.emplace_back(finalizer);
  write(T::kind, object.meta.id,
        [&] { cache.note_write(client_.set_finalizers(T::kind, object.meta, finalizers)); });
}

// They make `kubectl delete` return only once the traffic is cut.
void Reconciler::store_finalizers() {
  const World seen = world();
  std::set<std::string> bound;
  for (const api::Dpu& dpu : seen.dpus)
    for (const api::Binding& binding : dpu.spec.bindings)
      bound.insert({binding.vpc_uid, binding.attachment_uid});
  for (const api::Vpc& vpc : seen.vpcs) store_finalizer(vpcs_, vpc, bound.contains(vpc.meta.uid));
  for (const api::VpcAttachment& attachment : seen.attachments)
    store_finalizer(attachments_, attachment, bound.contains(attachment.meta.uid));
}

void Reconciler::store_vpc_statuses(WallTime now) {
  const World seen = world();
  for (const auto& [id, status] : plan_vpc_statuses(seen, now))
    store_status(vpcs_, *seen.vpcs.find(id), status);
}

void Reconciler::store_access(const DpuPlan& plan) {
  const auto roles = roles_.snapshot();
  for (const auto& item : plan.specs) {
    const Name id{.name = api::operator_user(item.first)};
    const OperatorRole* role = roles.find(id);
    if (role != nullptr && role->rules == OperatorRole::rules_for(item.first, item.second))
      continue;
    write(OperatorRole::kind, id, [&] {
      const bool only_rules = role != nullptr && !role->rules.empty();
      roles_.note_write(grant_access(client_, item.first, item.second, only_rules));
    });
  }
  for (const OperatorRole& role : roles)
    if (!plan.specs.contains(role.dpu))
      write(OperatorRole::kind, role.meta.id, [&] { revoke_access(client_, role.dpu); });
}

void Reconciler::store_memberships() {
  store_specs(memberships_, memberships_.snapshot(), plan_memberships(world()));
  for (const api::Membership& membership : memberships_.snapshot())
    store_status(memberships_, membership, {is_ready("Published", "its VPC's DPUs may read it")});
}

void Reconciler::store_statuses(const DpuPlan& plan, const Refusals& refusals, WallTime now) {
  const World seen = world();
  // Refusals were decided on an earlier look. A newer attachment's change rings for another pass.
  for (const auto& [id, status] : plan_attachment_statuses(seen, refusals))
    store_status(attachments_, *seen.attachments.find(id), status);
  for (const api::Machine& machine : seen.machines)
    store_status(machines_, machine, machine_status(machine, plan, seen, now));
  for (const api::Zone& zone : seen.zones) store_status(zones_, zone, zone_status(zone, seen));

  // Operators may not write events, so we do it for them.
  std::map<std::string, Ready> readiness;
  for (const api::Dpu& dpu : seen.dpus) {
    const auto before = dpu_readiness_.find(dpu.meta.uid);
    const bool is_known = before != dpu_readiness_.end();
    const bool is_news = is_known && deserves_event(before->second, dpu.status.ready);
    if (is_news) client_.record_event(api::Dpu::kind, dpu.meta, dpu.status.ready);
    readiness[dpu.meta.uid] = is_known && !is_news ? before->second : dpu.status.ready;
  }
  dpu_readiness_ = std::move(readiness);
}

}  // namespace nimbus::controller
