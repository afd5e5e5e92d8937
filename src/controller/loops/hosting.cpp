// The loop that runs the control planes of hosted Clusters. Its key is a tenant, and the platform's
// finds out whose objects have changed. Each pass takes a Cluster one step, since a step may rely
// only on what the one before has stored.
#include "controller/clusters/clusters.h"
#include "controller/hosting/add_ons.h"
#include "controller/hosting/progress.h"
#include "controller/hosting/secrets.h"
#include "controller/hosting/workloads.h"
#include "controller/loops/loops.h"
#include "controller/model/changes.h"
#include "controller/runtime/applied_caches.h"

namespace nimbus::controller {
namespace {

constexpr const char* control_plane_finalizer = "nimbus.dev/control-plane";
constexpr Duration check_interval = 10s;  // For certificates that are due, and for new snapshots.

// Neither can be changed once it is made.
bool is_written_once(const std::string& kind) {
  return kind == "Job" || kind == "PersistentVolumeClaim";
}

class HostingLoop final : public Loop {
 public:
  explicit HostingLoop(Loops& loops)
      : Loop(loops.writer, "hosting", &Caches::are_trusted<api::Tenant>, {50ms, 9}),
        loops_(loops) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    const World& world = after.world;
    for (const auto& change : changes_in(before.world.clusters, world.clusters))
      if (const api::Cluster& cluster = change.latest();
          cluster.is_hosted() &&
          (!change.is_only_of_status() ||
           change.before->status.control_plane != cluster.status.control_plane))
        add(change.id().namespace_name);
    if (!objects_) return;
    const bool is_for_all = std::ranges::any_of(changes_in(before.world.zones, world.zones),
                                                &Change<api::Zone>::is_of_spec);
    Tenants tenants;
    for (const auto& change : changes_in(before.world.vpcs, world.vpcs))
      if (change.is_of_spec()) tenants.insert(change.id().namespace_name);
    for (const auto& change : changes_in(before.world.tenants, world.tenants))
      if (change.is_of_spec()) tenants.insert(change.id().name);
    if (is_for_all || !tenants.empty())
      for (const api::Cluster& cluster : world.clusters)
        if (const std::string& tenant = cluster.meta.id.namespace_name;
            cluster.is_hosted() && (is_for_all || tenants.contains(tenant)))
          add(tenant);
  }

 private:
  void reconcile(Pass& pass) override {
    if (pass.key == the_platform) return notice_objects();
    std::vector<Name> hosted;
    for (const World world = pass.world();
         const api::Cluster* cluster : world.in_scope(world.clusters))
      if (cluster->is_hosted()) hosted.push_back(cluster->meta.id);
    if (hosted.empty()) return;
    if (!watch_objects()) return pass.repeat_every(250ms);
    pass.repeat_at(fibers_.now() + check_interval);
    for (const Name& id : hosted) {
      const auto snapshots = list_snapshots(pass.world().clusters.find(id));
      // Nothing waits from here until the flush, so what is allocated cannot be taken meanwhile.
      const World world = pass.world();
      const api::Cluster* cluster = world.clusters.find(id);
      if (cluster == nullptr || !objects_->are_current()) continue;
      Batch batch(pass);
      take_step(*cluster, snapshots, world, pass.now(), batch);
      batch.flush();
    }
  }

  // A Zone that hosts nothing pays for no watches. Returns whether they are current.
  bool watch_objects() {
    if (!objects_)
      objects_.emplace(
          writer_.client, [this] { add(the_platform); },
          std::set<std::string>{"Deployment", "Job", "NetworkPolicy", "PersistentVolumeClaim",
                                "PodDisruptionBudget", "Secret", "Service", "StatefulSet"},
          kube::Selection{.namespace_name = api::hosting_namespace, .labels = control_plane_label});
    return objects_->are_current();
  }

  // Wakes each tenant whose objects are not of the versions that they were.
  void notice_objects() {
    std::map<std::string, uint64_t> versions;
    objects_->for_each([&](const std::string&, const kube::Applied& object) {
      versions[value_in(object.meta.labels, api::Tenant::label)] += object.meta.version;
    });
    for (const auto& [tenant, sum] : versions)
      if (std::exchange(versions_[tenant], sum) != sum) add(tenant);
    std::erase_if(versions_, [&](const auto& item) {
      if (!versions.contains(item.first)) add(item.first);
      return !versions.contains(item.first);
    });
  }

