#include "controller/reconciler.h"

#include "controller/enforcement.h"
#include "controller/internet/ledger.h"
#include "controller/internet/public_ips.h"
#include "controller/machine/status.h"
#include "controller/observe.h"
#include "controller/traces.h"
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
         reason != "Published" && reason != "Updating" && reason != "Detaching" &&
         reason != "Deleting";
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
      policies_(client, &bell),
      rule_sets_(client, &bell),
      public_ips_(client, &bell),
      traces_(client, &bell),
      roles_(client, &bell, {.labels = OperatorRole::label}) {}

bool Reconciler::synced() const {
  return zones_.synced() && machines_.synced() && dpus_.synced() && memberships_.synced() &&
         vpcs_.synced() && attachments_.synced() && heartbeats_.synced() && policies_.synced() &&
         rule_sets_.synced() && public_ips_.synced() && traces_.synced() && roles_.synced();
}

World Reconciler::world() const {
  return {zones_.snapshot(),    machines_.snapshot(),    dpus_.snapshot(),
          vpcs_.snapshot(),     attachments_.snapshot(), heartbeats_.snapshot(),
          policies_.snapshot(), rule_sets_.snapshot(),   public_ips_.snapshot(),
          traces_.snapshot()};
}

metrics::Observation Reconciler::observation() const {
  metrics::Observation seen = counters_;
  observe(world(), seen);
  if (!synced()) seen.unready = "it has not yet listed every kind of object";
  if (!dpus_.unreadable().empty()) seen.unready = "a DPU object cannot be read";
  return seen;
}

// Each step reads what the one before has stored, never what it only meant to.
void Reconciler::reconcile(WallTime now) {
  // What an unreadable DPU object holds would look free.
  if (!synced() || !dpus_.unreadable().empty()) return;
  store_finalizers();
  store_allocations(now);

  World seen = world();
  store_rule_sets(seen);
  seen.rule_sets = rule_sets_.snapshot();
  DpuPlan plan = plan_dpus(seen);
  const Refusals refusals = plan_enforcement(seen, plan);
  store_access(plan);
  store_specs(dpus_, seen.dpus, plan.specs);
  store_memberships();
  store_traces(now);
  store_statuses(plan, refusals, seen.policies, now);
  tidy_rule_sets();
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

void Reconciler::record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready) {
  counters_.add("nimbus_controller_transitions_total", "Changes of a Ready condition's reason.",
                {{"kind", std::string(kind.name)}, {"reason", ready.reason}}, 1);
  if (kind.name != api::Trace::kind.name) client_.record_event(kind, subject, ready);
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
      record(T::kind, object.meta, status.ready);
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
  std::map<std::string, Ledger> held;  // By Zone.
  for (const api::Dpu& dpu : seen.dpus) {
    held[dpu.spec.zone].add(dpu.spec);
    for (const api::Binding& binding : dpu.spec.bindings)
      bound.insert({binding.vpc_uid, binding.attachment_uid});
  }
  for (const api::PublicIp& ip : seen.public_ips)
    store_finalizer(public_ips_, ip,
                    ip.status.address && !held[ip.status.zone].is_free(whole(*ip.status.address)));
  for (const api::Vpc& vpc : seen.vpcs) store_finalizer(vpcs_, vpc, bound.contains(vpc.meta.uid));
  for (const api::VpcAttachment& attachment : seen.attachments)
    store_finalizer(attachments_, attachment, bound.contains(attachment.meta.uid));
}

// These statuses hold VNIs and addresses, which Bindings then use.
void Reconciler::store_allocations(WallTime now) {
  const World seen = world();
  for (const auto& [id, status] : plan_vpc_statuses(seen, now))
    store_status(vpcs_, *seen.vpcs.find(id), status);
  for (const auto& [id, status] : plan_public_ip_statuses(seen))
    store_status(public_ips_, *seen.public_ips.find(id), status);
}

