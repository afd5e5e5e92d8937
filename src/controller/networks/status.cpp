#include "controller/networks/status.h"

#include <set>

#include "controller/addresses/public_prefixes.h"
#include "controller/model/backend.h"
#include "controller/model/not_found.h"
#include "controller/networks/encryption.h"
#include "net/dns.h"

namespace nimbus::controller {
namespace {

// What the DPUs and attachments say about one VPC.
struct Usage {
  int attachments = 0;
  std::optional<Vni> bound_vni;
  std::optional<Name> lagging;  // An attachment whose DPU does not enforce this generation.
  std::vector<std::string> clusters;
  std::vector<std::string> allocated_prefixes;
};

class Vnis {
 public:
  explicit Vnis(const World& world) : world_(world) {}

  std::optional<Vni> next_in(const api::Range& range) {
    if (next_.empty()) load(world_);
    for (uint32_t& vni = next_.try_emplace(range.first, range.first).first->second;
         vni <= range.last; ++vni)
      if (taken_.insert(Vni{vni}).second) return Vni{vni};
    return std::nullopt;
  }

 private:
  // Most passes give out none, so this waits for the first.
  void load(const World& world) {
    for (const api::Vpc* vpc : world.with_unconfirmed(world.vpcs))
      if (const auto vni = vpc->status.vni) taken_.insert(*vni);
    for (const api::Dpu* dpu : world.with_unconfirmed(world.dpus))
      for (const api::Binding* binding : dpu->spec.all_bindings()) {
        taken_.insert(binding->vpc.vni);
        for (const config::Peer& peer : binding->vpc.peers) taken_.insert(peer.vni);
      }
    for (const api::Zone& zone : world.zones)
      if (zone.spec.internet) taken_.insert(zone.spec.internet->vni);
  }

