// The loop that watches each Cluster's API server, and keeps its Nodes, Services and attachments in
// line with its Machines. Its key is a tenant. It never waits for that tenant's API server.
#include "controller/clusters/clusters.h"
#include "controller/clusters/attachments.h"
#include "controller/loops/loops.h"
#include "controller/machines/nodes.h"
#include "controller/machines/verification.h"
#include "controller/networks/load_balancers.h"
#include "controller/networks/service_status.h"
#include "controller/networks/triggers.h"
#include "controller/runtime/cluster_link.h"

namespace nimbus::controller {
namespace {

constexpr Duration max_wait_for_pools = 5s;

kube::Credentials credentials_in(const Name& secret, const std::string& kubeconfig) {
  if (kubeconfig.empty())
    fail("spec.kubeconfigSecret: there is no Secret {} with the key kubeconfig", secret.text());
  kube::Credentials credentials = kube::parse_kubeconfig(secret.text(), kubeconfig);
  if (credentials.authority_pem.empty())
    fail("spec.kubeconfigSecret: {} has no certificate-authority-data, which Nodes need",
         secret.text());
  return credentials;
}

// A merge patch, which is also a new object's metadata.
Json labels_patch(const api::VpcAttachment& wanted, const kube::Labels& before) {
  Json patch{{"labels", merge_patch(before, wanted.meta.labels)}};
  patch["annotations"][api::VpcAttachment::pool_labels_annotation] =
      wanted.pool_labels.empty() ? Json() : Json(serialise(wanted.pool_labels));
  return patch;
}

void store_node_attachments(const World& world, const Observed& observed, Batch& batch) {
  const AttachmentPlan plan = plan_node_attachments(world, observed);
  for (const api::Meta& unwanted : plan.unwanted)
    batch.remove(*world.attachments.find(unwanted.id));
  for (const api::VpcAttachment& one : plan.relabelled)
    batch.store_change(
        one, {{"metadata", labels_patch(one, world.attachments.find(one.meta.id)->meta.labels)}});
  for (const api::VpcAttachment& one : plan.missing)
    batch.create<api::VpcAttachment>(
        one.meta.id,
        {{"metadata", without_nulls(labels_patch(one, {}))}, {"spec", one.spec.to_json()}});
}

class ClustersLoop final : public Loop {
 public:
  // However large and restless a cluster is, it takes a tenth of the thread at most.
  explicit ClustersLoop(Loops& loops)
      : Loop(loops.writer, "clusters",
             &Caches::are_trusted<kube::Secret, kube::ResourceQuota, api::FirmwareBaseline>,
             {25ms, 9}),
        loops_(loops) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    const World& world = after.world;
    const auto wake = [&](const Tenants& tenants) {
      std::vector<const api::Cluster*> clusters;
      for (const std::string& tenant : tenants) world.clusters.find_in(tenant, clusters);
      for (const api::Cluster* cluster : clusters) add(cluster->meta.id.namespace_name);
    };
    for (const auto& change : changes_in(before.world.clusters, world.clusters))
      add(change.id().namespace_name);
    for (const auto& change : changes_in(before.world.attachments, world.attachments))
      if (change.latest().meta.labels.contains(api::Cluster::machine_label))
        add(change.id().namespace_name);
    if (world.clusters.size() == 0) return;
    for (const auto& change : changes_in(before.world.machines, world.machines))
      for (const api::Machine* machine : {change.before, change.after})
        if (machine != nullptr) wake(tenants_of(*machine, world));
    for (const auto& change : changes_in(before.world.dpus, world.dpus))
      if (!is_only_a_nat_confirmation(change)) wake(tenants_of(change.latest(), world));
    for (const auto& change : changes_in(before.world.vpcs, world.vpcs))
      wake({change.id().namespace_name});
  }

  void add_problems(std::vector<api::Problem>& problems) const override {
    Loop::add_problems(problems);
    for (const auto& [id, link] : links_)
      if (const std::string problem = link.live ? link.live->write_problem() : ""; !problem.empty())
        problems.push_back({std::string(api::Cluster::kind.name), id.text(),
                            api::Problem::write_failed,
                            "its API server refuses a write: " + problem});
  }

 private:
  struct Link {
    ClusterAccess access;
    std::unique_ptr<ClusterLink> live;
    std::optional<Instant> deleting_since;
  };

  void reconcile(Pass& pass) override {
    const World before = pass.world();
    close_unwanted_links(before, pass.key);
    for (const api::Cluster* cluster : before.in_scope(before.clusters)) {
      renew_view(*cluster, pass.snapshot()->secrets, pass.now());
      pass.repeat_every(1s);
    }
    std::map<Name, Balancing> balancings = store_statuses(pass);
    store_holdings(pass);

    // Only what has been stored is acted on.
    const World world = pass.world();
    for (const api::Cluster* cluster : world.in_scope(world.clusters)) {
      const Name& id = cluster->meta.id;
      Link& link = links_[id];
      if (link.live) link.live->repair_components();
      if (!link.live || link.live->is_busy()) continue;
      std::vector<PoolChange> of_pools = std::exchange(loops_.pool_changes[id], {});
      ClusterChanges changes;
      if (const ClusterView* view = observed_.cluster(id);
          view != nullptr && balancings.contains(id))
        changes = {plan_nodes(*cluster, *view, world, pass.now()), std::move(of_pools),
                   plan_services(*cluster, *view, balancings.at(id), pass.now()),
                   plan_verifications(*cluster, *view, world, pass.now())};
      link.live->apply(std::move(changes));
    }
  }

