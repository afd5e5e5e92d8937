#include "controller/runtime/jobs/evictions.h"

#include "kube/selector.h"

namespace nimbus::controller {
namespace {

constexpr size_t max_pods_explained = 3;
constexpr size_t max_budget_bytes = 4 << 20;

struct DisruptionBudget {
  static constexpr kube::Kind kind{"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"};

  api::Meta meta;
  std::optional<kube::Selector> selector;  // Without one, it covers no Pod.

  static DisruptionBudget read(const Field& object) {
    DisruptionBudget budget{api::Meta::read(object)};
    if (const Field selector = object["spec"]["selector"])
      budget.selector = kube::Selector::read(selector);
    return budget;
  }
};

// The API server answers 429 for a budget that is used up, and 500 for a Pod that is under several,
// which it does not name.
std::vector<std::string> budgets_behind(const Failure& refusal, const kube::Pod& pod,
                                        const kube::Client& cluster) try {
  if (!refusal.is(ErrorKind::throttled, ErrorKind::server_error)) return {};
  std::vector<std::string> names;
  for (const DisruptionBudget& budget : cluster.list_all<DisruptionBudget>(
           {.namespace_name = pod.meta.id.namespace_name, .max_bytes = max_budget_bytes}))
    if (budget.selector && budget.selector->selects(pod.meta.labels))
      names.push_back(budget.meta.id.name);
  if (refusal.is(ErrorKind::server_error) && names.size() < 2) return {};
  return names;
} catch (const Failure&) {
  return {};  // The refusal itself is still reported.
}

void explain(const Failure& refusal, const kube::Pod& pod, const kube::Client& cluster,
             Outcome& outcome) {
  const std::vector<std::string> budgets = budgets_behind(refusal, pod, cluster);
  if (!budgets.empty())
    outcome.blocker = api::blocker::budget;
  else if (outcome.blocker.empty())
    outcome.blocker = api::blocker::api_server;
  const std::string cause =
      budgets.size() > 1
          ? fmt::format("Kubernetes evicts no Pod that is under several disruption budgets: {}",
                        join(budgets))
          : refusal.what();
  outcome.message += fmt::format("; {}: {}", pod.meta.id.text(), cause);
}

}  // namespace

Outcome evict_pods(const kube::Client& cluster, const Clearing& clearing,
                   const Objects<kube::Pod>& pods) {
  Outcome outcome = clearing.outcome;
  size_t refused = 0;
  for (const Name& pod : clearing.evictions) {
    try {
      cluster.evict(pod);
    } catch (const Failure& refusal) {
      if (!refusal.is_an_answer()) throw;
      if (!kube::is_a_lost_race(refusal) && ++refused <= max_pods_explained)
        explain(refusal, *pods.find(pod), cluster, outcome);
    }
  }
  if (refused > max_pods_explained)
    outcome.message += fmt::format("; {} more are refused", refused - max_pods_explained);
  return outcome;
}

}  // namespace nimbus::controller
