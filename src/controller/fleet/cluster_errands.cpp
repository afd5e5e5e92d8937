#include "base/crypto.h"
#include "base/json.h"
#include "base/log.h"
#include "controller/access.h"
#include "controller/cluster/nodes.h"
#include "controller/fleet/errands.h"
#include "controller/machine/boot.h"
#include "controller/machine/checks.h"
#include "kube/secret.h"

namespace nimbus::controller {
namespace {

using api::Action;

constexpr const char* joining_group = "system:bootstrappers:nimbus-nodes";
constexpr kube::Kind job_kind{"batch/v1", "Job", "jobs"};

// What lets a kubelet trade its token for a certificate, and renew that.
void allow_joining(const kube::Client& cluster) {
  const std::string approved = "system:certificates.k8s.io:certificatesigningrequests:";
  bind_to_group(cluster, "nimbus:node-bootstrap", "system:node-bootstrapper", joining_group);
  bind_to_group(cluster, "nimbus:node-certificate", approved + "nodeclient", joining_group);
  bind_to_group(cluster, "nimbus:node-renewal", approved + "selfnodeclient", "system:nodes");
}

Json job_for(const api::NodeTest& test, const std::string& machine) {
  Json job{{"spec", Json::parse(test.job_spec)}};
  job["metadata"]["labels"][api::Cluster::machine_label] = machine;
  job["spec"].emplace("backoffLimit", 0);
  job["spec"].emplace("ttlSecondsAfterFinished", 24h / 1s);
  Json& pod = job["spec"]["template"]["spec"];
  pod.emplace("restartPolicy", "Never");
  pod["nodeName"] = machine;
  return job;
}

class ClusterErrand {
 public:
  ClusterErrand(const Situation& situation, const Workshop& workshop)
      : situation_(situation), status_(situation.status()), workshop_(workshop) {}

  Outcome run() const {
    switch (const api::Step& step = status_.steps.front(); step.action) {
      case Action::end_enrolment:
        workshop_.bundles.withdraw(step.part);
        kube::BootstrapToken::revoke(workshop_.management, status_.dpus.at(step.part).enrolment);
        return step_done();
      case Action::offer_boot:
        return status_.holder.cluster.empty() ? offer_bare_metal() : offer_node();
      case Action::withdraw_token:
        return withdraw_token();
      case Action::run_tests:
        return run_tests();
      case Action::confirm_idle:
        return confirm_idle();
      case Action::drain:
        return drain();
      default:
        return leave();
    }
  }

 private:
  const kube::Client& cluster() const {
    if (situation_.view() == nullptr || situation_.cluster() == nullptr)
      fail("Cluster {} cannot be seen", status_.holder.cluster_id().text());
    return *situation_.view()->client;
  }

  std::optional<kube::Node> live_node() const {
    const auto found = cluster().get(kube::Node::kind, {.name = situation_.name()});
    return found ? std::optional(kube::Node::read(*found)) : std::nullopt;
  }

  std::vector<Name> live_work(WallTime now) const {
    std::vector<Name> pods;
    const auto namespaces = cluster().list_all<kube::Namespace>();
    for (const Field& item :
         cluster()
             .list({.kind = kube::Pod::kind, .fields = "spec.nodeName=" + situation_.name()})
             .items)
      if (const auto pod = kube::Pod::read(item); counts_as_work(pod, namespaces, now))
        pods.push_back(pod.meta.id);
    return pods;
  }

  Outcome serve(api::BootOffer offer, const std::optional<std::string>& data) const {
    for (const api::MachineDpu& dpu : situation_.machine.spec.dpus) {
      const Name id{api::heartbeat_namespace, dpu.name};
      if (data)
        kube::write_secret(workshop_.management, id, {{"user-data", *data}});
      else
        workshop_.management.remove(kube::Secret::kind, {.id = id});
    }
    offer.data = data ? sha256_hex(*data) : "";
    return {.kind = Outcome::Kind::done, .offer = std::move(offer)};
  }

  // It may reboot whenever its tenant likes, so this is served for as long as it is attached.
  Outcome offer_bare_metal() const {
    const std::string source = boot_source(situation_);
    if (source.empty()) return serve({}, std::nullopt);
    const Name attachment =
        primary_binding(situation_.machine, situation_.world)->binding.attachment;
    return serve({.image = situation_.image(), .source = source},
                 situation_.world.attachments.find(attachment)->spec.user_data);
  }

