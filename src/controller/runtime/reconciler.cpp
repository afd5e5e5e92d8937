#include "controller/runtime/reconciler.h"

#include "controller/addresses/allocations.h"
#include "controller/addresses/records.h"
#include "controller/machines/enrolment.h"
#include "controller/networks/dpus.h"
#include "controller/networks/public_ips.h"
#include "controller/networks/status.h"
#include "controller/networks/traces.h"
#include "controller/runtime/enforcement.h"
#include "controller/runtime/observe.h"

namespace nimbus::controller {
namespace {

constexpr const char* finalizer = "nimbus.dev/dpus-confirm";

}  // namespace

Reconciler::Reconciler(const Dependencies& dependencies, const kube::Cache<kube::Lease>& leases,
                       const Notifier& notifier)
    : dependencies_(dependencies),
      client_(dependencies.management),
      caches_{client_, &notifier},
      writer_(client_),
      guard_(caches_, leases, writer_) {}

metrics::Observation Reconciler::observation() const {
  metrics::Observation seen = writer_.counters();
  observe(caches_.world(), seen);
  if (guard_.has_doubts()) seen.unready = "the management cluster may have been restored";
  if (!caches_.are_current()) seen.unready = "it cannot yet watch every kind of object";
  for (const api::Problem& problem : problems_)
    seen.add("nimbus_controller_problem_objects", "Objects that it cannot read or write.",
             {{"kind", problem.kind}, {"name", problem.name}, {"reason", problem.reason}}, 1);
  return seen;
}

// Each step reads what the one before has stored, never what it only meant to.
void Reconciler::reconcile(WallTime now) {
  if (!caches_.are_current()) return;
  const RestoreGuard::Verdict verdict = guard_.judge(now);
  // Cancel running jobs, so that their deadlines start again after the hold.
  if (verdict >= RestoreGuard::Verdict::hold) fleet_.reset();
  if (verdict == RestoreGuard::Verdict::revert) store_memberships();
  if (verdict != RestoreGuard::Verdict::go_on) return;
  store_quotas();
  // First, so that no holder can be gone before it is on record.
  store_address_records(now);
  store_finalizers();
  store_allocations(now);

  World seen = caches_.world();
  store_rule_sets(seen);
  seen.rule_sets = caches_.rule_sets.snapshot();
  DpuPlan plan = plan_dpus(seen);
  Refusals refusals = plan_enforcement(seen, plan, now);
  // An operator needs the right to a Membership before it is told of that. A new one gets its
  // rights last, so that it finds its whole config at once.
  update_access(plan);
  store_dpus(seen.dpus, plan);
  const Instant configured = Clock::now();
  refusals.merge(store_memberships());
  grant_first_access(plan, configured);
  store_traces(now);
  store_statuses(refusals, seen.policies);
  tidy_rule_sets();
  if (!fleet_) fleet_.emplace(caches_, writer_, dependencies_);
  fleet_->reconcile(plan, now);
  store_problems();
}

void Reconciler::store_problems() {
  problems_ = caches_.unreadable();
  std::ranges::move(writer_.problems(), std::back_inserter(problems_));
  std::ranges::move(fleet_->problems(), std::back_inserter(problems_));
  if (problems_ != stored_problems_)
    writer_.queue({api::ProblemList::kind, api::ProblemList::id(), "data", [this] {
                     client_.apply(api::ProblemList::kind, api::ProblemList::id(),
                                   api::ProblemList{problems_}.to_json());
                     stored_problems_ = problems_;
                   }});
  writer_.flush();
  writer_.end_pass();
}

void Reconciler::store_quotas() {
  const World seen = caches_.world();
  for (const kube::ResourceQuota& wanted : Quotas(seen).changes()) {
    if (const kube::ResourceQuota* stored = seen.quotas.find(wanted.meta.id))
      writer_.store_change(caches_.quotas, *stored, wanted.to_json());
    else
      writer_.create(caches_.quotas, wanted.meta.id, wanted.to_json());
  }
  writer_.flush();
}

void Reconciler::store_address_records(WallTime now) {
  const World seen = caches_.world();
  for (const auto& [name, spec] : plan_address_records(seen, now))
    if (const api::AddressRecord* stored = seen.address_records.find(name);
        stored == nullptr || (stored->spec != spec && !is_unreadable(stored)))
      writer_.store_record(caches_.address_records, name, stored, spec);
  writer_.flush();
}

void Reconciler::store_dpus(const Objects<api::Dpu>& seen, const DpuPlan& plan) {
  for (const auto& [name, spec] : plan.specs) {
    const api::Dpu* stored = seen.find(name);
    if (stored == nullptr)
      writer_.create(caches_.dpus, {.name = name}, {{"spec", spec.to_json()}});
    else if (stored->spec != spec)
      writer_.store_spec(caches_.dpus, *stored, spec.to_json());
  }
  for (const api::Dpu& dpu : seen)
    if (!plan.specs.contains(dpu.meta.id.name)) writer_.remove(api::Dpu::kind, dpu.meta);
  if (writer_.flush() > 0) grants_.note_change_of_config(Clock::now());
}

// They make `kubectl delete` return only once the traffic is cut.
void Reconciler::store_finalizers() {
  const World seen = caches_.world();
  std::set<std::string> bound;
  std::map<std::string, Allocations> held;  // By Zone.
  for (const api::Dpu& dpu : seen.dpus) {
    held[dpu.spec.zone].add(dpu.spec);
    for (const api::Binding& binding : dpu.spec.bindings)
      bound.insert({binding.vpc_uid, binding.attachment_uid});
  }
  for (const api::PublicIp& ip : seen.public_ips)
    writer_.store_finalizer(
        caches_.public_ips, ip, finalizer,
        ip.status.address && held[ip.status.zone].overlaps(whole(*ip.status.address)));
  for (const api::Vpc& vpc : seen.vpcs)
    writer_.store_finalizer(caches_.vpcs, vpc, finalizer, bound.contains(vpc.meta.uid));
  for (const api::VpcAttachment& attachment : seen.attachments)
    writer_.store_finalizer(caches_.attachments, attachment, finalizer,
                            bound.contains(attachment.meta.uid));
  writer_.flush();
}

// These statuses hold VNIs and addresses, which Bindings then use.
void Reconciler::store_allocations(WallTime now) {
  const World seen = caches_.world();
  for (const auto& [id, status] : plan_vpc_statuses(seen, now))
    writer_.store_status(caches_.vpcs, *seen.vpcs.find(id), status);
  for (const auto& [id, status] : plan_public_ip_statuses(seen, now))
    writer_.store_status(caches_.public_ips, *seen.public_ips.find(id), status);
  writer_.flush();
}

void Reconciler::store_rule_sets(const World& seen) {
  for (const auto& [name, rules] : plan_rule_sets(seen))
    if (seen.rule_sets.find(name) == nullptr &&
        writer_.is_due(api::RuleSet::kind, {.name = name}, "spec"))
      writer_.create(caches_.rule_sets, {.name = name},
                     {{"spec", api::RuleSet::spec_to_json(*rules)}});
  writer_.flush();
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
      writer_.queue({api::RuleSet::kind, set.meta.id, "deletion", [this, meta = set.meta] {
                       client_.remove(api::RuleSet::kind, meta);
                       caches_.rule_sets.note_removal(meta);
                     }});
  }
  writer_.flush();
}

