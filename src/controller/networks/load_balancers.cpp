#include "controller/networks/load_balancers.h"

#include "controller/addresses/host_addresses.h"
#include "controller/networks/balancer_filters.h"
#include "controller/networks/balancer_holders.h"

namespace nimbus::controller {
namespace {

constexpr const char* type_annotation = "service.beta.kubernetes.io/coreweave-load-balancer-type";
constexpr const char* ips_annotation = "lbipam.cilium.io/ips";
constexpr const char* pool_label = "lb.coreweave.com/address-pool";

// The primary one first.
std::vector<Family> families_of(const kube::Service& service) {
  std::vector<Family> families;
  for (const std::string& name : service.families)
    for (const Family family : {Family::v4, Family::v6})
      if (name == family_name(family) && std::ranges::count(families, family) == 0)
        families.push_back(family);
  return families;
}

// Only a forged one is longer, and its record might not fit in the Cluster.
bool has_valid_names(const api::Meta& meta) {
  return std::ranges::all_of(
      std::array{&meta.id.namespace_name, &meta.id.name, &meta.uid},
      [](const auto* text) { return text->size() <= 63 && is_word(*text, "-"); });
}

Result<std::optional<Ip>> asked_address_of(const kube::Service& service, Family family) {
  const std::string annotated = value_in(service.annotations, ips_annotation);
  const std::string field =
      annotated.empty() ? "spec.loadBalancerIP" : fmt::format("the annotation {}", ips_annotation);
  const std::vector<Family> families = families_of(service);
  std::optional<Ip> asked;
  for (const std::string& text :
       split(annotated.empty() ? service.asked_address : annotated, ',')) {
    if (trim(text).empty()) continue;
    const auto address = Ip::parse(trim(text));
    if (!address) return error("{}: {}", field, address.error());
    if (std::ranges::count(families, address->family()) == 0)
      return error("{}: {} is not of a family in spec.ipFamilies", field, *address);
    if (address->family() != family) continue;
    if (asked) return error("{}: give at most one address of each family", field);
    asked = *address;
  }
  return asked;
}

// The ports on which Nodes may pass a connection to each other, whatever their policies say.
void add_backend_ports(std::set<config::ServicePort>& all, std::set<config::ServicePort> more,
                       Events& problems) {
  std::erase_if(more, [&](const config::ServicePort& port) { return all.contains(port); });
  if (all.size() + more.size() <= limits::max_balancer_ports) return all.merge(more);
  problems.push_back(
      not_ready("LimitExceeded",
                "policies judge its hop between Nodes, as a cluster's load balancers "
                "may have {} target ports in all; remove some",
                limits::max_balancer_ports));
}

// Fills in all of each record but its address. `services` has the Service of each.
void complete_records(Balancing& plan, const std::vector<const kube::Service*>& services,
                      const api::Cluster& cluster, const ClusterView& view,
                      const HolderChooser& holders) {
  const BalancerEndpoints endpoints(view);
  BalancerFilters filters;
  std::set<config::ServicePort> backend_ports;
  std::map<Ip, const api::LoadBalancer*> stored;
  for (const api::LoadBalancer& record : cluster.status.load_balancers)
    stored[record.shared.address] = &record;
  for (size_t i = 0; i < services.size(); ++i) {
    api::LoadBalancer& record = plan.records[i];
    const kube::Service& service = *services[i];
    const Ip address = record.shared.address;
    Events& problems = plan.problems[record.uid];
    record.is_local = service.is_local;
    record.nodes.emplace();
    if (!filters.fill(record.shared, service, problems)) continue;
    const api::LoadBalancer unheld = record;
    holders.choose(
        record, stored.contains(address) ? *stored.at(address) : unheld,
        service.is_local ? endpoints.by_node(service, address.family()) : EndpointsByNode(),
        problems);
    if (!service.is_local)
      add_backend_ports(backend_ports, endpoints.ports(service, address.family()), problems);
  }
  plan.backend_ports.assign(backend_ports.begin(), backend_ports.end());
}

}  // namespace

// For one of a Service's families.
struct LoadBalancerPlanner::Request {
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
          family_name(family),
          pool.empty() ? "" : fmt::format(" named '{}', as the label {} asks", pool, pool_label));
    const auto asked = asked_address_of(service, family);
    if (!asked) return error("{}", asked.error());
    request.exact = *asked;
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
    if (vpc == nullptr || (family == Family::v6 && !cluster.spec.is_dual_stack())) return pools;
    for (const std::string& name :
         (family == Family::v4 ? cluster.spec.v4 : cluster.spec.v6).load_balancers)
      if (const api::VpcPrefix* prefix = vpc->prefix(name);
          prefix != nullptr && (pool.empty() || pool == name))
        pools.push_back(prefix->value);
    return pools;
  }
};

