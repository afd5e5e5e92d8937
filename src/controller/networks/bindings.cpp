#include "controller/networks/bindings.h"

#include "controller/addresses/host_addresses.h"
#include "controller/model/backend.h"
#include "controller/model/frozen.h"
#include "controller/networks/cluster_network.h"
#include "controller/networks/dpus.h"
#include "controller/networks/status.h"

namespace nimbus::controller {
namespace {

using api::Binding;

constexpr uint16_t first_vlan = 101;

template <class T>
using Decision = tl::expected<T, Ready>;

template <class... Args>
tl::unexpected<Ready> refuse(const char* reason, fmt::format_string<Args...> message,
                             Args&&... args) {
  return tl::unexpected(not_ready(reason, message, std::forward<Args>(args)...));
}

// An attachment that its tenant has the right to.
struct Claim {
  const api::VpcAttachment& attachment;
  const api::Machine& machine;
  const api::Vpc& vpc;
  const api::Cluster* cluster;  // If this is what makes the Machine its Node.
};

Decision<Claim> claim_of(const api::VpcAttachment& attachment, const World& world) {
  const std::string& tenant = attachment.meta.id.namespace_name;
  if (attachment.meta.deleting) return refuse("Detaching", "waiting for its DPU to confirm");
  const api::Machine* machine = world.machines.find(attachment.spec.machine);
  const bool is_held = machine != nullptr && world.holds(tenant, *machine);
  if (!is_held && machine != nullptr && machine->spec.tenant == tenant)
    return refuse("MachineNotReady", "spec.machine: {} is yours, but has yet to be delivered",
                  attachment.spec.machine);
  // One answer for both, so that a tenant cannot learn which Machines exist.
  if (!is_held)
    return refuse("MachineNotHeld",
                  "spec.machine: tenant {} holds no Machine named {}; name one of yours, or ask "
                  "the platform team for it",
                  tenant, attachment.spec.machine);
  const api::Vpc* vpc = world.vpcs.find(attachment.vpc_id());
  if (vpc == nullptr || vpc->meta.deleting)
    return tl::unexpected(vpc_not_found(attachment.vpc_id()));
  if (is_unreadable(&attachment) || is_unreadable(vpc) || is_frozen(*machine, world))
    return refuse(
        "Frozen",
        "nothing changes while an object that it rests on cannot be read; ask the platform team");
  if (api::zone_object_name(vpc->spec.zone) != api::zone_object_name(machine->spec.zone))
    return refuse("ZoneMismatch", "spec.vpc: {} is in Zone {}; use a VPC in {}, where {} is",
                  attachment.spec.vpc, vpc->spec.zone, machine->spec.zone, attachment.spec.machine);
  return Claim{attachment, *machine, *vpc, cluster_of(attachment, world)};
}

const api::HostInterface* find_interface(const api::Machine& machine, const std::string& dpu,
                                         const std::string& port) {
  for (const api::MachineDpu& listed : machine.spec.dpus)
    for (const api::HostInterface& interface : listed.interfaces)
      if (listed.name == dpu && interface.name == port) return &interface;
  return nullptr;
}

// The schema keeps a VPC's own prefixes apart, so only the nearest on either side can overlap.
const Prefix* overlap_in(const std::vector<Prefix>& sorted_space, const Prefix& prefix) {
  const auto next = std::ranges::lower_bound(sorted_space, prefix);
  if (next != sorted_space.begin() && std::prev(next)->overlaps(prefix)) return &*std::prev(next);
  return next != sorted_space.end() && next->overlaps(prefix) ? &*next : nullptr;
}

class Binder {
 public:
  Binder(const World& world, DpuPlan& plan) : world_(world), plan_(plan) {
    for (const auto& [dpu, spec] : plan.specs) {
      dpus_of_[spec.machine].push_back(dpu);
      for (const Binding& binding : spec.bindings) hold(binding);
    }
    for (const api::Dpu* dpu : world.with_unconfirmed(Objects<api::Dpu>()))
      for (const Binding& binding : dpu->spec.bindings)
        if (world.is_in_scope(binding.attachment)) hold(binding);
    for (const api::Zone& zone : world.zones)
      for (const api::ForeignVtep& foreign : zone.spec.foreign_vteps) reserve(foreign, zone);
  }