void Reconciler::store_traces(WallTime now) {
  const World seen = caches_.world();
  TracePlan plan = plan_traces(seen, now);
  for (const auto& [id, status] : plan.finished)
    writer_.store_status(caches_.traces, *seen.traces.find(id), status);
  for (const api::Dpu& dpu : seen.dpus) {
    const api::Dpu::Probes& probes = plan.probes[dpu.meta.id.name];
    if (probes != dpu.probes)
      writer_.annotate(caches_.dpus, dpu.meta.id, api::Dpu::probes_annotation,
                       api::Dpu::annotation_for(probes));
  }
  for (const Name& id : plan.expired) writer_.remove(api::Trace::kind, seen.traces.find(id)->meta);
  writer_.flush();
}

void Reconciler::update_access(const DpuPlan& plan) {
  const World seen = caches_.world();
  const auto roles = caches_.roles.snapshot();
  for (const auto& [dpu, spec] : plan.specs) {
    const OperatorRole* role = roles.find(api::operator_user(dpu));
    if (role == nullptr) continue;
    std::vector<std::string> groups = api::Membership::groups_of(spec, true);
    const std::string user = user_of(dpu, spec, seen).value_or(role->user);
    if (role->dpu != dpu || role->groups != groups || role->user != user)
      queue_grant(dpu, user, std::move(groups), role->user == user);
  }
  for (const OperatorRole& role : roles)
    if (!plan.specs.contains(role.dpu))
      writer_.queue({OperatorRole::kind, role.meta.id, "deletion",
                     [this, dpu = role.dpu] { revoke_access(client_, dpu); }});
  writer_.flush();
}

