#include "controller/machines/verification.h"

#include "base/crypto.h"
#include "base/json.h"
#include "controller/clusters/pods.h"

namespace nimbus::controller {
namespace {

// The rest get their turn once these have been scheduled.
constexpr size_t max_waiting_pods = 1000;

// A Machine's present round, as its cluster shows it.
struct Round {
  std::vector<Name> passed;
  const api::NodeTest* test = nullptr;  // The first that has not passed; null if all have.
  Name id;
  const kube::Job* job = nullptr;  // That test's, once it has been made.

  bool has_ended() const { return test == nullptr || (job != nullptr && job->failure); }
};

// A restart begins a new one, as does the end of the last.
Round round_of(const api::Machine& machine, const api::Zone& zone, const Objects<kube::Job>& jobs) {
  const std::string digest = sha256_hex(machine.meta.uid + micro_timestamp(machine.status.since) +
                                        micro_timestamp(machine.status.verified));
  Round round;
  for (const api::NodeTest& test : zone.spec.lifecycle.verifications) {
    const Name id{verification::name, fmt::format("{}-{}", test.name, digest.substr(0, 10))};
    const kube::Job* job = jobs.find(id);
    if (job == nullptr || !job->is_complete) return {round.passed, &test, id, job};
    round.passed.push_back(id);
  }
  return round;
}

bool is_verified(const api::Cluster* cluster, const api::Zone& zone) {
  return !zone.spec.lifecycle.verifications.empty() &&
         (cluster == nullptr || cluster->spec.verify_idle_nodes);
}

std::optional<Round> ended_round(const MachineContext& context) {
  const ClusterView* view = context.view();
  if (view == nullptr || !view->jobs || !is_verified(context.cluster(), context.zone))
    return std::nullopt;
  Round round = round_of(context.machine, context.zone, *view->jobs);
  return round.has_ended() ? std::optional(std::move(round)) : std::nullopt;
}

// A Pod that its kubelet refused, or that someone deleted, says nothing of the Node.
bool is_a_verdict(const kube::Condition& failure) {
  return failure.reason == "PodFailurePolicy" || failure.reason == "DeadlineExceeded";
}

std::string cause_of(const Round& round, const ClusterView& view) {
  std::vector<const kube::Pod*> pods;
  view.pods.find_in(verification::name, pods);
  for (const kube::Pod* pod : pods)
    if (value_in(pod->meta.labels, "batch.kubernetes.io/job-name") == round.id.name &&
        !pod->last_words.empty())
      return pod->last_words;
  return round.job->failure->message;
}

// One that has just started is first left to its tenant's Pods, unless it has a failure to clear.
bool is_due(const api::MachineStatus& status, const api::Timers& timers, WallTime now) {
  if (status.verified >= status.since) return now >= status.verified + timers.verify;
  return status.checks[Check::verification].fails() || now >= status.since + timers.grace;
}

// A test may need its partition.
bool can_be_tested(const api::MachineStatus& status) {
  return api::is_at_rest(status.state) && status.steps.empty() &&
         status.checks[Check::cluster].passes() &&
         status.checks[Check::fabric_membership].reason != api::membership::applying;
}

// It goes through the scheduler, which then never puts a Pod where this has taken the room. It
// tolerates a cordon, so that a Node can clear its failure.
Json verification_job(const api::NodeTest& test, const std::string& node) {
  Json job{{"metadata", {{"labels", {{api::Cluster::machine_label, node}}}}},
           {"spec", Json::parse(test.job_spec)}};
  job["spec"].emplace("ttlSecondsAfterFinished", 24h / 1s);
  job["spec"].update(Json::parse(R"({"backoffLimit": 0, "podFailurePolicy": {"rules": [
      {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
      {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}}]}})"));
  Json& pod = job["spec"]["template"];
  pod["metadata"]["labels"][verification::managed_label] = verification::managed_value;
  pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true";
  // With no grace at all, its devices would count as free while it still had them.
  pod["spec"].update({{"priorityClassName", verification::name},
                      {"restartPolicy", "Never"},
                      {"terminationGracePeriodSeconds", 1},
                      {"tolerations", Json::array({{{"operator", "Exists"}}})}});
  const Json on_node{{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({node})}};
  pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] = {
      {"nodeSelectorTerms", Json::array({{{"matchFields", Json::array({on_node})}}})}};
  for (Json& container : pod["spec"]["containers"])
    container.emplace("terminationMessagePolicy", "FallbackToLogsOnError");
  return job;
}

