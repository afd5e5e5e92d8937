#include "controller/runtime/reconciler.h"

#include "controller/addresses/allocations.h"
#include "controller/addresses/records.h"
#include "controller/machines/enrolment.h"
#include "controller/model/changes.h"
#include "controller/networks/dpus.h"
#include "controller/networks/public_ips.h"
#include "controller/networks/status.h"
#include "controller/networks/traces.h"
#include "controller/runtime/enforcement.h"
#include "controller/runtime/observe.h"

namespace nimbus::controller {
namespace {

constexpr const char* finalizer = "nimbus.dev/dpus-confirm";
constexpr Duration pass_period = 1s;
constexpr Duration resync_period = 10s;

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

Duration Reconciler::rest() const {
  // Rounded up, or it would wake just too early.
  const Duration until_periodic_pass =
      std::chrono::ceil<std::chrono::milliseconds>(next_periodic_pass_ - Clock::now());
  return std::min(until_periodic_pass,
                  grants_.awaits_quiet_period() ? GrantPace::quiet_period : pass_period);
}

Scope Reconciler::scope_for(const Inputs& inputs) const {
  // A write that has failed is tried again only if it is planned again.
  if (!last_inputs_ ||
      (is_periodic_ && (Clock::now() >= next_full_pass_ || writer_.has_failures())))
    return {};
  Scope scope = scope_of_changes(last_inputs_->world, inputs.world);
  newcomers_.add_paced_tenants(scope);
  // So that what someone else edits or deletes is put back at once.
  for (const auto& [before, after] : changes_in(last_inputs_->memberships, inputs.memberships))
    scope.add((before != nullptr ? before : after)->spec.vpc.namespace_name);
  for (const auto& [before, after] : changes_in(last_inputs_->roles, inputs.roles)) {
    const api::Dpu* dpu = inputs.world.dpus.find((before != nullptr ? before : after)->dpu);
    scope.add(dpu != nullptr ? inputs.world.tenant_served_by(*dpu) : "");
  }
  return scope;
}

World Reconciler::world() const {
  World seen = caches_.world();
  seen.scope = scope_;
  return seen;
}

void Reconciler::reconcile(WallTime now) {
  Inputs inputs{caches_.world(), caches_.memberships.snapshot(), caches_.roles.snapshot()};
  is_periodic_ = Clock::now() >= next_periodic_pass_;
  scope_ = scope_for(inputs);
  last_inputs_ = run_pass(now) ? std::optional(std::move(inputs)) : std::nullopt;
  if (is_periodic_) next_periodic_pass_ = Clock::now() + pass_period;
  if (scope_.is_full()) next_full_pass_ = Clock::now() + resync_period;
}

// Each step reads what the one before has stored, never what it only meant to.
bool Reconciler::run_pass(WallTime now) {
  if (!caches_.are_current()) return false;
  const RestoreGuard::Verdict verdict = guard_.judge(now);
  // Cancel running jobs, so that their deadlines start again after the hold.
  if (verdict >= RestoreGuard::Verdict::hold) fleet_.reset();
  if (verdict == RestoreGuard::Verdict::revert) {
    scope_ = {};
    store_memberships();
  }
  if (verdict != RestoreGuard::Verdict::go_on) return false;

  if (!scope_.is_empty())
    reconcile_networks(now);
  else if (grants_.awaits_quiet_period())
    grant_first_access(Clock::now());
  store_traces(now);
  if (!fleet_) fleet_.emplace(caches_, writer_, dependencies_);
  fleet_->reconcile(plan_, now);
  if (!is_periodic_) return true;

  tidy_rule_sets();
  fleet_->store_held_machines();
  store_problems();
  if (scope_.is_full()) writer_.end_pass();
  return true;
}

void Reconciler::reconcile_networks(WallTime now) {
  store_quotas();
  // First, so that no holder can be gone before it is on record.
  store_address_records(now);
  store_finalizers();
  store_allocations(now);

  World seen = world();
  store_rule_sets(seen);
  seen.rule_sets = caches_.rule_sets.snapshot();
  plan_ = plan_dpus(seen);
  Refusals refusals = plan_enforcement(seen, plan_, now);
  // An operator needs the right to a Membership before it is told of that. A new one gets its
  // rights last, so that it finds its whole config at once.
  update_access();
  store_dpus(seen.dpus);
  const Instant configured = Clock::now();
  refusals.merge(store_memberships());
  grant_first_access(configured);
  store_statuses(refusals, seen.policies);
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
}

void Reconciler::store_quotas() {
  const World seen = world();
  for (const kube::ResourceQuota& wanted : Quotas(seen).changes()) {
    if (const kube::ResourceQuota* stored = seen.quotas.find(wanted.meta.id))
      writer_.store_change(caches_.quotas, *stored, wanted.to_json());
    else
      writer_.create(caches_.quotas, wanted.meta.id, wanted.to_json());
  }
  writer_.flush();
}

void Reconciler::store_address_records(WallTime now) {
  const World seen = world();
  for (const auto& [name, spec] : plan_address_records(seen, now))
    if (const api::AddressRecord* stored = seen.address_records.find(name);
        stored == nullptr || (stored->spec != spec && !is_unreadable(stored)))
      writer_.store_record(caches_.address_records, name, stored, spec);
  writer_.flush();
}

void Reconciler::store_dpus(const Objects<api::Dpu>& seen) {
  for (const auto& [name, spec] : plan_.specs) {
    const api::Dpu* stored = seen.find(name);
    if (stored == nullptr)
      writer_.create(caches_.dpus, {.name = name}, {{"spec", spec.to_json()}});
    else if (stored->spec != spec)
      writer_.store_spec(caches_.dpus, *stored, spec.to_json());
  }
  for (const api::Dpu& dpu : seen)
    if (!plan_.keeps(dpu.meta.id.name)) writer_.remove(api::Dpu::kind, dpu.meta);
  if (writer_.flush() > 0) grants_.note_change_of_config(Clock::now());
}

// They make `kubectl delete` return only once the traffic is cut.
void Reconciler::store_finalizers() {
  const World seen = world();
  std::set<std::string_view> bound;
  std::map<std::string, Allocations> held;  // By Zone.
  for (const api::Dpu& dpu : seen.dpus) {
    held[dpu.spec.zone].add(dpu.spec);
    for (const api::Binding& binding : dpu.spec.bindings)
      if (seen.is_in_scope(binding.attachment))
        bound.insert({binding.vpc_uid, binding.attachment_uid});
  }
  for (const api::PublicIp* ip : seen.in_scope(seen.public_ips))
    writer_.store_finalizer(
        caches_.public_ips, *ip, finalizer,
        ip->status.address && held[ip->status.zone].overlaps(whole(*ip->status.address)));
  for (const api::Vpc* vpc : seen.in_scope(seen.vpcs))
    writer_.store_finalizer(caches_.vpcs, *vpc, finalizer, bound.contains(vpc->meta.uid));
  for (const api::VpcAttachment* attachment : seen.in_scope(seen.attachments))
    writer_.store_finalizer(caches_.attachments, *attachment, finalizer,
                            bound.contains(attachment->meta.uid));
  writer_.flush();
}

// These statuses hold VNIs and addresses, which Bindings then use.
void Reconciler::store_allocations(WallTime now) {
  const World seen = world();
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
                     {{"spec", api::write_rule_set_spec(*rules)}});
  writer_.flush();
}

void Reconciler::tidy_rule_sets() {
  const World seen = caches_.world();  // Any tenant may need a RuleSet.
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
  const World seen = world();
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

void Reconciler::update_access() {
  const World seen = world();
  const auto roles = caches_.roles.snapshot();
  for (const auto& [dpu, spec] : plan_.specs) {
    const OperatorRole* role = roles.find(api::operator_user(dpu));
    if (role == nullptr) continue;
    std::vector<std::string> groups = api::Membership::groups_of(spec, true);
    const std::string user = user_of(dpu, spec, seen).value_or(role->user);
    if (role->dpu != dpu || role->groups != groups || role->user != user)
      queue_grant(dpu, user, std::move(groups), role->user == user);
  }
  for (const OperatorRole& role : roles)
    if (!plan_.keeps(role.dpu))
      writer_.queue({OperatorRole::kind, role.meta.id, "deletion",
                     [this, dpu = role.dpu] { revoke_access(client_, dpu); }});
  writer_.flush();
}

void Reconciler::grant_first_access(Instant now) {
  const World seen = world();
  const auto roles = caches_.roles.snapshot();
  std::set<std::string> waiting;
  for (const api::Dpu& dpu : seen.dpus)
    if (const std::string& name = dpu.meta.id.name;
        roles.find(api::operator_user(name)) == nullptr && plan_.keeps(name) &&
        user_of(name, dpu.spec, seen))
      waiting.insert(name);
  for (const std::string& dpu : grants_.admit(waiting, now)) {
    const api::Dpu::Spec& spec = seen.dpus.find(dpu)->spec;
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
  const World world = this->world();
  const auto seen = caches_.memberships.snapshot();
  MembershipPlan wanted = plan_memberships(world, seen);
  newcomers_.hold_back(wanted, seen, Clock::now());
  for (const auto& [name, spec] : wanted)
    if (const api::Membership* stored = seen.find(name); stored == nullptr || stored->spec != spec)
      writer_.publish(caches_.memberships, {.name = name}, stored, spec.to_json(),
                      is_ready("Published", "the DPUs that it concerns may read it"));
  for (const api::Membership& membership : seen)
    if (is_planned(membership, world) && !wanted.contains(membership.meta.id.name))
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
  World seen = world();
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
