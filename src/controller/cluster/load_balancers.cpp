#include "controller/cluster/load_balancers.h"

#include "controller/vpc/addresses.h"

namespace nimbus::controller {
namespace {

constexpr const char* type_annotation = "service.beta.kubernetes.io/coreweave-load-balancer-type";
constexpr const char* ips_annotation = "lbipam.cilium.io/ips";
constexpr const char* pool_label = "lb.coreweave.com/address-pool";

// Of a cluster's addresses by its Nodes. Each is in a Membership, which has a limit.
constexpr size_t max_announcements = 8192;
constexpr size_t max_pods_on_a_node = 512;

using PodsByNode = std::map<std::string, std::vector<const kube::Pod*>>;

PodsByNode ready_pods_of(const api::Cluster& cluster, const ClusterView& view, const World& world) {
  PodsByNode pods;
  for (const api::Machine& machine : world.machines)
    if (machine.status.holder.cluster_id() == cluster.meta.id) pods[machine.meta.id.name];
  for (const kube::Pod& pod : view.pods)
    if (const auto node = pods.find(pod.node); node != pods.end() && pod.is_ready &&
                                               !pod.meta.deleting &&
                                               node->second.size() < max_pods_on_a_node)
      node->second.push_back(&pod);
  return pods;
}

std::vector<std::string> nodes_with_pods_of(const kube::Service& service, const PodsByNode& pods) {
  const auto is_its = [&](const kube::Pod* pod) {
    return pod->meta.id.space == service.meta.id.space &&
           std::ranges::includes(pod->meta.labels, service.selector);
  };
  std::vector<std::string> nodes;
  for (const auto& [node, its_pods] : pods)
    if (std::ranges::any_of(its_pods, is_its)) nodes.push_back(node);
  return nodes;
}

// By rendezvous hashing, so that a Node which comes or goes changes at most one other.
void keep_share(std::vector<std::string>& nodes, const Ip& address, size_t addresses) {
  const size_t share = max_announcements / addresses;
  if (nodes.size() <= share) return;
  const uint64_t salt = fingerprint(address.text());
  std::ranges::nth_element(nodes, nodes.begin() + std::ptrdiff_t(share), {},
                           [&](const std::string& node) {
                             const uint64_t mixed = (fingerprint(node) ^ salt) * 0x9e3779b97f4a7c15;
                             return (mixed ^ mixed >> 32) * 0x9e3779b97f4a7c15;
                           });
  nodes.resize(share);
  std::ranges::sort(nodes);
}

// The lower, the better to send traffic to. Nothing if it cannot take any.
std::optional<int> rank_of(const api::MachineStatus& status) {
  if (status.state != api::State::production || status.checks[api::Check::network].fails() ||
      status.checks[api::Check::cluster].fails())
    return std::nullopt;
  return status.duty.faults.empty() && status.duty.removal == api::Duty::Removal::none ? 0 : 1;
}

// If none is healthy, one that is cordoned is better than none.
std::vector<std::string> announcers_of(const api::LoadBalancer& balancer,
                                       const std::vector<const api::Machine*>& machines) {
  std::map<int, std::vector<std::string>> by_rank;
  for (const api::Machine* machine : machines)
    if (const auto rank = rank_of(machine->status);
        rank &&
        (!balancer.nodes || std::ranges::binary_search(*balancer.nodes, machine->meta.id.name)))
      by_rank[*rank].push_back(machine->meta.id.name);
  return by_rank.empty() ? std::vector<std::string>() : by_rank.begin()->second;
}

}  // namespace

// For one of a Service's families.
struct AddressBook::Request {
  bool is_public = false;
  std::vector<Prefix> pools;
  std::optional<Ip> exact;

  bool is_met_by(const config::SharedAddress& shared) const {
    return shared.is_public == is_public && exact.value_or(shared.address) == shared.address &&
           any_contains(pools, Prefix::host(shared.address));
  }

