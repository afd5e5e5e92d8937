#include "controller/networks/public_ips.h"

#include "controller/addresses/allocator.h"
#include "controller/networks/status.h"

namespace nimbus::controller {
namespace {

using api::PublicIp;

// Its attachment's; or, with none, the only Zone that there is.
const api::Zone* zone_for(const PublicIp& ip, const World& world) {
  const api::VpcAttachment* attachment = world.attachments.find(ip.attachment_id());
  if (const api::Vpc* vpc = attachment ? world.vpcs.find(attachment->vpc_id()) : nullptr)
    return world.zone(vpc->spec.zone);
  return world.zones.size() == 1 ? &*world.zones.begin() : nullptr;
}

Ready no_attachment(const PublicIp& ip) {
  if (ip.spec.attachment.empty()) return not_ready("Unattached", "spec.attachment: it names none");
  return not_ready("AttachmentNotReady", "spec.attachment: {} does not exist, or is in no VPC",
                   ip.spec.attachment);
}

Ready no_address(const PublicIp& ip, const api::Zone* zone) {
  if (zone == nullptr) return no_attachment(ip);
  if (!zone->spec.internet)
    return not_ready("NoInternet", "Zone {} has no public addresses", zone->meta.id.name);
  return not_ready(
      Allocator::exhausted,
      "Zone {} has no public address left; delete another PublicIP, or ask the platform team",
      zone->meta.id.name);
}

Ready readiness(const PublicIp& ip, const LiveBinding& live, const PublicIp* chosen) {
  const auto& [dpu, binding] = live;
  const std::string& name = ip.spec.attachment;
  if (dpu.spec.zone != ip.status.zone)
    return not_ready("ZoneMismatch", "spec.attachment: {} is not in Zone {}", name, ip.status.zone);
  if (!dpu.spec.internet)
    return not_ready("NoInternet", "Zone {} has no public addresses", ip.status.zone);
  if (binding.interface().address(Family::v4) == nullptr)
    return not_ready("NoIpv4Address", "spec.attachment: {} has no IPv4 address", name);
  if (chosen != nullptr && chosen->meta.id != ip.meta.id)
    return not_ready("AttachmentTaken",
                     "spec.attachment: {} has PublicIP {}; move or delete that one", name,
                     chosen->meta.id.name);
  if (binding.interface().public_address != ip.status.address)
    return not_ready("Applying", "waiting for any DPU that had it to confirm that it has let go");
  if (const Ready of_binding = binding_readiness(binding, dpu); !of_binding.ok) return of_binding;
  return is_ready(
      "InForce", fmt::format("it stands for {}{}", name,
                             binding.vpc.public_services
                                 ? ""
                                 : ", within the VPC only: see its ingress.disablePublicServices"));
}

}  // namespace

std::map<Name, const PublicIp*> choose_public_ips(const World& world) {
  const auto bindings = by_attachment(world.live_bindings_in_scope());
  std::map<Name, const PublicIp*> chosen;
  for (const PublicIp* ip : oldest_first(world.in_scope(world.public_ips))) {
    const auto live = bindings.find(ip->attachment_id());
    if (ip->meta.deleting || !ip->status.address || live == bindings.end()) continue;
    const config::Interface& interface = live->second.binding.interface();
    if (live->second.dpu.spec.zone != ip->status.zone || interface.address(Family::v4) == nullptr)
      continue;
    if (!chosen.contains(live->first) || interface.public_address == ip->status.address)
      chosen[live->first] = ip;
  }
  return chosen;
}

std::map<Name, PublicIp::Status> plan_public_ip_statuses(const World& world, WallTime now) {
  std::map<Name, PublicIp::Status> statuses;
  Allocator allocator(world, now);
  auto chosen = choose_public_ips(world);
  const auto bindings = by_attachment(world.live_bindings_in_scope());
  for (const PublicIp* stored : oldest_first(world.in_scope(world.public_ips))) {
    PublicIp ip = *stored;
    PublicIp::Status& status = ip.status;
    const api::Zone* zone = zone_for(ip, world);
    std::optional<Ready> over_quota;
    if (!status.address && !ip.meta.deleting && zone != nullptr && zone->spec.internet) {
      const auto taken =
          allocator.take({*zone, ip.meta.id.namespace_name, zone->spec.internet->public_pool});
      if (taken) {
        status.address = taken->address;
        status.zone = zone->meta.id.name;
      } else if (taken.error().reason == Allocator::over_quota) {
        over_quota = taken.error();
      }
    }

    const auto live = bindings.find(ip.attachment_id());
    if (ip.meta.deleting)
      status.ready = not_ready("Deleting", "waiting for its DPU to confirm");
    else if (!status.address)
      status.ready = over_quota.value_or(no_address(ip, zone));
    else
      status.ready = live == bindings.end() ? no_attachment(ip)
                                            : readiness(ip, live->second, chosen[live->first]);
    statuses[ip.meta.id] = status;
  }
  return statuses;
}

}  // namespace nimbus::controller