  Refusals run() {
    for (const api::Dpu& dpu : world_.dpus_in_scope())
      if (plan_.specs.contains(dpu.meta.id.name)) release_unwanted(dpu);
    Refusals refusals;
    for (const api::VpcAttachment* attachment : oldest_first(world_.in_scope(world_.attachments)))
      if (const auto bound = claim_of(*attachment, world_).and_then([&](const Claim& claim) {
            return bind(claim);
          });
          !bound)
        refusals[attachment->meta.id] = bound.error();
    return refusals;
  }

 private:
  struct Placed {
    std::string dpu;
    Binding* binding;
  };

  void hold(const Binding& binding) {
    for (const Prefix& block : binding.interface().prefixes())
      taken_[binding.vpc_uid].insert(block);
  }

  void reserve(const api::ForeignVtep& foreign, const api::Zone& zone) {
    if (const api::Vpc* vpc = world_.vpc_of(foreign, zone))
      taken_[vpc->meta.uid].insert(foreign.member.prefixes.begin(), foreign.member.prefixes.end());
  }

  bool is_wanted(const Binding& binding, const std::string& dpu) const {
    const api::VpcAttachment* attachment = world_.attachments.find(binding.attachment);
    if (attachment == nullptr || attachment->meta.uid != binding.attachment_uid) return false;
    const auto claim = claim_of(*attachment, world_);
    return claim && claim->vpc.meta.uid == binding.vpc_uid &&
           find_interface(claim->machine, dpu, binding.interface().port) != nullptr;
  }

  void release_unwanted(const api::Dpu& dpu) {
    const std::string& name = dpu.meta.id.name;
    api::Dpu::Spec& spec = plan_.specs.at(name);
    std::erase_if(spec.bindings, [&](const Binding& binding) {
      return binding.releasing && dpu.has_applied(binding.since);
    });
    for (Binding& binding : spec.bindings) {
      if (binding.releasing || (!spec.retired && is_wanted(binding, name))) continue;
      binding.releasing = true;
      binding.since = world_.next_generation(name);
    }
  }

  std::vector<Placed> bindings_of(const api::Machine& machine) {
    std::vector<Placed> all;
    for (const std::string& dpu : dpus_of_[machine.meta.id.name])
      for (Binding& binding : plan_.specs.at(dpu).bindings) all.push_back({dpu, &binding});
    return all;
  }

  Decision<void> bind(const Claim& claim) {
    std::vector<Placed> others = bindings_of(claim.machine);
    const auto own = std::ranges::find_if(others, [&](const Placed& placed) {
      return placed.binding->attachment_uid == claim.attachment.meta.uid &&
             !placed.binding->releasing;
    });
    if (own == others.end()) return add(claim, others);
    const auto [dpu, binding] = *own;
    others.erase(own);
    Binding kept = *binding;
    kept.interface().mac = find_interface(claim.machine, dpu, kept.interface().port)->mac;
    auto wanted = render(claim, std::move(kept), others);
    if (!wanted) return tl::unexpected(wanted.error());
    if (*wanted != *binding) wanted->since = world_.next_generation(dpu);
    *binding = std::move(*wanted);
    return {};
  }

