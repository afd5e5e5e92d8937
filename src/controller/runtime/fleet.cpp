#include "controller/runtime/fleet.h"

#include "controller/clusters/attachments.h"
#include "controller/clusters/clusters.h"
#include "controller/machines/boot_failures.h"
#include "controller/machines/enrolment.h"
#include "controller/machines/held_machines.h"
#include "controller/machines/lifecycle.h"
#include "controller/machines/nodes.h"
#include "controller/machines/rollouts.h"
#include "controller/machines/status.h"
#include "controller/model/frozen.h"
#include "controller/networks/service_status.h"
#include "controller/pools/usage.h"

namespace nimbus::controller {
namespace {

constexpr const char* release_finalizer = "nimbus.dev/release";
constexpr Duration max_wait_for_pools = 5s;

std::unique_ptr<ClusterLink> connect(const Name& secret, const std::string& kubeconfig,
                                     const Notifier& notifier, bool is_a_tenants,
                                     const Dependencies& dependencies) {
  if (kubeconfig.empty())
    fail("spec.kubeconfigSecret: there is no Secret {} with the key kubeconfig", secret.text());
  const kube::Credentials credentials = kube::parse_kubeconfig(secret.text(), kubeconfig);
  if (credentials.authority_pem.empty())
    fail("spec.kubeconfigSecret: {} has no certificate-authority-data, which Nodes need",
         secret.text());
  return std::make_unique<ClusterLink>(credentials, notifier, is_a_tenants, dependencies.is_leader);
}

template <class T>
std::optional<T> entry_in(const std::map<std::string, T>& map, const std::string& key) {
  return map.contains(key) ? std::optional(map.at(key)) : std::nullopt;
}

// A merge patch, which is also a new object's metadata.
Json labels_patch(const api::VpcAttachment& wanted, const kube::Labels& before) {
  Json patch{{"labels", wanted.meta.labels}};
  for (const auto& [key, value] : before) patch["labels"].emplace(key, nullptr);
  patch["annotations"][api::VpcAttachment::pool_labels_annotation] =
      wanted.pool_labels.empty() ? Json() : Json(serialise(wanted.pool_labels));
  return patch;
}

void record_transitions(Writer& writer, const api::Machine& machine,
                        const api::Machine::Status& status) {
  if (!machine.is_managed()) return;
  const api::MachineStatus& before = machine.status;
  if (status.state != before.state) {
    log::info("{} enters {}: {}", machine.meta.id.name, name(status.state), status.cause);
    const bool is_well = !api::is_parked(status.state) && status.state != api::State::reboot_failed;
    const api::PoolClaim* claim = machine.pool_claim();
    writer.record(api::Machine::kind, machine.meta,
                  {is_well, std::string(name(status.state)),
                   status.cause + (claim != nullptr ? " (pool " + claim->pool_path() + ")" : "")});
  }
  if (const api::FormerPool& former = status.former_pool;
      !former.replaced_by.empty() && before.former_pool.replaced_by.empty())
    writer.record(
        api::Machine::kind, machine.meta,
        is_ready("Replaced", fmt::format("by {} (pool {})", former.replaced_by, former.path)));
  for (size_t i = 0; i < status.checks.size(); ++i)
    if (api::is_at_rest(before.state) && status.checks[i].fails() && !before.checks[i].fails())
      writer.record(
          api::Machine::kind, machine.meta,
          {false, fmt::format("{}Failed", api::Check::names[i]), status.checks[i].message});
}

}  // namespace

Fleet::Fleet(Caches& caches, Writer& writer, const Dependencies& dependencies)
    : caches_(caches),
      writer_(writer),
      dependencies_(dependencies),
      observed_{.since = WallClock::now()},
      held_machines_(writer.client(), nullptr, {.name = api::HeldMachines::name}),
      worker_pool_(dependencies, *caches.notifier) {}

void Fleet::reconcile(const DpuPlan& plan, WallTime now) {
  worker_pool_.collect(observed_);
  const World before = caches_.world();
  observe_clusters(before, now);
  meter_usage(before, now);
  PoolPlan pools = plan_pools(before, observed_, now);
  auto balancings = plan_balancings(before, now);
  store_clusters(before, pools, balancings);
  store_approvals(before);
  const auto updates = store_rollouts(plan, before, now);
  writer_.flush();
  for (const api::Machine& machine : before.machines) {
    const std::string& name = machine.meta.id.name;
    if (const auto claim = entry_in(pools.claims, name))
      writer_.store_change(caches_.machines, machine,
                           api::Machine::assignment_patch(claim->cluster, claim));
    else
      writer_.store_status(
          caches_.machines, machine,
          machine_status(machine, plan, before, observed_,
                         {entry_in(updates, name), entry_in(pools.disruptions, name),
                          !pools.awaiting_tests.contains(name)},
                         now),
          record_transitions);
  }
  writer_.flush();

  // Only what has been stored is acted on.
  const auto stored = std::make_shared<const World>(caches_.world());
  store_holdings(*stored);
  store_node_attachments(*stored);
  writer_.flush();
  for (const api::Cluster& cluster : stored->clusters) {
    const Name& id = cluster.meta.id;
    ClusterChanges changes;
    if (const ClusterView* view = observed_.cluster(id))
      changes = {plan_nodes(cluster, *view, *stored, now), std::move(pools.changes[id]),
                 plan_services(cluster, *view, balancings[id], now)};
    if (links_[id].live) links_[id].live->apply(std::move(changes));
  }
  worker_pool_.dispatch(stored, caches_.secrets.snapshot(), observed_);
}

std::vector<api::Problem> Fleet::problems() const {
  std::vector<api::Problem> problems;
  for (const auto& [id, link] : links_)
    if (const std::string problem = link.live ? link.live->write_problem() : ""; !problem.empty())
      problems.push_back({std::string(api::Cluster::kind.name), id.text(),
                          api::Problem::write_failed,
                          "its API server refuses a write: " + problem});
  return problems;
}

void Fleet::meter_usage(const World& world, WallTime now) {
  const double elapsed = std::max(seconds(now - std::exchange(metered_, now)), 0.0);
  for (const auto& [kind, machines] : machines_in_use(world))
    writer_.counters().add(
        "nimbus_controller_machine_seconds_total",
        "The time that Machines have served tenants, without the overlap of prefill.",
        {{"tenant", kind.tenant},
         {"zone", kind.zone},
         {"instance_type", kind.instance_type},
         {"class", kind.billing_class}},
        machines * elapsed);
}

std::map<Name, Balancing> Fleet::plan_balancings(const World& world, WallTime now) const {
  LoadBalancerPlanner balancer_planner(world, now);
  std::map<Name, Balancing> balancings;
  for (const api::Cluster* cluster : oldest_first(world.clusters))
    if (const ClusterView* view = observed_.cluster(cluster->meta.id))
      balancings[cluster->meta.id] = balancer_planner.plan(*cluster, *view);
  return balancings;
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
      if (is_unreadable(&cluster)) fail("its Cluster object cannot be read");
      if (std::exchange(link.kubeconfig, kubeconfig) != kubeconfig || !link.live) {
        link.live.reset();
        link.live = connect(id, kubeconfig, *caches_.notifier,
                            cluster.meta.id.namespace_name != api::system_namespace, dependencies_);
      }
      if (auto view = link.live->view(now)) observed_.clusters[cluster.meta.id] = std::move(*view);
    } catch (const Failure& problem) {
      observed_.clusters[cluster.meta.id] = {problem.what()};
    }
  }
}

