#include "base/crypto.h"
#include "base/json.h"
#include "base/log.h"
#include "controller/clusters/pods.h"
#include "controller/machines/boot.h"
#include "controller/machines/checks.h"
#include "controller/machines/node_config.h"
#include "controller/machines/steps.h"
#include "controller/runtime/jobs/agent_jobs.h"
#include "controller/runtime/jobs/evictions.h"
#include "controller/runtime/jobs/jobs.h"
#include "kube/secret.h"

namespace nimbus::controller {
namespace {

// clusters/components.yaml says what this group may do.
constexpr const char* joining_group = "system:bootstrappers:nimbus-nodes";
constexpr size_t max_list_bytes = 16 << 20;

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

// A kubelet fails a Pod that is bound to it before its devices are there. Empty if all are.
std::string lacking_for(const Json& job, const std::optional<kube::Node>& node) {
  kube::Resources offered = node ? node->allocatable : kube::Resources();
  for (const auto& [name, amount] :
       kube::Demands::read(Field(job)["spec"]["template"]["spec"]).requests)
    if (offered[name] < amount)
      return fmt::format("{} of {}; it has {}", double(amount) / 1000, name,
                         double(offered[name]) / 1000);
  return {};
}

class ClusterJob final : public ClusterActs {
 public:
  ClusterJob(const MachineContext& context, const Dependencies& dependencies)
      : context_(context), status_(context.status()), dependencies_(dependencies) {}

  Outcome end_enrolment() const override {
    const std::string& dpu = context_.step().part;
    dependencies_.bundles.withdraw(dpu);
    kube::BootstrapToken::revoke(dependencies_.management, status_.dpus.at(dpu).enrolment);
    return step_done();
  }

  Outcome offer_boot() const override {
    return status_.holder.cluster.empty() ? offer_bare_metal() : offer_node();
  }

  Outcome withdraw_token() const override {
    if (!status_.boot.token.empty()) kube::BootstrapToken::revoke(cluster(), status_.boot.token);
    return serve({.image = status_.boot.image}, std::nullopt);
  }

  // One at a time, so that each has the Node to itself.
  Outcome run_tests() const override {
    const std::string attempt =
        sha256_hex(fmt::format("{} {}", context_.machine.meta.uid, status_.progress.serial));
    for (const api::NodeTest& test : context_.zone.spec.lifecycle.tests) {
      const Name id{"default", fmt::format("{}-{}", test.name, attempt.substr(0, 10))};
      auto stored = cluster().get(kube::Job::kind, id);
      if (!stored) {
        const Json wanted = job_for(test, context_.name());
        if (const std::string lack = lacking_for(wanted, live_node()); !lack.empty())
          return step_pending("test {} waits for its Node to offer {}", test.name, lack);
        stored = cluster().create(kube::Job::kind, id, wanted);
      }
      const kube::Job job = kube::Job::read(*stored);
      if (job.failure)
        return step_failed("test {} (Job {}): {}", test.name, id.text(), job.failure->message);
      if (!job.is_complete) return step_pending("test {} is running", test.name);
    }
    return step_done();
  }

  Outcome confirm_idle() const override { return clear_pods(controller::confirm_idle); }

  Outcome drain() const override {
    return has_a_tenant() ? clear_pods(controller::drain) : step_done();
  }

  Outcome delete_pods() const override {
    if (!has_a_tenant() || context_.view() == nullptr) return step_done();
    const LiveNode live = look_again();
    std::vector<std::string> names;
    for (const kube::Pod& pod : live.pods) {
      if (pod.finished || pod.is_tied_to_node()) continue;
      cluster().force_out(pod.meta);
      names.push_back(pod.meta.id.text());
    }
    if (names.empty()) return step_done();
    const Ready event =
        not_ready("CWNodeDrainingForceDelete", "{} is off, so these are deleted: {}",
                  context_.name(), excerpt(join(names), 800));
    if (live.node) cluster().record_event(kube::Node::kind, live.node->meta, event);
    if (const api::PoolClaim* claim = context_.machine.pool_claim())
      cluster().record_event(api::NodePool::kind, {{.name = claim->pool}, claim->pool_uid}, event);
    return step_done();
  }