  Decision<void> add(const Claim& claim, const std::vector<Placed>& others) {
    const std::string& machine = claim.machine.meta.id.name;
    for (const auto& [dpu, other] : others)
      if (other->releasing)
        return refuse("MachineBusy", "waiting for the DPU of {} to confirm an earlier detachment",
                      machine);
    if (!claim.machine.is_managed() && others.empty() && !may_be_handed_over(claim.machine, world_))
      return refuse("MachineNotReady",
                    "spec.machine: {} is not yet kept apart from other tenants on its back-end "
                    "fabric; the platform team can see why",
                    machine);
    if (is_a_node(claim) && claim.cluster == nullptr && !has_primary(others))
      return refuse("MachineBusy", "waiting for {} to join the VPC of its cluster", machine);
    for (const api::MachineDpu& dpu : claim.machine.spec.dpus) {
      if (world_.dpus.find(dpu.name) == nullptr && !plan_.specs.contains(dpu.name) &&
          !find_dpu_conflict(claim.machine, world_))
        return refuse("Applying", "waiting for the DPU of {}", machine);
      if (std::ranges::count(dpus_of_[machine], dpu.name) == 0 || plan_.specs.at(dpu.name).retired)
        return refuse("MachineNotReady", "spec.machine: {} is not set up; ask the platform team",
                      machine);
      for (const api::HostInterface& interface : dpu.interfaces) {
        const auto has_it = [&](const Placed& other) {
          return other.dpu == dpu.name && other.binding->interface().link_name() == interface.name;
        };
        if (std::ranges::none_of(others, has_it) &&
            plan_.specs.at(dpu.name).bindings.size() < limits::max_host_ports)
          return place(claim, dpu.name, {interface.name, interface.mac, false}, others);
      }
    }
    return add_on_a_vlan(claim, others);
  }

  // On the primary interface: its carrier is the least likely to drop for a new lease, and its DPU
  // is the one that tells the host of its VLANs.
  Decision<void> add_on_a_vlan(const Claim& claim, const std::vector<Placed>& others) {
    const std::string& machine = claim.machine.meta.id.name;
    const auto primary = std::ranges::find_if(
        others, [](const Placed& other) { return other.binding->interface().primary; });
    const api::Dpu* dpu = primary != others.end() ? world_.dpus.find(primary->dpu) : nullptr;
    if (dpu == nullptr || world_.config_level(primary->dpu) == 1 ||
        !has_room_for_a_binding(*dpu, plan_.specs.at(primary->dpu), true))
      return refuse("NoFreeInterface",
                    "spec.machine: every interface of {} is in a VPC, and its DPU can take no "
                    "further VLAN; delete another attachment",
                    machine);
    const config::Interface& parent = primary->binding->interface();
    config::Interface tagged{
        .port = parent.port, .mac = parent.mac, .primary = false, .vlan = first_vlan};
    const auto has_its_tag = [&](const Placed& other) {
      return other.binding->interface().vlan == tagged.vlan;
    };
    while (std::ranges::any_of(others, has_its_tag)) ++tagged.vlan;
    return place(claim, primary->dpu, tagged, others);
  }

  Decision<void> place(const Claim& claim, const std::string& dpu,
                       const config::Interface& interface, const std::vector<Placed>& others) {
    auto binding = render(claim, {.vpc = {.interfaces = {interface}}}, others);
    if (!binding) return tl::unexpected(binding.error());
    binding->since = world_.next_generation(dpu);
    plan_.specs.at(dpu).bindings.push_back(std::move(*binding));
    return {};
  }

  static bool is_a_node(const Claim& claim) { return !claim.machine.status.holder.cluster.empty(); }

  static bool has_primary(const std::vector<Placed>& others) {
    return std::ranges::any_of(others, [](const Placed& other) {
      return !other.binding->releasing && other.binding->interface().primary;
    });
  }

  // A host has one routing table, so it could not tell overlapping VPCs apart.
  static Decision<void> check_neighbours(const Claim& claim, std::vector<Prefix> space,
                                         const std::vector<Placed>& others) {
    std::ranges::sort(space);
    for (const auto& [dpu, other] : others) {
      if (other->releasing) continue;
      if (other->vpc_uid == claim.vpc.meta.uid)
        return refuse(
            "AlreadyAttached",
            "spec.machine: attachment {} already joins {} to this VPC; delete one of them",
            other->attachment.name, claim.machine.meta.id.name);
      for (const Prefix& theirs : other->vpc.prefixes)
        if (const Prefix* ours = overlap_in(space, theirs))
          return refuse("VpcsOverlap",
                        "spec.vpc: {} overlaps {} of VPC {}, which {} is also in; give one "
                        "Machine only VPCs with separate ranges",
                        *ours, theirs, other->vpc.name, claim.machine.meta.id.name);
    }
    return {};
  }