void Reconciler::grant_first_access(const DpuPlan& plan, Instant now) {
  const World seen = caches_.world();
  const auto roles = caches_.roles.snapshot();
  std::set<std::string> waiting;
  for (const auto& [dpu, spec] : plan.specs)
    if (roles.find(api::operator_user(dpu)) == nullptr && user_of(dpu, spec, seen))
      waiting.insert(dpu);
  for (const std::string& dpu : grants_.admit(waiting, now)) {
    const api::Dpu::Spec& spec = plan.specs.at(dpu);
    queue_grant(dpu, *user_of(dpu, spec, seen), api::Membership::groups_of(spec, true), false);
  }
  writer_.flush();
}

void Reconciler::queue_grant(const std::string& dpu, const std::string& user,
                             std::vector<std::string> groups, bool only_rules) {
  writer_.queue({OperatorRole::kind,
                 {.name = api::operator_user(dpu)},
                 "rules",
                 [this, dpu, user, groups = std::move(groups), only_rules] {
                   caches_.roles.note_write(grant_access(client_, dpu, user, groups, only_rules));
                 }});
}

Refusals Reconciler::store_memberships() {
  const World world = caches_.world();
  const auto seen = caches_.memberships.snapshot();
  MembershipPlan wanted = plan_memberships(world, seen);
  newcomers_.hold_back(wanted, seen, Clock::now());
  for (const auto& [name, spec] : wanted)
    if (const api::Membership* stored = seen.find(name); stored == nullptr || stored->spec != spec)
      writer_.publish(caches_.memberships, {.name = name}, stored, spec.to_json(),
                      is_ready("Published", "the DPUs that it concerns may read it"));
  for (const api::Membership& membership : seen)
    if (!wanted.contains(membership.meta.id.name))
      writer_.remove(api::Membership::kind, membership.meta);
  writer_.flush();

  Refusals refusals;
  for (const auto& [name, spec] : wanted)
    if (writer_.keeps_failing(api::Membership::kind, {.name = name}, "spec"))
      refusals.merge(find_unpublished(name, spec, seen.find(name), world));
  return refusals;
}

void Reconciler::store_statuses(const Refusals& refusals,
                                const Objects<api::FirewallPolicy>& policies) {
  World seen = caches_.world();
  seen.policies = policies;  // A newer one has had no chance to get its RuleSet.
  for (const auto& [id, status] : plan_policy_statuses(seen))
    writer_.store_status(caches_.policies, *policies.find(id), status);
  // Refusals were decided on an earlier look. A newer attachment's change wakes another pass.
  for (const auto& [id, status] : plan_attachment_statuses(seen, refusals))
    writer_.store_status(caches_.attachments, *seen.attachments.find(id), status);

  record_dpu_events(seen.dpus);
  writer_.flush();
}

// Operators may not write events, so we do it for them.
void Reconciler::record_dpu_events(const Objects<api::Dpu>& dpus) {
  std::map<std::string, Ready> readiness;
  for (const api::Dpu& dpu : dpus) {
    const Ready ready = dpu.status.ready.ok && !dpu.status.lost_state.empty()
                            ? not_ready("StateLost", "{}", dpu.status.lost_state)
                            : dpu.status.ready;
    const auto before = dpu_readiness_.find(dpu.meta.uid);
    const bool is_known = before != dpu_readiness_.end();
    const bool is_news = is_known && Writer::deserves_event(before->second, ready);
    if (is_news)
      writer_.queue({api::Dpu::kind, dpu.meta.id, "event", [this, meta = dpu.meta, ready] {
                       writer_.record(api::Dpu::kind, meta, ready);
                     }});
    readiness[dpu.meta.uid] = is_known && !is_news ? before->second : ready;
  }
  dpu_readiness_ = std::move(readiness);
}

}  // namespace nimbus::controller