  static Result<Request> of(const kube::Service& service, Family family,
                            const api::Cluster& cluster, const World& world) {
    const std::string type = value_in(service.annotations, type_annotation);
    const std::string pool = value_in(service.meta.labels, pool_label);
    if (!type.empty() && type != "public")
      return error("the annotation {} can only be 'public'; for a private address, remove it",
                   type_annotation);
    Request request{.is_public = !type.empty() || pool == "public"};
    request.pools = request.is_public ? public_pools(pool, family, cluster, world)
                                      : private_pools(pool, family, cluster, world);
    if (request.pools.empty())
      return error(
          "this cluster has no {} {} pool{}", request.is_public ? "public" : "private",
          family == Family::v4 ? "IPv4" : "IPv6",
          pool.empty() ? "" : fmt::format(" named '{}', as the label {} asks", pool, pool_label));
    const std::string asked = value_in(service.annotations, ips_annotation);
    for (const std::string& text : split(asked.empty() ? service.asked_address : asked, ',')) {
      if (trim(text).empty()) continue;
      const auto address = Ip::parse(trim(text));
      if (!address) return error("the annotation {}: {}", ips_annotation, address.error());
      if (address->family() == family) request.exact = *address;
    }
    return request;
  }

  static std::vector<Prefix> public_pools(const std::string& pool, Family family,
                                          const api::Cluster& cluster, const World& world) {
    const api::Zone* zone = world.zone_of(cluster);
    const bool has_one = zone != nullptr && zone->spec.internet && family == Family::v4 &&
                         (pool.empty() || pool == "public");
    return has_one ? zone->spec.internet->public_pool : std::vector<Prefix>();
  }