  const World& world_;
  std::set<Vni> taken_;
  std::map<uint32_t, uint32_t> next_;  // By the start of a range. All between are taken.
};

std::map<std::string, Usage> usage_by_uid(const World& world) {
  std::map<std::string, Usage> usage;
  std::map<std::string, int64_t> generations;
  for (const api::Vpc* vpc : world.in_scope(world.vpcs))
    generations[vpc->meta.uid] = vpc->meta.generation;
  for (const api::Dpu& dpu : world.dpus_in_scope()) {
    for (const api::Binding& binding : dpu.spec.bindings) {
      if (!world.is_in_scope(binding.attachment)) continue;
      Usage& of_vpc = usage[binding.vpc_uid];
      of_vpc.bound_vni = binding.vpc.vni;
      if (binding.releasing) continue;
      ++of_vpc.attachments;
      if (binding.vpc_generation != generations[binding.vpc_uid] || !dpu.has_applied(binding.since))
        of_vpc.lagging = binding.attachment;
    }
  }
  for (const api::Cluster* cluster : world.in_scope(world.clusters)) {
    const api::Vpc* vpc = world.vpcs.find(cluster->vpc_id());
    if (vpc == nullptr) continue;
    Usage& of_vpc = usage[vpc->meta.uid];
    of_vpc.clusters.push_back(cluster->meta.id.name);
    std::ranges::move(cluster->spec.prefix_names(), std::back_inserter(of_vpc.allocated_prefixes));
  }
  return usage;
}

Ready vpc_readiness(const api::Vpc& vpc, const api::Zone* zone, const Usage& usage,
                    const World& world) {
  if (vpc.meta.deleting) return not_ready("Deleting", "waiting for its DPUs to confirm");
  if (zone == nullptr) return zone_not_found(vpc.spec.zone, world);
  if (!vpc.status.vni)
    return not_ready("ZoneFull", "spec.zone: {} has no VNI left; ask the platform team to add some",
                     vpc.spec.zone);
  if (const auto overlap = find_overlap(vpc)) return *overlap;
  // A Machine that joins later is its attachment's concern, and does not unsettle the VPC.
  const Ready& before = vpc.status.ready;
  const bool settled = before.ok && before.observed_generation == vpc.meta.generation;
  if (usage.lagging && !settled)
    return not_ready("Updating", "attachment {} does not have this change yet; see its status",
                     usage.lagging->name);
  return is_ready("InForce", "it can take Machines");
}

std::string state_of(const api::Vpc& vpc, const Ready& ready) {
  if (vpc.meta.deleting) return "STATUS_DELETING";
  if (ready.ok) return "STATUS_READY";
  const bool never_ready = vpc.status.state.empty() || vpc.status.state == "STATUS_CREATING";
  return never_ready ? "STATUS_CREATING" : "STATUS_UPDATING";
}

std::vector<api::Vpc::PrefixState> prefix_states_of(const api::Vpc& vpc,
                                                    const std::vector<std::string>& allocated) {
  std::vector<api::Vpc::PrefixState> states;
  const bool usable = vpc.status.vni && !find_overlap(vpc);
  for (const api::VpcPrefix& prefix : vpc.spec.vpc_prefixes) {
    const char* state =
        std::ranges::count(allocated, prefix.name) > 0 ? "STATUS_ALLOCATED" : "STATUS_AVAILABLE";
    states.push_back({prefix.name, usable ? state : "STATUS_PENDING_ALLOCATION"});
  }
  return states;
}

Ready with_shortage(Ready ready, const api::Binding& binding, const api::Dpu& dpu) {
  const config::Interface& interface = binding.interface();
  const auto reported = dpu.status.shortages.find(interface.link_name());
  if (!ready.ok) return ready;
  if (reported != dpu.status.shortages.end() && reported->second == api::shortage::nat_ports)
    return is_ready(reported->second,
                    "every NAT port is in use towards some destination, so new connections to that "
                    "are dropped; close some, or use a PublicIP");
  if (reported != dpu.status.shortages.end())
    return is_ready(api::shortage::flows,
                    "its share of the DPU's flows is used up, so new connections are dropped");
  if (dpu.spec.internet && interface.has_ipv4() && !interface.nat && binding.vpc.public_access)
    return is_ready(api::shortage::nat_pool,
                    "it is in the VPC, but the Zone, or the tenant's quota, has no NAT ports left "
                    "for it; ask the platform team, or use a PublicIP");
  return ready;
}

api::VpcAttachment::Status status_of(const api::Binding& binding, const api::Dpu& dpu) {
  const config::Interface& interface = binding.interface();
  api::VpcAttachment::Status status{
      .ready = with_shortage(binding_readiness(binding, dpu), binding, dpu),
      .interface = interface.port,
      .vlan = interface.vlan,
      .primary = interface.primary,
      .routed = interface.routed,
      .attached = interface.attached,
      .nat = interface.nat,
      .public_address = interface.public_address,
      .extra_nat = interface.extra_nat};
  if (!binding.vpc.domains.empty())
    status.dns_name = binding.attachment.name + "." + binding.vpc.domains.front();
  if (!dns::is_name(status.dns_name)) status.dns_name.clear();
  for (const config::HostAddress& host : interface.addresses)
    status.addresses.push_back(host.address);
  return status;
}

std::map<std::string, api::PKey> partition_keys_of(const api::Vpc& vpc, const World& world) {
  std::map<std::string, api::PKey> keys;
  for (const api::Fabric& fabric : world.fabrics)
    if (const api::Fabric::Partition* partition = fabric.partition_of(vpc.meta.uid))
      keys[fabric.meta.id.name] = partition->pkey;
  return keys;
}

bool awaits_its_partition(const api::VpcAttachment& attachment, const World& world) {
  const api::Machine* machine = world.machines.find(attachment.spec.machine);
  if (machine == nullptr || managed_fabrics_of(*machine, world).empty()) return false;
  return std::ranges::any_of(partitioned_vpcs_of(*machine, world), [&](const api::Vpc* vpc) {
    return vpc->meta.id == attachment.vpc_id() &&
           std::ranges::count(machine->status.backend.vpc_uids, vpc->meta.uid) == 0;
  });
}

}  // namespace

Ready binding_readiness(const api::Binding& binding, const api::Dpu& dpu) {
  const Ready& of_dpu = dpu.status.ready;
  // A DPU's own message may name other things, so tenants get only the kind of trouble.
  if (of_dpu.reason == api::dpu_reason::dataplane_down ||
      of_dpu.reason == api::dpu_reason::fabric_down ||
      of_dpu.reason == api::dpu_reason::config_refused)
    return not_ready("DpuNotReady", "the DPU of {} reports {}; ask the platform team",
                     dpu.spec.machine, of_dpu.reason);
  if (!dpu.has_applied(binding.since))
    return not_ready("Applying", "waiting for the DPU of {}", dpu.spec.machine);
  if (binding.pending_nat && !binding.interface().nat)
    return not_ready("Applying", "waiting for the other DPUs on its NAT address");
  return is_ready("InForce", fmt::format("{} of {} is in the VPC", binding.interface().link_name(),
                                         dpu.spec.machine));
}

std::optional<Ready> find_overlap(const api::Vpc& vpc) {
  const std::optional<Prefix> hosts = vpc.status.default_host_prefix;
  for (size_t i = 0; i < vpc.spec.vpc_prefixes.size(); ++i)
    if (const Prefix& value = vpc.spec.vpc_prefixes[i].value; hosts && hosts->overlaps(value))
      return not_ready("PrefixOverlap",
                       "spec.vpcPrefixes[{}].value: {} overlaps the Zone's default host prefix "
                       "({}); choose a range outside it",
                       i, value, *hosts);
  return std::nullopt;
}

std::map<Name, api::Vpc::Status> plan_vpc_statuses(const World& world, WallTime now) {
  std::map<Name, api::Vpc::Status> statuses;
  auto usage = usage_by_uid(world);
  Vnis vnis(world);
  PublicPrefixes public_prefixes(world, now);
  const Agreement agreement(world);
  for (const api::Vpc* stored : oldest_first(world.in_scope(world.vpcs))) {
    if (is_unreadable(world.zone(stored->spec.zone))) continue;
    api::Vpc vpc = *stored;
    api::Vpc::Status& status = vpc.status;
    Usage& used = usage[vpc.meta.uid];
    status.encryption = agreement.next_mode(vpc);
    if (const auto laggard = agreement.laggard(vpc.meta.uid, status.encryption))
      used.lagging = laggard;
    const api::Zone* zone = world.zone(vpc.spec.zone);
    if (zone != nullptr && !status.vni && !vpc.meta.deleting) {
      status.vni = used.bound_vni ? used.bound_vni : vnis.next_in(zone->spec.vnis);
      if (vpc.spec.host_prefixes.empty() && !vpc.spec.host_prefix)
        status.default_host_prefix = zone->spec.default_host_prefix;
    }
    if (status.ready.observed_generation != vpc.meta.generation)
      status.updated_at = vpc.meta.generation == 1 ? vpc.meta.created : timestamp(now);
    status.id = vpc.meta.uid;
    status.created_at = vpc.meta.created;
    status.attachments = used.attachments;
    status.ready = vpc_readiness(vpc, zone, used, world);
    if (const auto refusal = public_prefixes.grant(vpc, zone); refusal && status.ready.ok)
      status.ready = *refusal;
    status.state = state_of(vpc, status.ready);
    status.prefix_states = prefix_states_of(vpc, used.allocated_prefixes);
    status.clusters = used.clusters;
    status.partition_keys = partition_keys_of(vpc, world);
    statuses[vpc.meta.id] = status;
  }
  return statuses;
}

std::map<Name, api::VpcAttachment::Status> plan_attachment_statuses(const World& world,
                                                                    const Refusals& refusals) {
  std::map<std::string, api::VpcAttachment::Status> bound;  // By the attachment's UID.
  for (const auto& [dpu, binding] : world.live_bindings_in_scope())
    bound[binding.attachment_uid] = status_of(binding, dpu);

  std::map<Name, api::VpcAttachment::Status> statuses;
  for (const api::VpcAttachment* attachment : world.in_scope(world.attachments)) {
    api::VpcAttachment::Status& status = statuses[attachment->meta.id] =
        std::move(bound[attachment->meta.uid]);
    if (refusals.contains(attachment->meta.id))
      status.ready = refusals.at(attachment->meta.id);
    else if (!attachment->spec.image.empty() &&
             world.images.find(attachment->spec.image) == nullptr)
      status.ready = image_not_found(attachment->spec.image, world);
    else if (status.interface.empty())
      status.ready = not_ready("Applying", "waiting for the DPU of {}", attachment->spec.machine);
    else if (status.ready.ok && awaits_its_partition(*attachment, world))
      status.ready = not_ready("Applying",
                               "waiting for the InfiniBand ports of {} to join the VPC's partition",
                               attachment->spec.machine);
  }
  return statuses;
}

}  // namespace nimbus::controller