// Any Pod of the tenant's goes before a test: also one that may not preempt, or is interruptible.
class Demand {
 public:
  explicit Demand(const ClusterView& view) {
    for (const kube::Pod& pod : view.pods) {
      if (pod.finished || pod.is_tied_to_node() || is_a_verification(pod)) continue;
      if (pod.unmet && waiting_.size() < max_waiting_pods) waiting_.push_back(&*pod.unmet);
      if (!pod.is_add_on) occupied_.insert(pod.node);
    }
  }

  bool is_for(const kube::Node& node) const {
    return occupied_.contains(node.meta.id.name) ||
           std::ranges::any_of(waiting_, [&](const kube::Demands* pod) {
             kube::Resources room = node.allocatable;
             return pod->allow(node.meta.labels, node.taints) && pod->take_from(room);
           });
  }

 private:
  std::set<std::string> occupied_;
  std::vector<const kube::Demands*> waiting_;
};

}  // namespace

// A failure outlasts a release, so that the Machine is tested as a spare before anyone else has it.
std::optional<Check> check_verification(const MachineContext& context) {
  if (!is_verified(context.cluster(), context.zone))
    return Check{true, "NotRun", "its Zone has no verifications, or its Cluster has opted out"};
  const Check& last = context.status().checks[Check::verification];
  const auto round = ended_round(context);
  if (round && round->test == nullptr) return Check{true, "Passed", "it passed when last idle"};
  if (round && is_a_verdict(*round->job->failure))
    return Check{false, "TestFailed",
                 fmt::format("test {} (Job {}): {}", round->test->name, round->id.text(),
                             cause_of(*round, *context.view()))};
  if (last.reason == "Passed" || last.fails()) return std::nullopt;
  return Check{true, "NotYetRun", "it is tested once it has been idle for a while"};
}

void track_verification(MachineContext& context) {
  if (ended_round(context)) context.status().verified = context.now;
}

std::vector<JobChange> plan_verifications(const api::Cluster& cluster, const ClusterView& view,
                                          const World& world, WallTime now) {
  const api::Zone* zone = world.zone_of(cluster);
  if (!view.jobs || zone == nullptr || is_unreadable(zone)) return {};
  std::vector<JobChange> changes;
  std::set<Name> kept;
  std::optional<Demand> demand;
  for (const kube::Node& node : view.nodes) {
    const api::Machine* machine = world.machines.find(node.meta.id.name);
    if (machine == nullptr || machine->status.holder.cluster_id() != cluster.meta.id ||
        !is_verified(&cluster, *zone) || !can_be_tested(machine->status) ||
        !is_due(machine->status, zone->spec.lifecycle.timers, now))
      continue;
    const Round round = round_of(*machine, *zone, *view.jobs);
    kept.insert(round.passed.begin(), round.passed.end());
    if (!demand) demand.emplace(view);
    if (round.has_ended() || demand->is_for(node)) continue;
    kept.insert(round.id);
    if (round.job == nullptr)
      changes.push_back({{round.id}, serialise(verification_job(*round.test, node.meta.id.name))});
  }
  // One that has failed stays for a day, for its logs.
  for (const kube::Job& job : *view.jobs)
    if (!kept.contains(job.meta.id) && !job.failure && !job.meta.deleting)
      changes.push_back({job.meta});
  return changes;
}

}  // namespace nimbus::controller
