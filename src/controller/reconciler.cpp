#include "controller/reconciler.h"

#include "controller/enforcement.h"
#include "controller/internet/ledger.h"
#include "controller/internet/public_ips.h"
#include "controller/observe.h"
#include "controller/traces.h"
#include "controller/vpc/memberships.h"
#include "controller/vpc/status.h"

namespace nimbus::controller {
namespace {

constexpr const char* finalizer = "nimbus.dev/dpus-confirm";

}  // namespace

Reconciler::Reconciler(const Workshop& workshop, const Doorbell& bell,
                       std::function<bool()> may_write)
    : client_(workshop.management),
      caches_{client_, &bell},
      writer_(client_, std::move(may_write)),
      fleet_(caches_, writer_, workshop) {}

metrics::Observation Reconciler::observation() const {
  metrics::Observation seen = writer_.counters();
  observe(caches_.world(), seen);
  if (!caches_.synced()) seen.unready = "it has not yet listed every kind of object";
  if (!caches_.dpus.unreadable().empty()) seen.unready = "a DPU object cannot be read";
  return seen;
}

// Each step reads what the one before has stored, never what it only meant to.
void Reconciler::reconcile(WallTime now) {
  // What an unreadable DPU object holds would look free.
  if (!caches_.synced() || !caches_.dpus.unreadable().empty()) return;
  store_finalizers();
  store_allocations(now);

  World seen = caches_.world();
  store_rule_sets(seen);
  seen.rule_sets = caches_.rule_sets.snapshot();
  DpuPlan plan = plan_dpus(seen);
  const Refusals refusals = plan_enforcement(seen, plan);
  store_access(plan);
  store_specs(caches_.dpus, seen.dpus, plan.specs);
  store_memberships();
  store_traces(now);
  store_statuses(refusals, seen.policies);
  tidy_rule_sets();
  fleet_.reconcile(plan, now);
}

template <class T>
void Reconciler::store_specs(kube::Cache<T>& cache, const Objects<T>& seen,
                             const std::map<std::string, typename T::Spec>& wanted) {
  for (const auto& item : wanted) {
    const Name id{.name = item.first};
    const T* stored = seen.find(id);
    if (stored != nullptr && stored->spec == item.second) continue;
    writer_.write(T::kind, id, [&] {
      const Json spec = item.second.to_json();
      cache.note_write(stored != nullptr ? client_.set_spec(T::kind, stored->meta, spec)
                                         : client_.create(T::kind, id, {{"spec", spec}}));
    });
  }
  for (const T& object : seen)
    if (!wanted.contains(object.meta.id.name))
      writer_.write(T::kind, object.meta.id, [&] { client_.remove(T::kind, object.meta); });
}

// They make `kubectl delete` return only once the traffic is cut.
void Reconciler::store_finalizers() {
  const World seen = caches_.world();
  std::set<std::string> bound;
  std::map<std::string, Ledger> held;  // By Zone.
  for (const api::Dpu& dpu : seen.dpus) {
    held[dpu.spec.zone].add(dpu.spec);
    for (const api::Binding& binding : dpu.spec.bindings)
      bound.insert({binding.vpc_uid, binding.attachment_uid});
  }
  for (const api::PublicIp& ip : seen.public_ips)
    writer_.store_finalizer(
        caches_.public_ips, ip, finalizer,
        ip.status.address && !held[ip.status.zone].is_free(whole(*ip.status.address)));
  for (const api::Vpc& vpc : seen.vpcs)
    writer_.store_finalizer(caches_.vpcs, vpc, finalizer, bound.contains(vpc.meta.uid));
  for (const api::VpcAttachment& attachment : seen.attachments)
    writer_.store_finalizer(caches_.attachments, attachment, finalizer,
                            bound.contains(attachment.meta.uid));
}

// These statuses hold VNIs and addresses, which Bindings then use.
void Reconciler::store_allocations(WallTime now) {
  const World seen = caches_.world();
  for (const auto& [id, status] : plan_vpc_statuses(seen, now))
    writer_.store_status(caches_.vpcs, *seen.vpcs.find(id), status);
  for (const auto& [id, status] : plan_public_ip_statuses(seen))
    writer_.store_status(caches_.public_ips, *seen.public_ips.find(id), status);
}

// One tenant's RuleSet that is too large for etcd must not stop the controller.
void Reconciler::store_rule_sets(const World& seen) {
  std::erase_if(rule_set_retries_, [](const auto& item) { return item.second < Clock::now(); });
  for (const auto& wanted : plan_rule_sets(seen)) {
    const Name id{.name = wanted.first};
    if (seen.rule_sets.find(id) != nullptr || rule_set_retries_.contains(id.name)) continue;
    writer_.write(api::RuleSet::kind, id, [&] {
      try {
        caches_.rule_sets.note_write(client_.create(
            api::RuleSet::kind, id, {{"spec", api::RuleSet::spec_to_json(*wanted.second)}}));
      } catch (const kube::ApiError& refusal) {
        log::warning("cannot store the rules of {}: {}", wanted.second->name, refusal.what());
        rule_set_retries_[id.name] = Clock::now() + 10s;
      }
    });
  }
}

void Reconciler::tidy_rule_sets() {
  const World seen = caches_.world();
  auto wanted = plan_rule_sets(seen);
  for (const LiveBinding& live : seen.live_bindings())
    for (const std::string& id : live.binding.interface().policies) wanted.try_emplace(id);
  for (const api::RuleSet& set : seen.rule_sets) {
    if (wanted.contains(set.meta.id.name))
      writer_.store_status(caches_.rule_sets, set,
                           {is_ready("Published", "DPUs that are told its name may read it")});
    else
      writer_.write(api::RuleSet::kind, set.meta.id, [&] {
        client_.remove(api::RuleSet::kind, set.meta);
        caches_.rule_sets.note_removal(set.meta);
      });
  }
}

void Reconciler::store_traces(WallTime now) {
  const World seen = caches_.world();
  TracePlan plan = plan_traces(seen, now);
  for (const auto& [id, status] : plan.finished)
    writer_.store_status(caches_.traces, *seen.traces.find(id), status);
  for (const api::Dpu& dpu : seen.dpus) {
    const api::Dpu::Probes& probes = plan.probes[dpu.meta.id.name];
    if (probes == dpu.probes) continue;
    writer_.write(api::Dpu::kind, dpu.meta.id, [&] {
      caches_.dpus.note_write(client_.annotate(api::Dpu::kind, dpu.meta.id,
                                               api::Dpu::probes_annotation,
                                               api::Dpu::annotation_for(probes)));
    });
  }
  for (const Name& id : plan.expired)
    writer_.write(api::Trace::kind, id,
                  [&] { client_.remove(api::Trace::kind, seen.traces.find(id)->meta); });
}

void Reconciler::store_access(const DpuPlan& plan) {
  const auto roles = caches_.roles.snapshot();
  for (const auto& item : plan.specs) {
    const Name id{.name = api::operator_user(item.first)};
    const OperatorRole* role = roles.find(id);
    if (role != nullptr && role->rules == OperatorRole::rules_for(item.first, item.second))
      continue;
    writer_.write(OperatorRole::kind, id, [&] {
      const bool only_rules = role != nullptr && !role->rules.empty();
      caches_.roles.note_write(grant_access(client_, item.first, item.second, only_rules));
    });
  }
  for (const OperatorRole& role : roles)
    if (!plan.specs.contains(role.dpu))
      writer_.write(OperatorRole::kind, role.meta.id, [&] { revoke_access(client_, role.dpu); });
}

void Reconciler::store_memberships() {
  store_specs(caches_.memberships, caches_.memberships.snapshot(),
              plan_memberships(caches_.world()));
  for (const api::Membership& membership : caches_.memberships.snapshot())
    writer_.store_status(caches_.memberships, membership,
                         {is_ready("Published", "the DPUs that it concerns may read it")});
}

void Reconciler::store_statuses(const Refusals& refusals,
                                const Objects<api::FirewallPolicy>& policies) {
  World seen = caches_.world();
  seen.policies = policies;  // A newer one has had no chance to get its RuleSet.
  for (const auto& [id, status] : plan_policy_statuses(seen))
    writer_.store_status(caches_.policies, *policies.find(id), status);
  // Refusals were decided on an earlier look. A newer attachment's change rings for another pass.
  for (const auto& [id, status] : plan_attachment_statuses(seen, refusals))
    writer_.store_status(caches_.attachments, *seen.attachments.find(id), status);

  // Operators may not write events, so we do it for them.
  std::map<std::string, Ready> readiness;
  for (const api::Dpu& dpu : seen.dpus) {
    const auto before = dpu_readiness_.find(dpu.meta.uid);
    const bool is_known = before != dpu_readiness_.end();
    const bool is_news = is_known && Writer::deserves_event(before->second, dpu.status.ready);
    if (is_news) writer_.record(api::Dpu::kind, dpu.meta, dpu.status.ready);
    readiness[dpu.meta.uid] = is_known && !is_news ? before->second : dpu.status.ready;
  }
  dpu_readiness_ = std::move(readiness);
}

}  // namespace nimbus::controller
