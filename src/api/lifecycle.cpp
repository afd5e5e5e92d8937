#include "api/lifecycle.h"

#include "api/fields.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

constexpr const char* phase_condition = "PhaseState";

Step read_step(const Field& field) {
  Step step{.action = field["action"].one_of<Action>(action_names)};
  step.part = field["dpu"].text_or_empty();
  step.component = field["component"].text_or_empty();
  return step;
}

Json step_json(const Step& step) {
  return sparse({{"action", name(step.action)}, {"dpu", step.part}, {"component", step.component}});
}

Holder read_holder(const Field& field) {
  auto texts = field.texts();
  return {texts["tenant"], texts["tenantUid"], texts["cluster"]};
}

Json holder_json(const Holder& holder) {
  return sparse(
      {{"tenant", holder.tenant}, {"tenantUid", holder.tenant_uid}, {"cluster", holder.cluster}});
}

Checks read_checks(const Field& conditions) {
  Checks checks;
  for (const Field& condition : conditions.items()) {
    const auto* known = std::ranges::find(Check::names, condition["type"].text());
    if (known == Check::names.end()) continue;
    Check& check = checks.at(static_cast<size_t>(known - Check::names.begin()));
    if (const std::string status = condition["status"].text(); status != "Unknown")
      check.ok = status == "True";
    check.reason = condition["reason"].text_or_empty();
    check.message = condition["message"].text_or_empty();
    check.since = read_time(condition["lastTransitionTime"]);
  }
  return checks;
}

Json condition_json(std::string_view type, const Check& check) {
  const char* known = check.passes() ? "True" : "False";
  return sparse({{"type", type},
                 {"status", check.ok ? known : "Unknown"},
                 {"reason", check.reason},
                 {"message", check.message},
                 {"lastTransitionTime", time_json(check.since)}});
}

void read_records(const Field& field, MachineStatus& status) {
  auto boot = field["boot"].texts();
  status.boot = {boot["image"], boot["data"],        boot["source"],
                 boot["token"], boot["staleBootId"], boot["fallback"]};
  for (const auto& [dpu, record] : field["dpus"].members()) {
    auto texts = record.texts();
    status.dpus[dpu] = {texts["enrolment"], texts["run"], read_time(record["steadySince"]),
                        texts["staleRun"], texts["user"]};
  }
  status.certified_parts = field["certifiedParts"].texts();
  status.drives = field["drives"].texts();
  status.profile = Profile::read(field["profile"]);
  if (const Field update = field["update"]) {
    status.update = {.rollout = update["rollout"].text()};
    status.update->revision = update["revision"].text();
    status.update->profile = Profile::read(update["profile"]);
  }
  for (const auto& [rollout, failure] : field["failedUpdates"].members()) {
    auto texts = failure.texts();
    status.failed_updates[rollout] = {texts["revision"], texts["cause"]};
  }
}

void write_records(const MachineStatus& status, Json& json) {
  json["boot"] = sparse({{"image", status.boot.image},
                         {"data", status.boot.data},
                         {"source", status.boot.source},
                         {"token", status.boot.token},
                         {"staleBootId", status.boot.stale_boot_id},
                         {"fallback", status.boot.fallback}});
  for (const auto& [dpu, record] : status.dpus) {
    json["dpus"][dpu] = {{"enrolment", record.enrolment},
                         {"run", record.run},
                         {"steadySince", time_json(record.steady_since)},
                         {"staleRun", record.stale_run}};
    if (!record.user.empty()) json["dpus"][dpu]["user"] = record.user;
  }
  if (status.update)
    json["update"] = {{"rollout", status.update->rollout},
                      {"revision", status.update->revision},
                      {"profile", status.update->profile.to_json()}};
  for (const auto& [rollout, failure] : status.failed_updates)
    json["failedUpdates"][rollout] = {{"revision", failure.revision}, {"cause", failure.cause}};
}

}  // namespace

std::string Step::text() const {
  std::vector<std::string_view> words{name(action), part, component};
  std::erase(words, "");
  return join(words, " ");
}

MachineStatus MachineStatus::read(const Field& field) {
  MachineStatus status{.ready = Ready::read(field)};
  status.state = read_state(field["state"]);
  status.since = read_time(field["since"]);
  status.cause = field["cause"].text_or_empty();
  status.failed_in = read_state(field["failedIn"]);
  status.steps = field["steps"].each(read_step);
  const Field progress = field["progress"];
  status.progress.serial = progress["serial"].value_or<int64_t>(0);
  status.progress.since = read_time(progress["since"]);
  status.progress.memo = progress["memo"].text_or_empty();
  status.progress.message = progress["message"].text_or_empty();
  status.progress.blocker = progress["blockedBy"].text_or_empty();
  status.request = field["request"].text_or_empty();
  status.claim = read_holder(field["claim"]);
  status.holder = read_holder(field["holder"]);
  status.checks = read_checks(field["conditions"]);
  status.duty = Duty::read(field["duty"]);
  status.loss = Loss::read(field["loss"]);
  if (status.loss != Loss() && status.loss.since == WallTime()) status.loss.since = status.since;
  status.former_pool = FormerPool::read(field["formerPool"]);
  status.returning = Return::read(field["returning"]);
  status.vacated = read_time(field["vacated"]);
  read_records(field, status);
  return status;
}

Json MachineStatus::to_json() const {
  Json json = sparse({{"state", name(state)},
                      {"since", time_json(since)},
                      {"cause", cause},
                      {"failedIn", name(failed_in)},
                      {"steps", json_list(steps, step_json)},
                      {"progress", sparse({{"serial", progress.serial},
                                           {"since", time_json(progress.since)},
                                           {"memo", progress.memo},
                                           {"message", progress.message},
                                           {"blockedBy", progress.blocker}})},
                      {"request", request},
                      {"claim", holder_json(claim)},
                      {"holder", holder_json(holder)},
                      {"certifiedParts", certified_parts},
                      {"drives", drives},
                      {"profile", profile.to_json()},
                      {"duty", duty.to_json()},
                      {"loss", loss.to_json()},
                      {"formerPool", former_pool.to_json()},
                      {"returning", returning.to_json()},
                      {"vacated", time_json(vacated)}});
  write_records(*this, json);
  json["conditions"].push_back(
      condition_json(phase_condition, {true, std::string(name(state)), cause, since}));
  for (size_t i = 0; i < checks.size(); ++i)
    if (!checks[i].reason.empty())
      json["conditions"].push_back(condition_json(Check::names[i], checks[i]));
  return json;
}

}  // namespace nimbus::api
