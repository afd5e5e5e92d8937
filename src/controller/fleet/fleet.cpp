#include "controller/fleet/fleet.h"

#include "controller/cluster/clusters.h"
#include "controller/machine/enrolment.h"
#include "controller/machine/lifecycle.h"
#include "controller/machine/rollouts.h"
#include "controller/machine/status.h"

namespace nimbus::controller {
namespace {

constexpr const char* release_finalizer = "nimbus.dev/release";

std::unique_ptr<ClusterLink> connect(const Name& secret, const std::string& kubeconfig,
                                     const Doorbell& bell) {
  if (kubeconfig.empty())
    fail("spec.kubeconfigSecret: there is no Secret {} with the key kubeconfig", secret.text());
  const kube::Credentials credentials = kube::parse_kubeconfig(secret.text(), kubeconfig);
  if (credentials.authority_pem.empty())
    fail("spec.kubeconfigSecret: {} has no certificate-authority-data, which Nodes need",
         secret.text());
  return std::make_unique<ClusterLink>(credentials, bell);
}

}  // namespace

Fleet::Fleet(Caches& caches, Writer& writer, const Workshop& workshop)
    : caches_(caches),
      writer_(writer),
      observed_{.since = WallClock::now()},
      crew_(workshop, *caches.bell, [&writer] { return writer.may_write(); }) {}

void Fleet::reconcile(const DpuPlan& plan, WallTime now) {
  crew_.collect(observed_);
  const World before = caches_.world();
  observe_clusters(before, now);
  store_clusters(before);
  store_approvals(before);
  const auto offers = store_rollouts(plan, before, now);
  for (const api::Machine& machine : before.machines) {
    const auto offer = offers.find(machine.meta.id.name);
    const auto offered = offer == offers.end() ? std::nullopt : std::optional(offer->second);
    store_machine(machine, machine_status(machine, plan, before, observed_, offered, now));
  }

  // Only what has been stored is acted on.
  const auto stored = std::make_shared<const World>(caches_.world());
  store_holdings(*stored);
  for (const api::Cluster& cluster : stored->clusters)
    if (const ClusterView* view = observed_.cluster(cluster.meta.id))
      links_.at(cluster.meta.id).live->apply(plan_nodes(cluster, *view, *stored));
  crew_.dispatch(stored, caches_.secrets.snapshot(), observed_);
}

void Fleet::observe_clusters(const World& world, WallTime now) {
  const auto secrets = caches_.secrets.snapshot();
  std::erase_if(links_,
                [&](const auto& item) { return world.clusters.find(item.first) == nullptr; });
  observed_.clusters.clear();
  for (const api::Cluster& cluster : world.clusters) {
    const Name id{api::system_namespace, cluster.spec.kubeconfig_secret};
    const std::string kubeconfig = secrets.find(id) ? secrets.find(id)->value("kubeconfig") : "";
    Link& link = links_[cluster.meta.id];
    try {
      if (std::exchange(link.kubeconfig, kubeconfig) != kubeconfig || !link.live) {
        link.live.reset();
        link.live = connect(id, kubeconfig, *caches_.bell);
      }
      if (auto view = link.live->view(now)) observed_.clusters[cluster.meta.id] = std::move(*view);
    } catch (const Failure& problem) {
      observed_.clusters[cluster.meta.id] = {problem.what()};
    }
  }
}

void Fleet::store_clusters(const World& world) {
  for (const api::Cluster& cluster : world.clusters)
    writer_.store_status(caches_.clusters, cluster, cluster_status(cluster, world, observed_));
  for (const api::NodeImage& image : world.images)
    writer_.store_status(caches_.images, image,
                         {is_ready("Published", "a DPU checks its digests before it serves it")});
}

std::map<std::string, api::Update> Fleet::store_rollouts(const DpuPlan& plan, const World& world,
                                                         WallTime now) {
  RolloutPlan rollouts = plan_rollouts(world, observed_, now);
  for (const api::FirmwareBaseline& baseline : world.baselines)
    writer_.store_status(caches_.baselines, baseline, rollouts.baselines.at(baseline.meta.id.name));
  for (const api::Zone& zone : world.zones)
    writer_.store_status(caches_.zones, zone,
                         zone_status(zone, rollouts.zones.at(zone.meta.id.name), plan, world));
  return std::move(rollouts.offers);
}

void Fleet::store_machine(const api::Machine& machine, const api::Machine::Status& status) {
  if (!writer_.store_status(caches_.machines, machine, status) || !machine.is_managed()) return;
  const api::MachineStatus& before = machine.status;
  if (status.state != before.state) {
    log::info("{} enters {}: {}", machine.meta.id.name, name(status.state), status.cause);
    const bool is_well = !api::is_parked(status.state) && status.state != api::State::reboot_failed;
    writer_.record(api::Machine::kind, machine.meta,
                   {is_well, std::string(name(status.state)), status.cause});
  }
  for (size_t i = 0; i < status.checks.size(); ++i)
    if (api::is_at_rest(before.state) && status.checks[i].fails() && !before.checks[i].fails())
      writer_.record(
          api::Machine::kind, machine.meta,
          {false, fmt::format("{}Failed", api::Check::names[i]), status.checks[i].message});
}

void Fleet::store_holdings(const World& world) {
  const kube::Client& client = writer_.client();
  for (const api::Machine& machine : world.machines) {
    if (is_forfeit(machine, world))
      writer_.write(api::Machine::kind, machine.meta.id, [&] {
        client.merge(api::Machine::kind, machine.meta.id,
                     {{"metadata", {{"resourceVersion", std::to_string(machine.meta.version)}}},
                      {"spec", {{"tenant", nullptr}, {"cluster", nullptr}}}});
      });
    else if (machine.is_managed())
      writer_.store_finalizer(caches_.machines, machine, release_finalizer, needs_release(machine));
  }
  for (const api::Cluster& cluster : world.clusters)
    writer_.store_finalizer(caches_.clusters, cluster, release_finalizer,
                            machines_in(cluster, world) > 0);

  const AttachmentPlan plan = plan_node_attachments(world);
  for (const api::Meta& unwanted : plan.unwanted)
    writer_.write(api::VpcAttachment::kind, unwanted.id,
                  [&] { client.remove(api::VpcAttachment::kind, unwanted); });
  for (const auto& item : plan.missing)
    writer_.write(api::VpcAttachment::kind, item.first, [&] {
      const api::VpcAttachment::Spec& spec = item.second;
      caches_.attachments.note_write(
          client.create(api::VpcAttachment::kind, item.first,
                        {{"metadata", {{"labels", {{api::Cluster::machine_label, spec.machine}}}}},
                         {"spec", {{"vpc", spec.vpc}, {"machine", spec.machine}}}}));
    });
}

void Fleet::store_approvals(const World& world) {
  const kube::Kind& kind = kube::CertificateRequest::kind;
  for (const auto& item : plan_approvals(caches_.certificate_requests.snapshot(), world))
    writer_.write(kind, item.first, [&] {
      const Json verdict{{"type", item.second.empty() ? "Approved" : "Denied"},
                         {"status", "True"},
                         {"reason", "Nimbus"},
                         {"message", item.second}};
      caches_.certificate_requests.note_write(
          writer_.client().set_condition(kind, item.first, verdict, "approval"));
    });
}

}  // namespace nimbus::controller