  static std::vector<Prefix> private_pools(const std::string& pool, Family family,
                                           const api::Cluster& cluster, const World& world) {
    std::vector<Prefix> pools;
    const api::Vpc* vpc = world.vpcs.find(cluster.vpc_id());
    if (vpc == nullptr || (family == Family::v6 && !cluster.spec.v6)) return pools;
    for (const std::string& name :
         (family == Family::v4 ? cluster.spec.v4 : *cluster.spec.v6).load_balancers)
      if (const api::VpcPrefix* prefix = vpc->prefix(name);
          prefix != nullptr && (pool.empty() || pool == name))
        pools.push_back(prefix->value);
    return pools;
  }
};

AddressBook::AddressBook(const World& world, WallTime now) : world_(world), public_(world, now) {
  for (const api::Cluster& cluster : world.clusters)
    for (const api::LoadBalancer& balancer : cluster.status.load_balancers)
      private_[cluster.vpc_id()].insert(Prefix::host(balancer.shared.address));
  for (const auto& [dpu, binding] : world.live_bindings())
    if (const api::VpcAttachment* attachment = world.attachments.find(binding.attachment))
      for (const config::SharedAddress& shared : binding.interface().shared)
        private_[attachment->vpc_id()].insert(Prefix::host(shared.address));
}

Result<Ip> AddressBook::allocate(const Request& request, const api::Cluster& cluster) {
  if (request.exact && !any_contains(request.pools, Prefix::host(*request.exact)))
    return error("the address {} is not in {}", *request.exact, join(request.pools));
  const auto pools = request.exact ? std::vector{Prefix::host(*request.exact)} : request.pools;
  if (request.is_public) {
    const auto taken = public_.take({*world_.zone_of(cluster), cluster.meta.id.space, pools});
    return taken ? Result<Ip>(taken->address) : error("{}", taken.error().message);
  }
  std::set<Prefix>& taken = private_[cluster.vpc_id()];
  for (const Prefix& pool : pools) {
    if (pool.host_bits() > 1) taken.insert(Prefix::host(pool.first()));
    if (const auto block = first_free_block(pool, bits_in(pool.family()), taken))
      return taken.insert(*block).first->first();
  }
  return error("no address is free in {}", join(pools));
}

// What is being given up still counts, so that the limits hold at every moment.
Result<Ip> AddressBook::address_for(const kube::Service& service, const Request& request,
                                    const api::Cluster& cluster,
                                    std::vector<api::LoadBalancer>& held) {
  for (const api::LoadBalancer& record : held)
    if (record.uid == service.meta.uid && request.is_met_by(record.shared))
      return record.shared.address;
  if (held.size() >= limits::max_shared_addresses)
    return error("the limit is {} addresses in a cluster", held.size());
  const auto is_public = [](const api::LoadBalancer& one) { return one.shared.is_public; };
  if (request.is_public &&
      std::ranges::count_if(held, is_public) >= cluster.spec.most_public_addresses)
    return error("this cluster may have {} public addresses; ask the platform team for more",
                 cluster.spec.most_public_addresses);
  Result<Ip> address = allocate(request, cluster);
  if (address) held.push_back({.shared = {*address, request.is_public}});
  return address;
}

Balancing AddressBook::plan(const api::Cluster& cluster, const ClusterView& view) {
  Balancing plan;
  std::optional<PodsByNode> pods;
  std::vector<api::LoadBalancer> held = cluster.status.load_balancers;
  for (const kube::Service* service : oldest_first(view.services)) {
    for (const Family family : {Family::v4, Family::v6}) {
      if (std::ranges::count(service->families, family == Family::v4 ? "IPv4" : "IPv6") == 0)
        continue;
      const auto request = Request::of(*service, family, cluster, world_);
      const auto address = request.and_then(
          [&](const Request& one) { return address_for(*service, one, cluster, held); });
      if (!address) {
        plan.refusals[service->meta.uid] = not_ready("NoAddress", "{}", address.error());
        continue;
      }
      plan.records.push_back(
          {service->meta.id.text(), service->meta.uid, {*address, request->is_public}});
      if (!service->is_local || service->selector.empty()) continue;
      if (!pods) pods = ready_pods_of(cluster, view, world_);
      plan.records.back().nodes = nodes_with_pods_of(*service, *pods);
    }
  }
  for (api::LoadBalancer& record : plan.records)
    if (record.nodes) keep_share(*record.nodes, record.shared.address, plan.records.size());
  return plan;
}

std::vector<ServiceChange> plan_services(const api::Cluster& cluster, const ClusterView& view,
                                         const std::map<std::string, Ready>& refusals,
                                         WallTime now) {
  std::vector<ServiceChange> changes;
  for (const kube::Service& service : view.services) {
    if (!service.wants_load_balancer) continue;
    ServiceChange change{service.meta};
    for (const api::LoadBalancer& record : cluster.status.load_balancers)
      if (record.uid == service.meta.uid) change.addresses.push_back(record.shared.address.text());
    const auto refusal = refusals.find(service.meta.uid);
    if (refusal == refusals.end() && change.addresses.empty()) continue;
    kube::Conditions conditions = service.conditions;
    const bool is_news = kube::set_condition(
        conditions, address_condition,
        refusal != refusals.end()
            ? kube::Condition{false, refusal->second.reason, refusal->second.message}
            : kube::Condition{true, "Allocated", "it has " + join(change.addresses)},
        now);
    change.condition = conditions.at(address_condition);
    if (is_news || change.addresses != service.addresses) changes.push_back(std::move(change));
  }
  return changes;
}

std::map<std::string, std::vector<config::SharedAddress>> shared_addresses(const World& world) {
  std::map<Name, std::vector<const api::Machine*>> machines;
  for (const api::Machine& machine : world.machines)
    machines[machine.status.holder.cluster_id()].push_back(&machine);
  std::map<std::string, std::vector<config::SharedAddress>> shared;
  for (const api::Cluster& cluster : world.clusters) {
    for (const api::LoadBalancer& balancer : cluster.status.load_balancers) {
      std::vector<std::string> announcers = announcers_of(balancer, machines[cluster.meta.id]);
      keep_share(announcers, balancer.shared.address, cluster.status.load_balancers.size());
      for (const std::string& machine : announcers) shared[machine].push_back(balancer.shared);
    }
  }
  return shared;
}

}  // namespace nimbus::controller