  Outcome offer_node() const {
    api::BootOffer offer{.image = situation_.image(), .token = status_.boot.token};
    if (situation_.world.images.find(offer.image) == nullptr)
      return step_pending("there is no NodeImage '{}'", offer.image);
    allow_joining(cluster());
    // A Node's Pod block cannot be changed, so one that has the wrong one must be made anew.
    const auto node = live_node();
    if (node && status_.checks[api::Check::network].reason == drift::wrong_addresses)
      cluster().remove(kube::Node::kind, {.id = node->meta.id});
    if (node) offer.stale_boot_id = node->boot_id;
    const kube::BootstrapToken token{offer.token, joining_group, situation_.timers().boot * 2};
    return serve(offer, node_user_data(situation_, situation_.view()->authority_pem,
                                       token.issue(cluster())));
  }

  Outcome withdraw_token() const {
    if (!status_.boot.token.empty()) kube::BootstrapToken::revoke(cluster(), status_.boot.token);
    return serve({.image = status_.boot.image}, std::nullopt);
  }

  // One at a time, so that each has the Node to itself.
  Outcome run_tests() const {
    const std::string attempt =
        sha256_hex(fmt::format("{} {}", situation_.machine.meta.uid, status_.progress.serial));
    for (const api::NodeTest& test : situation_.zone.spec.lifecycle.tests) {
      const Name id{"default", fmt::format("{}-{}", test.name, attempt.substr(0, 10))};
      auto job = cluster().get(job_kind, id);
      if (!job) job = cluster().create(job_kind, id, job_for(test, situation_.name()));
      kube::Labels verdicts;
      for (const Field& condition : (*job)["status"]["conditions"].items())
        if (condition["status"].text() == "True")
          verdicts[condition["type"].text()] = condition["message"].text_or_empty();
      if (verdicts.contains("Failed"))
        return step_failed("test {} (Job {}): {}", test.name, id.text(), verdicts["Failed"]);
      if (!verdicts.contains("Complete")) return step_pending("test {} is running", test.name);
    }
    return step_done();
  }

  Outcome confirm_idle() const {
    if (const auto node = live_node(); node && !node->unschedulable)
      return step_pending("its Node is not cordoned yet");
    const auto pods = live_work(situation_.now);
    return pods.empty() ? step_done() : step_failed("Pod {} has landed", pods.front().text());
  }

  Outcome drain() const {
    if (!situation_.world.is_current(status_.holder) || situation_.view() == nullptr)
      return step_done();
    const auto node = live_node();
    if (!node) return step_done();
    if (!node->unschedulable) return step_pending("its Node is not cordoned yet");
    // A kubelet that is there tells when a Pod has ended. Otherwise its grace must run out.
    const auto pods = live_work(node->ready.ok ? WallTime() : situation_.now);
    std::string obstacle;
    for (const Name& pod : pods) {
      try {
        cluster().evict(pod);
      } catch (const kube::ApiError& refusal) {
        obstacle = fmt::format("; {}: {}", pod.text(), refusal.what());
      }
    }
    return pods.empty() ? step_done() : step_pending("{} Pods are left{}", pods.size(), obstacle);
  }

  // A cluster that does not answer keeps no Machine. The token there lapses by itself, and the
  // Node is deleted when the cluster is next seen.
  Outcome leave() const {
    try {
      if (!status_.boot.token.empty()) kube::BootstrapToken::revoke(cluster(), status_.boot.token);
      if (!status_.holder.cluster.empty())
        cluster().remove(kube::Node::kind, {.id = {.name = situation_.name()}});
    } catch (const Failure& problem) {
      log::warning("{} leaves without a word: {}", situation_.name(), problem.what());
    }
    return serve({}, std::nullopt);
  }

  const Situation& situation_;
  const api::MachineStatus& status_;
  const Workshop& workshop_;
};

}  // namespace

Outcome run_cluster_errand(const Situation& situation, const Workshop& workshop) {
  return ClusterErrand(situation, workshop).run();
}

}  // namespace nimbus::controller