LoadBalancerPlanner::LoadBalancerPlanner(const World& world, WallTime now)
    : world_(world), now_(now), public_(world, now) {
  for (const api::Cluster* cluster : world.with_unconfirmed(world.clusters))
    if (world.is_in_scope(cluster->meta.id))
      for (const api::LoadBalancer& balancer : cluster->status.load_balancers)
        private_[cluster->vpc_id()].insert(Prefix::host(balancer.shared.address));
  for (const auto& [dpu, binding] : world.live_bindings_in_scope())
    if (const api::VpcAttachment* attachment = world.attachments.find(binding.attachment))
      for (const config::SharedAddress& shared : binding.interface().shared)
        private_[attachment->vpc_id()].insert(Prefix::host(shared.address));
}

Result<Ip> LoadBalancerPlanner::allocate(const Request& request, const api::Cluster& cluster) {
  if (request.exact && !any_contains(request.pools, Prefix::host(*request.exact)))
    return error("the address {} is not in {}", *request.exact, join(request.pools));
  const auto pools = request.exact ? std::vector{Prefix::host(*request.exact)} : request.pools;
  if (request.is_public) {
    const auto taken =
        public_.take({*world_.zone_of(cluster), cluster.meta.id.namespace_name, pools});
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
Result<Ip> LoadBalancerPlanner::address_for(const kube::Service& service, const Request& request,
                                            const api::Cluster& cluster,
                                            std::vector<api::LoadBalancer>& held) {
  const std::string name = service.meta.id.text();
  for (const api::LoadBalancer& record : held)
    if (record.uid == service.meta.uid && record.service == name &&
        request.is_met_by(record.shared))
      return record.shared.address;
  if (held.size() >= limits::max_shared_addresses)
    return error("the limit is {} addresses in a cluster", held.size());
  const auto is_public = [](const api::LoadBalancer& one) { return one.shared.is_public; };
  if (request.is_public &&
      std::ranges::count_if(held, is_public) >= cluster.spec.max_public_addresses)
    return error("this cluster may have {} public addresses; ask the platform team for more",
                 cluster.spec.max_public_addresses);
  Result<Ip> address = allocate(request, cluster);
  if (address) held.push_back({.shared = {*address, request.is_public}});
  return address;
}

void LoadBalancerPlanner::add_records(Balancing& plan, const kube::Service& service,
                                      const api::Cluster& cluster,
                                      std::vector<api::LoadBalancer>& held) {
  const std::string& uid = service.meta.uid;
  const size_t others = plan.records.size();
  std::string refusal;
  for (const Family family : families_of(service)) {
    const auto request = Request::of(service, family, cluster, world_);
    const auto address = request.and_then(
        [&](const Request& one) { return address_for(service, one, cluster, held); });
    if (address)
      plan.records.push_back({service.meta.id.text(), uid, {*address, request->is_public}});
    else if (refusal.empty())
      refusal = address.error().what();
  }
  if (!refusal.empty() && service.may_have_one_family && plan.records.size() > others)
    plan.problems[uid].push_back(not_ready("SingleStack", "it has one address: {}", refusal));
  else if (!refusal.empty())
    plan.refusals[uid] = not_ready("NoAddress", "{}", refusal);
  if (service.has_external_ips)
    plan.problems[uid].push_back(
        not_ready("Unsupported", "spec.externalIPs are not routed to Nodes; use its own address"));
}

Balancing LoadBalancerPlanner::plan(const api::Cluster& cluster, const ClusterView& view) {
  Balancing plan;
  std::vector<api::LoadBalancer> held = cluster.status.load_balancers;
  std::vector<const kube::Service*> services;
  for (const kube::Service* service : oldest_first(view.services)) {
    if (!service->wants_load_balancer || !has_valid_names(service->meta)) continue;
    add_records(plan, *service, cluster, held);
    services.resize(plan.records.size(), service);
  }
  if (!services.empty())
    complete_records(plan, services, cluster, view,
                     HolderChooser(cluster, view, world_, services.size(), now_));
  return plan;
}

}  // namespace nimbus::controller