// One tenant's RuleSet that is too large for etcd must not stop the controller.
void Reconciler::store_rule_sets(const World& seen) {
  std::erase_if(rule_set_retries_, [](const auto& item) { return item.second < Clock::now(); });
  for (const auto& wanted : plan_rule_sets(seen)) {
    const Name id{.name = wanted.first};
    if (seen.rule_sets.find(id) != nullptr || rule_set_retries_.contains(id.name)) continue;
    write(api::RuleSet::kind, id, [&] {
      try {
        rule_sets_.note_write(client_.create(
            api::RuleSet::kind, id, {{"spec", api::RuleSet::spec_to_json(*wanted.second)}}));
      } catch (const kube::ApiError& refusal) {
        log::warning("cannot store the rules of {}: {}", wanted.second->name, refusal.what());
        rule_set_retries_[id.name] = Clock::now() + 10s;
      }
    });
  }
}

void Reconciler::tidy_rule_sets() {
  const World seen = world();
  auto wanted = plan_rule_sets(seen);
  for (const LiveBinding& live : seen.live_bindings())
    for (const std::string& id : live.binding.interface().policies) wanted.try_emplace(id);
  for (const api::RuleSet& set : seen.rule_sets) {
    if (wanted.contains(set.meta.id.name))
      store_status(rule_sets_, set,
                   {is_ready("Published", "DPUs that are told its name may read it")});
    else
      write(api::RuleSet::kind, set.meta.id, [&] {
        client_.remove(api::RuleSet::kind, set.meta);
        rule_sets_.note_removal(set.meta);
      });
  }
}

void Reconciler::store_traces(WallTime now) {
  const World seen = world();
  TracePlan plan = plan_traces(seen, now);
  for (const auto& [id, status] : plan.finished)
    store_status(traces_, *seen.traces.find(id), status);
  for (const api::Dpu& dpu : seen.dpus) {
    const api::Dpu::Probes& probes = plan.probes[dpu.meta.id.name];
    if (probes == dpu.probes) continue;
    write(api::Dpu::kind, dpu.meta.id, [&] {
      dpus_.note_write(client_.annotate(api::Dpu::kind, dpu.meta.id, api::Dpu::probes_annotation,
                                        api::Dpu::annotation_for(probes)));
    });
  }
  for (const Name& id : plan.expired)
    write(api::Trace::kind, id,
          [&] { client_.remove(api::Trace::kind, seen.traces.find(id)->meta); });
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
    store_status(memberships_, membership,
                 {is_ready("Published", "the DPUs that it concerns may read it")});
}

void Reconciler::store_statuses(const DpuPlan& plan, const Refusals& refusals,
                                const Objects<api::FirewallPolicy>& policies, WallTime now) {
  World seen = world();
  seen.policies = policies;  // A newer one has had no chance to get its RuleSet.
  for (const auto& [id, status] : plan_policy_statuses(seen))
    store_status(policies_, *policies.find(id), status);
  // Refusals were decided on an earlier look. A newer attachment's change rings for another pass.
  for (const auto& [id, status] : plan_attachment_statuses(seen, refusals))
    store_status(attachments_, *seen.attachments.find(id), status);
  for (const api::Machine& machine : seen.machines)
    store_status(machines_, machine, machine_status(machine, plan, seen, now));
  for (const api::Zone& zone : seen.zones)
    store_status(zones_, zone, zone_status(zone, plan, seen));

  // Operators may not write events, so we do it for them.
  std::map<std::string, Ready> readiness;
  for (const api::Dpu& dpu : seen.dpus) {
    const auto before = dpu_readiness_.find(dpu.meta.uid);
    const bool is_known = before != dpu_readiness_.end();
    const bool is_news = is_known && deserves_event(before->second, dpu.status.ready);
    if (is_news) record(api::Dpu::kind, dpu.meta, dpu.status.ready);
    readiness[dpu.meta.uid] = is_known && !is_news ? before->second : dpu.status.ready;
  }
  dpu_readiness_ = std::move(readiness);
}

}  // namespace nimbus::controller
