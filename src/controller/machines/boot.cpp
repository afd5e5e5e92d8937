#include "controller/machines/boot.h"

#include "base/crypto.h"

namespace nimbus::controller {
namespace {

std::string source_of(const api::VpcAttachment& attachment) {
  const std::string asked = attachment.spec.image + " " + attachment.spec.user_data;
  return sha256_hex(attachment.meta.uid + asked).substr(0, 16);
}

}  // namespace

std::vector<Mac> macs_of(const api::Machine& machine, Mac first) {
  std::vector<Mac> macs{first};
  for (const api::MachineDpu& dpu : machine.spec.dpus)
    for (const api::HostInterface& interface : dpu.interfaces)
      if (interface.mac != first) macs.push_back(interface.mac);
  return macs;
}

std::optional<api::BootOrder> boot_order(const api::Machine& machine, const World& world) {
  const api::BootOffer& offer = machine.status.boot;
  const api::NodeImage* image = world.images.find(offer.image);
  const auto primary = primary_binding(machine, world);
  if (image == nullptr || !primary) return std::nullopt;
  const api::VpcAttachment* attachment = world.attachments.find(primary->binding.attachment);
  if (!offer.source.empty() && (attachment == nullptr || source_of(*attachment) != offer.source))
    return std::nullopt;
  const config::Interface& interface = primary->binding.interface();
  const api::Bootable& files = image->spec;
  if (world.config_level(primary->dpu.meta.id.name) == 1)
    return api::BootOrder{
        interface.port, {files.kernel, files.image, files.command_line}, offer.data};
  return api::BootOrder{interface.port, files, offer.data, macs_of(machine, interface.mac)};
}

void plan_provisioning(const World& world, DpuPlan& plan) {
  for (auto& [name, spec] : plan.specs) {
    const api::Machine* machine = world.machines.find(spec.machine);
    spec.boot.reset();
    if (machine == nullptr || spec.retired) continue;
    spec.network = network_of(*machine);
    if (const auto primary = primary_binding(*machine, world);
        primary && primary->dpu.meta.id.name == name)
      spec.boot = boot_order(*machine, world);
  }
}

std::string boot_source(const MachineContext& context) {
  const auto primary = primary_binding(context.machine, context.world);
  const api::VpcAttachment* attachment =
      primary ? context.world.attachments.find(primary->binding.attachment) : nullptr;
  if (attachment == nullptr || context.world.images.find(context.image()) == nullptr) return {};
  return source_of(*attachment);
}

// NVIDIA's installer would put the bundle's NIC firmware over the baseline's. It also gives root a
// published password, and lets that in by SSH. A key that the admin has put in the bundle stays.
std::string bundle_config(const std::string& dpu, const std::string& user,
                          const kube::Credentials& bootstrap) {
  return fmt::format(R"(
WITH_NIC_FW_UPDATE=no
bfb_modify_os()
{{
  sed -i -E 's/^(root|ubuntu):[^:]*:/\1:*:/' /mnt/etc/shadow
  [ -s /mnt/root/.ssh/authorized_keys ] || for unit in ssh.service ssh.socket; do
    ln -sf /dev/null /mnt/etc/systemd/system/$unit
  done
  install -d -m 700 /mnt/etc/nimbus/identity
  echo {} | base64 -d >/mnt/etc/nimbus/identity/dpu
  echo {} | base64 -d >/mnt/etc/nimbus/identity/user
  echo {} | base64 -d >/mnt/etc/nimbus/identity/bootstrap.kubeconfig
}}
)",
                     to_base64(dpu), to_base64(user),
                     to_base64(kube::write_kubeconfig(bootstrap, "bootstrap")));
}

}  // namespace nimbus::controller