  kube::AppliedObjects objects_of(const api::Cluster& cluster) const {
    kube::AppliedObjects found;
    objects_->for_each([&](const std::string& kind, const kube::Applied& object) {
      const std::string& name = cluster.status.control_plane.name;
      if (!name.empty() && value_in(object.meta.labels, control_plane_label) == name)
        found[{kind, object.meta.id.name}] = object;
    });
    return found;
  }

  // Nothing if its archive does not answer.
  std::optional<std::vector<std::string>> list_snapshots(const api::Cluster* cluster) const try {
    if (cluster == nullptr) return std::nullopt;
    const Objects<kube::Applied> secrets = objects_->of("Secret").snapshot();
    const Objects<kube::Applied> sets = objects_->of("StatefulSet").snapshot();
    const kube::Applied* keys = secrets.find(api::HostedKeys::id_for(*cluster));
    const kube::Applied* archive =
        sets.find(Name{api::hosting_namespace, cluster->status.control_plane.name + "-archive"});
    if (keys == nullptr || archive == nullptr || archive->ready_replicas == 0) return std::nullopt;
    const api::HostedKeys known = api::HostedKeys::from(keys->data);
    const IpAndPort address{cluster->endpoint().address, api::Cluster::archive_port};
    const http::Response reply =
        loops_.dependencies.http({.url = fmt::format("https://{}/snapshots", address.text()),
                                  .headers = {{"Authorization", "Bearer " + known.archive_token}},
                                  .tls = {.authority_pem = known.authority.certificate},
                                  .use_proxy = false,
                                  .timeout = 1s,
                                  .largest_response = size_t{1} << 20});
    if (!reply.succeeded()) return std::nullopt;
    return Field::parse_json(reply.body).list<std::string>();
  } catch (const Failure&) {
    return std::nullopt;
  }

  void take_step(const api::Cluster& seen, const std::optional<std::vector<std::string>>& snapshots,
                 const World& world, WallTime now, Batch& batch) {
    const kube::AppliedObjects stored = objects_of(seen);
    const api::Tenant* tenant = world.tenants.find(seen.meta.id.namespace_name);
    if (is_unreadable(&seen) || is_unreadable(world.zone(seen.spec.zone)) ||
        is_unreadable(world.vpcs.find(seen.vpc_id())) || is_unreadable(tenant))
      return;
    // Its Nodes need their API server until they have left.
    const bool is_in_use = std::ranges::count(seen.meta.finalizers, release_finalizer) > 0;
    batch.store_finalizer(seen, control_plane_finalizer, is_in_use || !stored.empty());
    if (!batch.empty()) return;
    if (seen.meta.deleting && !is_in_use) return remove_others(stored, {}, batch);

    api::Cluster cluster = seen;
    api::ControlPlaneStatus& status = cluster.status.control_plane;
    if (snapshots) status.snapshots = *snapshots;
    status = advance(cluster, tenant, stored, world, now, batch);
    status.observed_generation = cluster.meta.generation;
    if (status != seen.status.control_plane)
      batch.store_status(seen, cluster_status(cluster, world, loops_.observed));
  }

  api::ControlPlaneStatus advance(const api::Cluster& cluster, const api::Tenant* tenant,
                                  const kube::AppliedObjects& stored, const World& world,
                                  WallTime now, Batch& batch) {
    api::ControlPlaneStatus status = cluster.status.control_plane;
    const auto held_by = [&](const Ready& obstacle) {
      status.ready = obstacle;
      return status;
    };
    if (const auto obstacle = hosting_obstacle(cluster, world)) return held_by(*obstacle);
    const api::Vpc* vpc = world.vpcs.find(cluster.vpc_id());
    if (vpc == nullptr && cluster.spec.makes_vpc && !cluster.meta.deleting) {
      batch.create<api::Vpc>(cluster.vpc_id(), own_vpc_of(cluster));
      return held_by(not_ready("Starting", "making its VPC, which the tenant's quota must allow"));
    }
    if (const auto obstacle = network_obstacle(cluster, world)) return held_by(*obstacle);

    status = allocate_control_plane(cluster, world);
    if (status.ready.reason.empty()) status.ready = not_ready("Starting", "making its keys");
    if (status.restore != cluster.status.control_plane.restore && !status.restore.snapshot.empty())
      status.ready = not_ready("Restoring", "restoring snapshot {}", status.restore.snapshot);
    if (status != cluster.status.control_plane) return status;

    const ControlPlane plane{cluster, world.zone(cluster.spec.zone)->spec.hosting.value(), *vpc,
                             stored};
    const Name keys_id = api::HostedKeys::id_for(cluster);
    const kube::Applied* keys = plane.find("Secret", keys_id.name);
    // New keys could read nothing that it has stored.
    if (keys == nullptr && !status.authority.empty())
      return held_by(not_ready(
          "KeysLost", "the Secret {} is gone; the platform team must restore it", keys_id.text()));
    if (keys == nullptr) {
      write(stamped(secret_manifest(keys_id.name, api::HostedKeys::make(now).data()), cluster),
            true, batch);
      return status;
    }
    const api::HostedKeys known = api::HostedKeys::from(keys->data);
    if (std::exchange(status.authority, known.authority.certificate).empty()) return status;
    return run(plane, known, tenant, now, batch);
  }