void Fleet::store_clusters(const World& world, const PoolPlan& pools,
                           const std::map<Name, Balancing>& balancings) {
  for (const api::Cluster& cluster : world.clusters) {
    const Name& id = cluster.meta.id;
    api::Cluster::Status status = cluster_status(cluster, world, observed_);
    if (pools.summaries.contains(id)) status.pools = pools.summaries.at(id);
    if (balancings.contains(id)) {
      status.load_balancers = balancings.at(id).records;
      status.backend_ports = balancings.at(id).backend_ports;
    }
    writer_.store_status(caches_.clusters, cluster, status);
  }
  for (const api::NodeImage& image : world.images)
    writer_.store_status(caches_.images, image, image_status(image, world));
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

void Fleet::store_holdings(const World& world) {
  for (const api::Machine& machine : world.machines) {
    if (is_frozen(machine, world)) continue;
    if (const auto tidied = tidied_spec(machine, world))
      writer_.store_change(
          caches_.machines, machine,
          api::Machine::assignment_patch({tidied->tenant, tidied->cluster}, tidied->pool));
    else if (machine.is_managed())
      writer_.store_finalizer(caches_.machines, machine, release_finalizer, needs_release(machine));
  }
  for (const api::Cluster& cluster : world.clusters)
    writer_.store_finalizer(caches_.clusters, cluster, release_finalizer,
                            has_pools_to_tell(cluster) || machines_in(cluster, world) > 0);
}

// Once a Cluster has gone, nothing writes its pools' status, so they are first told that it is
// going.
bool Fleet::has_pools_to_tell(const api::Cluster& cluster) {
  std::optional<Instant>& since = links_[cluster.meta.id].deleting_since;
  if (!cluster.meta.deleting) {
    since.reset();
    return false;
  }
  if (!since) since = Clock::now();
  if (Clock::now() > *since + max_wait_for_pools) return false;
  const ClusterView* view = observed_.cluster(cluster.meta.id);
  if (view == nullptr) return false;
  for (const api::NodePool& pool : view->pools)
    if (const auto found = pool.status.conditions.find("Capacity");
        found == pool.status.conditions.end() || found->second.holds)
      return true;
  return false;
}

void Fleet::store_held_machines() {
  if (!held_machines_.synced()) return;
  for (const auto& [tenant, held] :
       plan_held_machines(caches_.world(), held_machines_.snapshot())) {
    const Name id{tenant, api::HeldMachines::name};
    writer_.queue({api::HeldMachines::kind, id, "data", [this, id, body = held.to_json()] {
                     held_machines_.note_write(
                         writer_.client().apply(api::HeldMachines::kind, id, body));
                   }});
  }
  writer_.flush();
}

void Fleet::store_node_attachments(const World& world) {
  const AttachmentPlan plan = plan_node_attachments(world, observed_);
  for (const api::Meta& unwanted : plan.unwanted)
    writer_.remove(api::VpcAttachment::kind, unwanted);
  for (const api::VpcAttachment& one : plan.relabelled)
    writer_.store_change(
        caches_.attachments, one,
        {{"metadata", labels_patch(one, world.attachments.find(one.meta.id)->meta.labels)}});
  for (const api::VpcAttachment& one : plan.missing)
    writer_.create(caches_.attachments, one.meta.id,
                   {{"metadata", without_nulls(labels_patch(one, {}))},
                    {"spec", {{"vpc", one.spec.vpc}, {"machine", one.spec.machine}}}});
}

void Fleet::store_approvals(const World& world) {
  static constexpr kube::Kind kind = kube::CertificateRequest::kind;
  for (const auto& item : plan_approvals(world))
    writer_.queue({kind, item.first, "approval", [this, item] {
                     const Json verdict{{"type", item.second.empty() ? "Approved" : "Denied"},
                                        {"status", "True"},
                                        {"reason", "Nimbus"},
                                        {"message", item.second}};
                     caches_.certificate_requests.note_write(
                         writer_.client().set_condition(kind, item.first, verdict, "approval"));
                   }});
}

}  // namespace nimbus::controller
