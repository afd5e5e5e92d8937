#include "controller/runtime/cluster_link.h"

#include "base/json.h"
#include "controller/clusters/pods.h"

namespace nimbus::controller {
namespace {

// With room for the largest cluster that Kubernetes supports: 5,000 Nodes and 150,000 Pods.
constexpr size_t max_node_bytes = 96 << 20;
constexpr size_t max_pod_bytes = 192 << 20;
constexpr size_t max_slice_bytes = 64 << 20;
constexpr size_t max_other_bytes = 32 << 20;  // For each other kind.
constexpr size_t max_response_bytes = 8 << 20;
constexpr Duration probe_interval = 5s;

// So that closing a link never waits for a server that hangs.
kube::Transport ended_by(const std::stop_token& stop, const kube::Transport& send) {
  return [stop, send](kube::Request request) {
    if (!request.stop.stop_possible()) request.stop = stop;
    return send(request);
  };
}

Json patch_on(const api::Meta& seen) {
  return {{"metadata", {{"resourceVersion", std::to_string(seen.version)}}}};
}

// Of all but its status.
Json node_patch(const kube::Node& seen, const kube::Node& wanted) {
  Json patch = patch_on(seen.meta);
  if (seen.meta.labels != wanted.meta.labels)
    patch["metadata"]["labels"] = merge_patch(seen.meta.labels, wanted.meta.labels);
  if (seen.annotations != wanted.annotations)
    patch["metadata"]["annotations"] = merge_patch(seen.annotations, wanted.annotations);
  if (seen.unschedulable != wanted.unschedulable)
    patch["spec"]["unschedulable"] = wanted.unschedulable;
  if (seen.taints != wanted.taints)
    patch["spec"]["taints"] = json_list(wanted.taints, std::mem_fn(&kube::Taint::to_json));
  if (seen.pod_blocks != wanted.pod_blocks) {
    patch["spec"]["podCIDR"] = wanted.pod_blocks.front();
    patch["spec"]["podCIDRs"] = wanted.pod_blocks;
  }
  return patch;
}

}  // namespace

ClusterLink::ClusterLink(const kube::Transport& transport, std::string authority_pem,
                         bool is_a_tenants, const std::string& add_ons, Scheduler& scheduler,
                         std::function<void()> on_change)
    : scheduler_(scheduler),
      client_(std::make_shared<kube::Client>(ended_by(closing_.get_token(), transport),
                                             "nimbus-controller", scheduler, max_response_bytes)),
      on_change_(std::move(on_change)),
      authority_pem_(std::move(authority_pem)),
      nodes_(*client_, on_change_, {.max_bytes = max_node_bytes}),
      pods_(*client_, nullptr, {.max_bytes = max_pod_bytes}),
      namespaces_(*client_, nullptr, {.max_bytes = max_other_bytes}),
      jobs_(*client_, on_change_,
            {.namespace_name = verification::name,
             .labels = api::Cluster::machine_label,
             .max_bytes = max_other_bytes}),
      tenant_caches_(is_a_tenants
                         ? new TenantCaches{{*client_, on_change_, {.max_bytes = max_other_bytes}},
                                            {*client_, on_change_, {.max_bytes = max_other_bytes}},
                                            {*client_,
                                             on_change_,
                                             {.labels = kube::EndpointSlice::of_proxied_services,
                                              .max_bytes = max_slice_bytes}}}
                         : nullptr),
      components_(*client_, on_change_, is_a_tenants, add_ons),
      prober_(scheduler.start([this](const std::stop_token& stop) { probe(stop); })) {}

// A server that has stalled leaves its watches open, and they then look like a cluster at rest.
void ClusterLink::probe(const std::stop_token& stop) {
  while (scheduler_.sleep(stop, probe_interval)) {
    std::string trouble;
    try {
      client_->newest_version({.kind = kube::Namespace::kind, .name = "default"}, stop);
    } catch (const Failure& problem) {
      trouble = problem.what();
    }
    if (stall_.empty() != trouble.empty()) stall_ = trouble;
  }
}

std::string ClusterLink::write_problem() const {
  return failing_since_ && scheduler_.now() > *failing_since_ + 10s ? write_problem_ : "";
}

void ClusterLink::note_writes(const std::string& problem) {
  if (problem.empty()) return failing_since_.reset();
  write_problem_ = excerpt(problem, limits::max_problem_bytes);
  if (failing_since_) return;
  failing_since_ = scheduler_.now();
  log::warning("cannot write to a cluster: {}", write_problem_);
}

std::optional<ClusterView> ClusterLink::view(WallTime now) const {
  std::vector<std::string> troubles{nodes_.trouble(), pods_.trouble(), namespaces_.trouble()};
  if (tenant_caches_)
    troubles.insert(troubles.end(), {tenant_caches_->services.trouble(),
                                     tenant_caches_->endpoint_slices.trouble()});
  // A new cluster has no NodePools to list until we have installed their definition.
  if (tenant_caches_ && (tenant_caches_->pools.synced() || scheduler_.now() > connected_ + 30s))
    troubles.push_back(tenant_caches_->pools.trouble());
  if (!stall_.empty()) troubles.push_back(stall_);
  for (const std::string& trouble : troubles)
    if (!trouble.empty()) return ClusterView{excerpt(trouble, 500)};
  if (!nodes_.synced() || !pods_.synced() || !namespaces_.synced()) return std::nullopt;
  if (tenant_caches_ && !(tenant_caches_->pools.synced() && tenant_caches_->services.synced() &&
                          tenant_caches_->endpoint_slices.synced()))
    return std::nullopt;

  ClusterView view{.nodes = nodes_.snapshot(),
                   .pods = pods_.snapshot(),
                   .client = client_,
                   .authority_pem = authority_pem_};
  view.work = work_by_node(view.pods, namespaces_.snapshot(), now);
  if (jobs_.is_current()) view.jobs = jobs_.snapshot();
  if (!tenant_caches_) return view;
  view.pools = tenant_caches_->pools.snapshot();
  view.services = tenant_caches_->services.snapshot();
  view.endpoint_slices = tenant_caches_->endpoint_slices.snapshot();
  return view;
}

// The cordon goes first, so that no condition says what is not yet so.
void ClusterLink::apply(const NodeChange& change) {
  const kube::Kind& kind = kube::Node::kind;
  api::Meta meta = change.seen.meta;
  if (!change.wanted) {
    client_->remove(kind, meta);
    return nodes_.note_removal(meta);
  }
  if (const Json patch = node_patch(change.seen, *change.wanted); patch != patch_on(meta)) {
    const Field stored = client_->merge(kind, meta.id, patch);
    nodes_.note_write(stored);
    meta.version = kube::resource_version(stored);
  }
  Json patch = patch_on(meta);
  for (const auto& [type, condition] : change.wanted->conditions)
    if (!change.seen.conditions.contains(type) || change.seen.conditions.at(type) != condition)
      patch["status"]["conditions"].push_back(condition.to_json(type));
  try {
    if (patch.contains("status")) nodes_.note_write(client_->merge_status(kind, meta.id, patch));
  } catch (const Failure& refusal) {
    // Kubernetes itself answers a cordon with a taint at once. Its event must not be lost to that.
    if (!kube::is_a_lost_race(refusal) || meta.version == change.seen.meta.version) throw;
  }
  for (const Ready& event : change.events) client_->record_event(kind, meta, event);
  if (!change.pool.uid.empty())
    for (const Ready& event : change.pool_events)
      client_->record_event(api::NodePool::kind, change.pool, event);
}

void ClusterLink::apply(const PoolChange& change) {
  const kube::Kind& kind = api::NodePool::kind;
  Json patch = patch_on(change.pool);
  if (change.finalizers) patch["metadata"]["finalizers"] = *change.finalizers;
  if (change.target) patch["spec"]["targetNodes"] = *change.target;
  if (change.drops_staging_request)
    patch["metadata"]["annotations"][api::NodePool::staging_request_annotation] = nullptr;
  tenant_caches_->pools.note_write(
      change.status ? client_->set_status(kind, change.pool, change.status->to_json())
                    : client_->merge(kind, change.pool.id, patch));
  for (const Ready& event : change.events) client_->record_event(kind, change.pool, event);
}

void ClusterLink::apply(const ServiceChange& change) {
  const kube::Kind& kind = kube::Service::kind;
  Json patch = patch_on(change.service);
  if (change.ingress)
    patch["status"]["loadBalancer"]["ingress"] =
        json_list(*change.ingress, std::mem_fn(&kube::Ingress::to_json));
  for (const auto& [type, condition] : change.conditions)
    patch["status"]["conditions"].push_back(condition.to_json(type));
  for (const std::string& type : change.stale_conditions)
    patch["status"]["conditions"].push_back({{"type", type}, {"$patch", "delete"}});
  tenant_caches_->services.note_write(client_->merge_status(kind, change.service.id, patch));
  for (const auto& [type, condition] : change.conditions)
    client_->record_event(kind, change.service,
                          {condition.holds, condition.reason, condition.message});
}

// A cluster that is never tested gets neither the Namespace nor the PriorityClass.
void ClusterLink::apply(const JobChange& change) {
  if (change.body.empty()) {
    client_->remove(kube::Job::kind, {.id = change.job.id});
    return jobs_.note_removal(change.job);
  }
  constexpr kube::Kind priority_class{"scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"};
  const Name id{.name = verification::name};
  const Json labels{{verification::managed_label, verification::managed_value},
                    {"pod-security.kubernetes.io/enforce", "privileged"}};
  client_->apply(kube::Namespace::kind, id, {{"metadata", {{"labels", labels}}}});
  client_->apply(priority_class, id, {{"value", INT32_MIN}, {"preemptionPolicy", "Never"}});
  jobs_.note_write(client_->create(kube::Job::kind, change.job.id, Json::parse(change.body)));
}

template <class Change>
bool ClusterLink::apply_each(const std::vector<Change>& changes, const std::stop_token& stop,
                             std::string& failure) {
  bool has_written = false;
  for (const Change& change : changes) {
    try {
      if (stop.stop_requested()) break;
      apply(change);
      has_written = true;
    } catch (const Failure& problem) {
      if (!kube::is_a_lost_race(problem)) failure = problem.what();
    }
  }
  return has_written;
}

void ClusterLink::repair_components() {
  if (repair_task_.is_running() || !components_.need_repair()) return;
  repair_task_ = scheduler_.start([this](const std::stop_token&) {
    try {
      components_.repair();
    } catch (const Failure& problem) {
      log::warning("cannot install Nimbus's components in a cluster: {}", problem);
    }
  });
}

void ClusterLink::apply(ClusterChanges changes) {
  if (changes.empty()) return note_writes("");
  task_ = scheduler_.start([this, changes = std::move(changes)](const std::stop_token& stop) {
    const Instant start = scheduler_.now();
    std::string failure;
    const bool wrote_nodes = apply_each(changes.nodes, stop, failure);
    const bool wrote_pools = apply_each(changes.pools, stop, failure);
    const bool wrote_services = apply_each(changes.services, stop, failure);
    const bool has_written =
        apply_each(changes.jobs, stop, failure) || wrote_nodes || wrote_pools || wrote_services;
    note_writes(failure);
    // Or a cluster that takes our writes and undoes them would keep the controller busy.
    scheduler_.sleep(stop, start + (has_written ? 50ms : 250ms) - scheduler_.now());
    on_change_();
  });
}

}  // namespace nimbus::controller