  api::ControlPlaneStatus run(const ControlPlane& plane, const api::HostedKeys& keys,
                              const api::Tenant* tenant, WallTime now, Batch& batch) {
    std::vector<Json> wanted = plan_secrets(plane, keys, now);
    if (!store_all(wanted, plane, batch)) return control_plane_status(plane, false);
    std::vector<Json> workloads = plan_workloads(plane);
    const bool are_stored = store_all(workloads, plane, batch);
    const bool are_addressed = store_addresses(plane, batch);
    std::set<std::pair<std::string, std::string>> kept{
        {"Secret", api::HostedKeys::id_for(plane.cluster).name}};
    for (const std::vector<Json>* objects : {&wanted, &workloads})
      for (const Json& object : *objects) kept.emplace(object["kind"], object["metadata"]["name"]);
    remove_others(plane.stored, kept, batch);

    const api::ControlPlaneStatus status = control_plane_status(plane, are_stored && are_addressed);
    if (const Name& id = plane.cluster.meta.id; status.ready.ok || !status.release.empty()) {
      const ClusterAccess access{admin_kubeconfig(plane), serialise(plan_add_ons(plane, tenant))};
      if (std::exchange(loops_.hosted[id], access) != access)
        loops_.clusters->add(id.namespace_name);
    }
    return status;
  }

  // These two return whether there was nothing to write.
  bool store_all(const std::vector<Json>& manifests, const ControlPlane& plane, Batch& batch) {
    bool are_stored = true;
    for (const Json& manifest : manifests) {
      const Json wanted = stamped(manifest, plane.cluster);
      const kube::Applied* stored = plane.find(wanted["kind"], wanted["metadata"]["name"]);
      if (stored != nullptr &&
          (is_written_once(wanted["kind"]) || stored->digest == digest_of(wanted)))
        continue;
      write(wanted, false, batch);
      are_stored = false;
    }
    return are_stored;
  }

  bool store_addresses(const ControlPlane& plane, Batch& batch) {
    bool are_stored = true;
    for (const auto& [name, address] : service_addresses(plane)) {
      const kube::Applied* service = plane.find("Service", name);
      if (service != nullptr && service->address == address.text()) continue;
      are_stored = false;
      if (service == nullptr) continue;
      Json change;
      change["status"]["loadBalancer"]["ingress"].push_back({{"ip", address}, {"ipMode", "VIP"}});
      batch.add(
          {kube::Service::kind, service->meta.id, "status", [this, id = service->meta.id, change] {
             objects_->of("Service").note_write(
                 writer_.client.merge_status(kube::Service::kind, id, change));
           }});
    }
    return are_stored;
  }

  void write(const Json& manifest, bool must_be_new, Batch& batch) {
    const kube::Kind& kind = kube::kind_named(manifest["kind"].get<std::string>());
    const Name id{api::hosting_namespace, manifest["metadata"]["name"]};
    batch.add({kind, id, "spec", [this, &kind, id, manifest, must_be_new] {
                 const kube::Client& client = writer_.client;
                 objects_->of(manifest["kind"])
                     .note_write(must_be_new ? client.create(kind, id, manifest)
                                             : client.apply(kind, id, manifest));
               }});
  }

  void remove_others(const kube::AppliedObjects& stored,
                     const std::set<std::pair<std::string, std::string>>& kept, Batch& batch) {
    for (const auto& [key, object] : stored) {
      if (kept.contains(key) || object.meta.deleting) continue;
      const kube::Kind& kind = kube::kind_named(key.first);
      batch.add({kind, object.meta.id, "deletion",
                 [this, &kind, meta = object.meta] { writer_.client.remove(kind, meta); }});
    }
  }

  Loops& loops_;
  std::map<std::string, uint64_t> versions_;  // By tenant, the sum of those of its objects.
  std::optional<AppliedCaches> objects_;
};

}  // namespace

std::unique_ptr<Loop> make_hosting_loop(Loops& loops) {
  return std::make_unique<HostingLoop>(loops);
}

}  // namespace nimbus::controller