  void close_unwanted_links(const World& world, const std::string& tenant) {
    // Closing one takes time, in which others use the map. So they are closed on return.
    std::vector<decltype(links_)::node_type> unwanted;
    for (auto link = links_.lower_bound({tenant});
         link != links_.end() && link->first.namespace_name == tenant;) {
      if (const Name& id = (link++)->first; world.clusters.find(id) == nullptr) {
        observed_.clusters.erase(id);
        loops_.pool_changes.erase(id);
        loops_.hosted.erase(id);
        unwanted.push_back(links_.extract(id));
      }
    }
  }

  void renew_view(const api::Cluster& cluster, const Objects<kube::Secret>& secrets, WallTime now) {
    const Name& id = cluster.meta.id;
    const Name secret{api::system_namespace, cluster.spec.kubeconfig_secret};
    if (cluster.is_hosted() && !loops_.hosted.contains(id)) return;
    const ClusterAccess access =
        cluster.is_hosted()
            ? loops_.hosted.at(id)
            : ClusterAccess{secrets.find(secret) ? secrets.find(secret)->value("kubeconfig") : ""};
    Link& link = links_[id];
    std::optional<ClusterView> view;
    try {
      if (is_unreadable(&cluster)) fail("its Cluster object cannot be read");
      if (std::exchange(link.access, access) != access || !link.live) {
        observed_.clusters.erase(id);
        link.live.reset();
        kube::Credentials credentials;
        // YAML can be nested deeper than a fiber has stack for.
        fibers_.run_blocking([&] { credentials = credentials_in(secret, access.kubeconfig); });
        link.live = std::make_unique<ClusterLink>(
            kube::guarded(dependencies_.connect(credentials), dependencies_.is_leader),
            credentials.authority_pem, id.namespace_name != api::system_namespace, access.add_ons,
            fibers_, [this, tenant = id.namespace_name] { add(tenant); });
      }
      view = link.live->view(now);
    } catch (const Failure& problem) {
      view = ClusterView{problem.what()};
    }
    const auto before = observed_.clusters.extract(id);
    if (view)
      wake_others(id, before ? before.mapped() : ClusterView{"it had not been seen"},
                  observed_.clusters[id] = std::move(*view));
  }

  void wake_others(const Name& cluster, const ClusterView& before, const ClusterView& after) {
    // A tenant names its own Nodes, so it wakes only the Machines that it holds.
    const auto snapshot = writer_.caches.snapshot();
    for (const Change<kube::Node>& change : changes_in(before.nodes, after.nodes))
      if (const api::Machine* machine = snapshot->world.machines.find(change.id());
          machine != nullptr && machine->status.holder.cluster_id() == cluster)
        loops_.machines->add(change.id().name);
    if (before.problem != after.problem || !after.nodes.is_copy_of(before.nodes) ||
        !after.pools.is_copy_of(before.pools) || !after.pods.is_copy_of(before.pods))
      loops_.pools->add("");
  }

  std::map<Name, Balancing> store_statuses(Pass& pass) {
    const World world = pass.world();
    LoadBalancerPlanner balancers(world, pass.now());
    std::map<Name, Balancing> balancings;
    Batch batch(pass);
    for (const api::Cluster* cluster : oldest_first(world.in_scope(world.clusters))) {
      api::Cluster::Status status = cluster_status(*cluster, world, observed_);
      if (const ClusterView* view = observed_.cluster(cluster->meta.id)) {
        const Balancing& balancing = balancings[cluster->meta.id] = balancers.plan(*cluster, *view);
        status.load_balancers = balancing.records;
        status.backend_ports = balancing.backend_ports;
      }
      batch.store_status(*cluster, status);
    }
    batch.flush();
    return balancings;
  }

  void store_holdings(Pass& pass) {
    const World world = pass.world();
    Batch batch(pass);
    for (const api::Cluster* cluster : world.in_scope(world.clusters))
      batch.store_finalizer(*cluster, release_finalizer,
                            has_pools_to_tell(*cluster) || machines_in(*cluster, world) > 0);
    store_node_attachments(world, observed_, batch);
    batch.flush();
  }

  // Once a Cluster has gone, nothing writes its pools' status, so they are first told that it is
  // going.
  bool has_pools_to_tell(const api::Cluster& cluster) {
    std::optional<Instant>& since = links_[cluster.meta.id].deleting_since;
    if (!cluster.meta.deleting) {
      since.reset();
      return false;
    }
    const Instant now = fibers_.now();
    if (!since) since = now;
    const ClusterView* view = observed_.cluster(cluster.meta.id);
    if (view == nullptr || now > *since + max_wait_for_pools) return false;
    for (const api::NodePool& pool : view->pools)
      if (const auto found = pool.status.conditions.find("Capacity");
          found == pool.status.conditions.end() || found->second.holds)
        return true;
    return false;
  }

  Loops& loops_;
  const Dependencies& dependencies_ = loops_.dependencies;
  Observed& observed_ = loops_.observed;
  std::map<Name, Link> links_;
};

}  // namespace

std::unique_ptr<Loop> make_clusters_loop(Loops& loops) {
  return std::make_unique<ClustersLoop>(loops);
}

}  // namespace nimbus::controller
