#include "kube/condition.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::kube {
namespace {

constexpr size_t longest_message = 1000;

}  // namespace

Json Condition::to_json(const std::string& type) const {
  return {{"type", type},
          {"status", holds ? "True" : "False"},
          {"reason", reason},
          {"message", message},
          {"lastTransitionTime", timestamp(since)}};
}

Conditions read_conditions(const Field& status) {
  Conditions conditions;
  for (const Field& item : status["conditions"].items())
    conditions[item["type"].text_or_empty()] = {
        item["status"].text_or_empty() == "True", excerpt(item["reason"].text_or_empty(), 100),
        excerpt(item["message"].text_or_empty(), 2 * longest_message),
        parse_timestamp(item["lastTransitionTime"].text_or_empty()).value_or(WallTime())};
  return conditions;
}

bool set_condition(Conditions& conditions, const std::string& type, Condition wanted,
                   WallTime now) {
  const auto [place, is_new] = conditions.try_emplace(type);
  Condition& stored = place->second;
  if (!is_new && stored.says_the_same_as(wanted)) return false;
  wanted.message = trim(excerpt(wanted.message, longest_message));
  if (!is_new && stored.says_the_same_as(wanted)) return false;
  const bool keeps_time = !is_new && stored.holds == wanted.holds && stored.since != WallTime();
  wanted.since = keeps_time ? stored.since : std::chrono::floor<std::chrono::seconds>(now);
  stored = std::move(wanted);
  return true;
}

}  // namespace nimbus::kube
