#include "api/codecs.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

constexpr const char* phase_condition = "PhaseState";

void put_text(Json& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

Json condition_json(std::string_view type, const Check& check) {
  const char* known = check.passes() ? "True" : "False";
  Json condition{{"type", type}, {"status", check.ok ? known : "Unknown"}};
  put_text(condition, "reason", check.reason);
  put_text(condition, "message", check.message);
  put(condition, "lastTransitionTime", write_time(check.since));
  return condition;
}

}  // namespace

std::string Step::text() const {
  std::vector<std::string_view> words{name(action), part, component};
  std::erase(words, "");
  return join(words, " ");
}

Name Holder::cluster_id() const { return {tenant, cluster}; }

bool Holder::is_a_tenant() const { return !tenant.empty() && tenant != system_namespace; }

bool Disruption::is_prefilling() const { return prefill > Prefill::queued; }

bool Disruption::is_replaced() const { return prefill > Prefill::awaiting_replacement; }

State Disruption::at_once() const {
  if (urgent == State::triage || prefill == Prefill::timed_out) return State::triage;
  if (removal == Removal::now) return pending == State::triage ? pending : State::release;
  // One reboot serves for all that have been asked for.
  return is_rebooting(urgent) && is_reconfiguring(pending) ? more_disruptive(urgent, pending)
                                                           : urgent;
}

State Disruption::once_idle() const {
  if (removal != Removal::none) return pending == State::triage ? pending : State::release;
  if (pending == State::power_cycle) return State::unknown;  // That is a remedy's to begin.
  return prefill == Prefill::none || is_replaced() ? pending : State::unknown;
}

const Profile& MachineStatus::target() const { return update ? update->profile : profile; }

bool MachineStatus::is_suspect() const { return !returning.suspicion.empty(); }

bool MachineStatus::is_at(Action action) const {
  return !steps.empty() && steps.front().action == action;
}

bool MachineStatus::predates_lockdown() const { return holder.is_a_tenant() && host.tpm.empty(); }

bool HostRecord::is_clean() const {
  return attested != WallTime() && erased != WallTime() && mismatch.empty();
}

void HostRecord::mark_as_used() {
  attested = erased = {};
  erasures.clear();
}

void read_state(const Field& field, State& state) { state = field.one_of<State>(state_names); }

Json write_state(State state) { return name(state); }

void read_action(const Field& field, Action& action) {
  action = field.one_of<Action>(action_names);
}

Json write_action(Action action) { return name(action); }

void read_machine_conditions(const Field& field, MachineStatus& status) {
  status.ready = Ready::read(field);
  for (const Field& condition : field["conditions"].items()) {
    const auto* known = std::ranges::find(Check::names, condition["type"].text());
    if (known == Check::names.end()) continue;
    Check& check = status.checks.at(static_cast<size_t>(known - Check::names.begin()));
    if (const std::string holds = condition["status"].text(); holds != "Unknown")
      check.ok = holds == "True";
    check.reason = condition["reason"].text_or_empty();
    check.message = condition["message"].text_or_empty();
    read_time(condition["lastTransitionTime"], check.since);
  }
}

Json write_machine_conditions(const MachineStatus& status) {
  Json conditions = status.ready.conditions();
  conditions.push_back(condition_json(
      phase_condition, {true, std::string(name(status.state)), status.cause, status.since}));
  for (size_t i = 0; i < status.checks.size(); ++i)
    if (!status.checks[i].reason.empty())
      conditions.push_back(condition_json(Check::names[i], status.checks[i]));
  return conditions;
}

void read_check_summaries(const Field& field, Checks& checks) {
  for (size_t i = 0; i < checks.size(); ++i) {
    const Field check = field[Check::names[i]];
    checks[i] = {check["passes"].maybe<bool>(), check["reason"].text_or_empty(),
                 check["message"].text_or_empty()};
  }
}

Json write_check_summaries(const Checks& checks) {
  Json all;
  for (size_t i = 0; i < checks.size(); ++i) {
    if (checks[i].reason.empty()) continue;
    Json& check = all[std::string(Check::names[i])];
    put(check, "passes", checks[i].ok);
    put_text(check, "reason", checks[i].reason);
    put_text(check, "message", checks[i].message);
  }
  return all;
}

// Release d1cc057 stored neither a loss's time nor its count of failures.
void complete_loss(const Field& /*field*/, MachineStatus& status) {
  Loss& loss = status.loss;
  if (loss != Loss() && loss.since == WallTime()) loss.since = status.since;
  if (!loss.profile.empty()) loss.boot_failures = std::max(loss.boot_failures, 1);
}

}  // namespace nimbus::api