  // A cluster that does not answer keeps no Machine. The token there lapses by itself, and the
  // Node is deleted when the cluster is next seen.
  Outcome leave() const override {
    try {
      if (!status_.boot.token.empty()) kube::BootstrapToken::revoke(cluster(), status_.boot.token);
      if (!status_.holder.cluster.empty())
        cluster().remove(kube::Node::kind, {.id = {.name = context_.name()}});
    } catch (const Failure& problem) {
      log::warning("{} leaves without a word: {}", context_.name(), problem.what());
    }
    withdraw_attestation(context_, dependencies_.management);
    return serve({}, std::nullopt);
  }

  Outcome enrol_tpm() const override {
    return enrol_through_agent(context_, cluster(), dependencies_);
  }

  Outcome attest() const override {
    return attest_through_agent(api::AgentRequest::Task::report, context_, cluster(),
                                dependencies_);
  }

  Outcome erase_in_band() const override {
    return attest_through_agent(api::AgentRequest::Task::erase, context_, cluster(), dependencies_);
  }

  Outcome share_evidence() const override {
    share_attestation(context_, dependencies_.management);
    return step_done();
  }

 private:
  const kube::Client& cluster() const {
    if (context_.view() == nullptr || context_.cluster() == nullptr)
      fail("Cluster {} cannot be seen", status_.holder.cluster_id().text());
    return *context_.view()->client;
  }

  std::optional<kube::Node> live_node() const {
    const auto found = cluster().get(kube::Node::kind, {.name = context_.name()});
    return found ? std::optional(kube::Node::read(*found)) : std::nullopt;
  }

  bool has_a_tenant() const {
    return context_.world.is_current(status_.holder) && context_.cluster() != nullptr;
  }

  LiveNode look_again() const {
    LiveNode live{.node = live_node()};
    live.pods = cluster().list_all<kube::Pod>(
        {.fields = "spec.nodeName=" + context_.name(), .max_bytes = max_list_bytes});
    live.namespaces = cluster().list_all<kube::Namespace>({.max_bytes = max_list_bytes});
    return live;
  }

  Outcome serve(api::BootOffer offer, const std::optional<std::string>& data) const {
    for (const api::MachineDpu& dpu : context_.machine.spec.dpus) {
      const Name id{api::heartbeat_namespace, dpu.name};
      if (data)
        kube::write_secret(dependencies_.management, id, {{"user-data", *data}});
      else
        dependencies_.management.remove(kube::Secret::kind, {.id = id});
    }
    offer.data = data ? sha256_hex(*data) : "";
    return {.kind = Outcome::Kind::done, .offer = std::move(offer)};
  }

  // It may reboot whenever its tenant likes, so this is served for as long as it is attached.
  Outcome offer_bare_metal() const {
    const std::string source = boot_source(context_);
    if (source.empty()) return serve({}, std::nullopt);
    const Name attachment = primary_binding(context_.machine, context_.world)->binding.attachment;
    return serve({.image = context_.image(), .source = source},
                 context_.world.attachments.find(attachment)->spec.user_data);
  }

  Outcome offer_node() const {
    api::BootOffer offer{.image = context_.image(), .token = status_.boot.token};
    if (context_.world.images.find(offer.image) == nullptr)
      return step_pending("there is no NodeImage '{}'", offer.image);
    // A Node's Pod block cannot be changed, so one that has the wrong one must be made anew.
    const auto node = live_node();
    if (node && status_.checks[api::Check::network].reason == api::drift::wrong_addresses)
      cluster().remove(kube::Node::kind, {.id = node->meta.id});
    if (node) offer.stale_boot_id = node->boot_id;
    const kube::BootstrapToken token{offer.token, joining_group, context_.timers().boot * 2};
    return serve(offer,
                 node_user_data(context_, context_.view()->authority_pem, token.issue(cluster())));
  }

  Outcome clear_pods(decltype(controller::drain)* plan) const {
    const LiveNode live = look_again();
    return evict_pods(cluster(), plan(status_, live, context_.now), live.pods);
  }

  const MachineContext& context_;
  const api::MachineStatus& status_;
  const Dependencies& dependencies_;
};

}  // namespace

Outcome run_cluster_job(const MachineContext& context, const Dependencies& dependencies) {
  const ClusterJob job(context, dependencies);
  return std::invoke(std::get<ClusterAct>(definition_of(context.step().action).act), job);
}

}  // namespace nimbus::controller