  // It leaves alone the parts of `binding` that other planners decide.
  Decision<Binding> render(const Claim& claim, Binding binding, const std::vector<Placed>& others) {
    config::Interface& interface = binding.interface();
    const api::Vpc& vpc = claim.vpc;
    const api::Zone* zone = world_.zone(vpc.spec.zone);
    const std::optional<Vni> vni = vpc.status.vni;
    if (zone == nullptr || !vni || find_overlap(vpc))
      return refuse("VpcNotReady", "spec.vpc: {} is not Ready; its status says why",
                    vpc.meta.id.name);
    std::vector<Prefix> space = vpc.address_space();
    // What it has already was checked when it got that, and its neighbours have been since.
    if (binding.vpc_uid.empty() || binding.vpc.prefixes != space)
      if (auto checked = check_neighbours(claim, space, others); !checked)
        return tl::unexpected(checked.error());
    interface.primary =
        interface.vlan == 0 &&
        (is_a_node(claim) ? claim.cluster != nullptr : interface.primary || !has_primary(others));
    interface.boots = interface.primary && claim.machine.is_managed();
    std::vector<api::HostPrefix> shares = vpc.host_prefixes();
    if (claim.cluster != nullptr)
      std::ranges::move(pod_prefixes(*claim.cluster, vpc), std::back_inserter(shares));
    auto addressed = with_addresses(interface, vpc, shares, *zone, taken_[vpc.meta.uid]);
    if (!addressed) return refuse("PrefixFull", "{}", addressed.error());

    interface = std::move(*addressed);
    interface.id = binding.attachment_uid = claim.attachment.meta.uid;
    binding.attachment = claim.attachment.meta.id;
    binding.vpc_uid = vpc.meta.uid;
    binding.vpc_generation = vpc.meta.generation;
    binding.vpc.name = vpc.meta.id.text();
    binding.vpc.vni = *vni;
    binding.vpc.encryption = {vpc.status.encryption};
    if (binding.vpc.needs_keys()) binding.vpc.encryption.id = vpc.meta.uid;
    const api::NetworkSettings settings = network_of(claim.machine).value_or(zone->spec.network);
    binding.vpc.mtu = host_mtu(settings.mtu, vpc.status.encryption);
    binding.vpc.lease_seconds = settings.lease_seconds;
    binding.vpc.dns = vpc.spec.dns;
    if (binding.vpc.dns.servers.empty()) binding.vpc.dns.servers = zone->spec.resolvers;
    binding.vpc.prefixes = std::move(space);
    hold(binding);
    return binding;
  }

  const World& world_;
  DpuPlan& plan_;
  std::map<std::string, std::vector<std::string>> dpus_of_;  // By Machine.
  std::map<std::string, std::set<Prefix>> taken_;            // By the VPC's UID.
};

}  // namespace

unsigned host_mtu(unsigned mtu, config::EncryptionMode encryption) {
  constexpr unsigned room_for_esp = (config::esp_overhead + 3) / 4 * 4;
  return encryption == config::EncryptionMode::none ? mtu
                                                    : std::max(mtu - room_for_esp, limits::min_mtu);
}

bool has_room_for_a_binding(const api::Dpu& dpu, const api::Dpu::Spec& planned, bool is_tagged) {
  const std::vector<const Binding*> all = planned.all_bindings();
  size_t ports = dpu.status.uplinks.size() + dpu.status.host_ports.size();
  for (const Binding* binding : all) ports += binding->interface().vlan != 0 ? 1 : 0;
  const size_t internet_links = planned.is_edge() ? 1 : 0;
  return all.size() + internet_links < limits::max_host_ports && (!is_tagged || ports < max_ports);
}

Refusals plan_bindings(const World& world, DpuPlan& plan) { return Binder(world, plan).run(); }

void change_live_bindings(const World& world, DpuPlan& plan, const BindingChange& change) {
  for (auto& [dpu, spec] : plan.specs) {
    for (Binding& binding : spec.bindings) {
      if (binding.releasing || !world.is_in_scope(binding.attachment)) continue;
      const Binding before = binding;
      change(spec, binding);
      if (binding != before) binding.since = world.next_generation(dpu);
    }
  }
}

}  // namespace nimbus::controller
