#include "controller/networks/internet.h"

#include "controller/addresses/nat_blocks.h"
#include "controller/networks/balancer_holders.h"
#include "controller/networks/bindings.h"
#include "controller/networks/cluster_network.h"
#include "controller/networks/public_ips.h"

namespace nimbus::controller {
namespace {

// A DPU sends everything to a border. Only an edge needs to know the pools.
std::optional<api::DpuInternet> internet_of(const std::string& name, const api::Dpu::Spec& dpu,
                                            const World& world) {
  const api::Zone* zone = world.zone(dpu.zone);
  if (dpu.retired || zone == nullptr || !zone->spec.internet) return std::nullopt;
  const api::ZoneInternet& settings = *zone->spec.internet;
  api::DpuInternet internet{.vni = settings.vni, .mtu = settings.mtu};
  for (const api::Border& border : settings.borders) {
    if (!dpu.is_edge()) {
      internet.borders.push_back(
          {border.vtep, {config::default_routes.begin(), config::default_routes.end()}});
    } else if (border.name == name && border.edge) {
      internet.edge = border.edge->link;
      if (world.config_level(name) == 1) internet.edge->capacity_mbps = 0;
      internet.prefixes = settings.pools();
    }
  }
  return internet;
}

class Planner {
 public:
  Planner(const World& world, DpuPlan& plan, WallTime now)
      : world_(world),
        plan_(plan),
        nat_blocks_(world, now),
        on_dpus_(world),
        public_ips_(choose_public_ips(world)),
        balancers_(plan_node_balancers(world, now)) {}

  void run() {
    for (auto& [name, spec] : plan_.specs) {
      spec.internet = internet_of(name, spec, world_);
      if (const api::Dpu* stored = world_.dpus.find(name))
        std::erase_if(spec.withdrawals,
                      [&](const api::Withdrawal& one) { return stored->has_applied(one.since); });
    }
    change_live_bindings(
        world_, plan_, [&](api::Dpu::Spec& dpu, api::Binding& binding) { connect(dpu, binding); });
    for (auto& [name, spec] : plan_.specs)
      for (api::Withdrawal& withdrawal : spec.withdrawals)
        if (withdrawal.since == 0) withdrawal.since = world_.next_generation(name);
  }

 private:
  void connect(api::Dpu::Spec& dpu, api::Binding& binding) {
    const api::VpcAttachment& attachment = *world_.attachments.find(binding.attachment);
    const api::Vpc* vpc = world_.vpcs.find(attachment.vpc_id());
    const api::Zone* zone = world_.zone(dpu.zone);
    const api::ZoneInternet* settings = dpu.internet ? &*zone->spec.internet : nullptr;
    binding.vpc.public_access = !vpc->spec.disable_public_access;
    binding.vpc.public_services = !vpc->spec.disable_public_services;
    if (zone != nullptr) {
      binding.vpc.services = zone->spec.service_endpoints;
      if (const api::Cluster* cluster = cluster_of(attachment, world_))
        binding.vpc.services.push_back(control_plane_of(*cluster));
    }

    config::Interface& interface = binding.interface();
    interface.public_prefixes = settings != nullptr ? interface.prefixes() : std::vector<Prefix>();
    std::erase_if(interface.public_prefixes, [&](const Prefix& prefix) {
      return !any_contains(vpc->status.public_prefixes, prefix);
    });
    // Even with no public access, as the Zone's service endpoints may be beyond the border.
    nat_blocks_.assign(dpu, binding, settings != nullptr ? zone : nullptr);
    const auto ip = public_ips_.find(binding.attachment);
    assign_public_address(
        dpu, interface,
        settings != nullptr && ip != public_ips_.end() ? ip->second->status.address : std::nullopt);
    assign_shared_addresses(dpu, interface, attachment, settings != nullptr);
  }

  void assign_shared_addresses(api::Dpu::Spec& dpu, config::Interface& interface,
                               const api::VpcAttachment& attachment, bool has_internet) const {
    NodeBalancers wanted;
    if (const auto found = balancers_.find(dpu.machine);
        found != balancers_.end() && cluster_of(attachment, world_) != nullptr)
      wanted = found->second;
    interface.backends = wanted.backends;
    std::erase_if(wanted.shared, [&](const auto& one) { return one.is_public && !has_internet; });
    for (const config::SharedAddress& before : std::exchange(interface.shared, wanted.shared))
      if (before.is_public && interface.find_shared(before.address) == nullptr)
        dpu.withdrawals.push_back({whole(before.address.v4())});
  }

  void assign_public_address(api::Dpu::Spec& dpu, config::Interface& interface,
                             std::optional<Ip4> wanted) {
    if (interface.public_address == wanted) return;
    if (interface.public_address)
      dpu.withdrawals.push_back({whole(*std::exchange(interface.public_address, std::nullopt))});
    Allocations& held = on_dpus_.in(dpu.zone);
    if (!wanted || !held.is_free(whole(*wanted))) return;
    interface.public_address = wanted;
    held.add(whole(*wanted));
  }

  const World& world_;
  DpuPlan& plan_;
  NatBlocks nat_blocks_;
  AllocationsOnDpus on_dpus_;  // Without the PublicIPs that no DPU has.
  std::map<Name, const api::PublicIp*> public_ips_;
  std::map<std::string, NodeBalancers> balancers_;  // By Machine.
};

}  // namespace

void plan_internet(const World& world, DpuPlan& plan, WallTime now) {
  Planner(world, plan, now).run();
}

}  // namespace nimbus::controller
