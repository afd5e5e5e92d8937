#include "controller/runtime/caches.h"

#include "controller/addresses/quotas.h"

namespace nimbus::controller {
namespace {

// Of the kinds that are not listed here, it watches every object.
kube::Selection selection_of(const kube::Kind& kind) {
  const std::map<std::string_view, kube::Selection> selections{
      {kube::Lease::kind.name, {.namespace_name = api::heartbeat_namespace}},
      {kube::Secret::kind.name, {.namespace_name = api::system_namespace}},
      {kube::ResourceQuota::kind.name, {.name = quota::object_name}},
      {api::HeldMachines::kind.name, {.name = api::HeldMachines::name}},
      {kube::CertificateRequest::kind.name, {.labels = api::dpu_label}},
      {kube::RoleBinding::kind.name, {.labels = api::Tenant::label}},
      {OperatorRole::kind.name, {.labels = api::dpu_label}}};
  return selections.contains(kind.name) ? selections.at(kind.name) : kube::Selection();
}

template <class T>
void add_unreadable(const Objects<T>& objects, std::vector<api::Problem>& problems) {
  for (const T& object : objects)
    if (const auto& error = object.meta.read_error)
      problems.push_back({std::string(T::kind.name), object.meta.id.text(),
                          api::Problem::unreadable,
                          excerpt(error->message, limits::max_problem_bytes)});
}

}  // namespace

Caches::Caches(Fibers& fibers, const kube::Client& client) : has_changed_(fibers) {
  std::apply([&](auto&... caches) { (watch(caches, client), ...); }, caches_);
  // The events that arrive together then make one Snapshot.
  announcer_ = fibers.start([this](const std::stop_token& stop) {
    for (; !stop.stop_requested(); has_changed_.wait(stop)) snapshot();
  });
}

template <class T>
void Caches::watch(std::unique_ptr<kube::Cache<T>>& cache, const kube::Client& client) {
  const auto on_change = [this] {
    // A fleet's heartbeats are too many to act on singly, so they wait for the next reader.
    if constexpr (std::same_as<T, kube::Lease>)
      is_outdated_ = true;
    else
      note_change();
  };
  cache = std::make_unique<kube::Cache<T>>(client, on_change, selection_of(T::kind));
}

void Caches::note_change() {
  is_outdated_ = true;
  has_changed_.notify_all();
}

std::shared_ptr<const Snapshot> Caches::snapshot() {
  if (!std::exchange(is_outdated_, false)) return latest_;
  const auto fill = [&]<class... Kinds>(Objects<Kinds>&... objects) {
    ((objects = of<Kinds>().snapshot()), ...);
    ((news_.has_relisted |= of<Kinds>().take_relisting()), ...);
    ((news_.has_seen_rollback |= of<Kinds>().take_rollback()), ...);
  };
  const auto next = std::make_shared<Snapshot>();
  World& world = next->world;
  fill(world.zones, world.machines, world.dpus, world.vpcs, world.attachments, world.heartbeats,
       world.policies, world.rule_sets, world.public_ips, world.traces, world.namespaces,
       world.clusters, world.images, world.baselines, world.quotas, world.address_records,
       world.certificate_requests, world.fabrics, world.peerings, world.direct_connects,
       next->memberships, next->roles, next->secrets, next->recoveries, next->held_machines,
       world.tenants, next->tenant_bindings, world.orders, world.power_requests, world.maintenances,
       next->usage, next->dataplane_rollouts);
  world.unconfirmed = &unconfirmed_;
  const auto before = std::exchange(latest_, next);
  index_.update(before->world, world);
  if (listener) listener(*before, *next);
  return latest_;
}

World Caches::world_of(Tenants tenants) {
  World world = snapshot()->world;
  world.scope = index_.scope_of(std::move(tenants));
  return world;
}

bool Caches::are_all_current() const {
  return std::apply([](const auto&... caches) { return (caches->is_current() && ...); }, caches_);
}

bool Caches::are_core_kinds_current() const {
  return are_current<api::Zone, api::Machine, api::Dpu, api::Vpc, api::VpcAttachment, kube::Lease,
                     api::PublicIp, kube::Namespace, api::Cluster, api::NodeImage,
                     api::AddressRecord, api::Membership, api::Recovery, api::Fabric>();
}

Caches::News Caches::take_news() {
  snapshot();
  return std::exchange(news_, {});
}

std::vector<api::Problem> Caches::unreadable() const {
  std::vector<api::Problem> problems;
  std::apply([&](const auto&... caches) { (add_unreadable(caches->snapshot(), problems), ...); },
             caches_);
  return problems;
}

}  // namespace nimbus::controller
