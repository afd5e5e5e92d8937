#include "controller/runtime/jobs/baselines.h"

#include "api/boot_script.h"
#include "attestation/authenticode.h"
#include "base/crypto.h"
#include "controller/machines/boot.h"
#include "controller/machines/programs.h"

namespace nimbus::controller {
namespace {

// Servers of one instance type may still differ in their cards.
constexpr size_t max_peers = 8;

// What booting the image that its DPU serves must add. It is worked out from the files themselves.
Measurements measurements_of_image(const MachineContext& context,
                                   const Dependencies& dependencies) {
  constexpr int loaders = attestation::pcr::loaders;
  constexpr int files = attestation::pcr::files;
  const auto order = boot_order(context.machine, context.world);
  if (!order) fail("its DPU is serving it no image");
  const api::Bootable& image = order->files;
  Measurements known{{files, image.kernel.sha256}, {files, image.image.sha256}};
  for (const Family family : {Family::v4, Family::v6})
    known.push_back({files, sha256_hex(grub_config(*order, family))});
  for (const auto& program : {image.shim, image.grub, std::optional(image.kernel)}) {
    if (!program) continue;
    const std::string path =
        http::download({.artifact = *program, .directory = dependencies.cache_directory},
                       dependencies.http, dependencies.scheduler());
    known.push_back({loaders, to_hex(attestation::authenticode_digest(read_file(path)))});
  }
  return known;
}

// What other Machines have passed with, that have the firmware which this one has been given.
Measurements measurements_of_peers(const MachineContext& context, const kube::Client& management) {
  const std::string firmware = firmware_digest(context.status().target());
  Measurements known;
  size_t peers = 0;
  for (const api::Machine& other : context.world.machines) {
    if (!api::is_at_rest(other.status.state) || other.status.host.firmware != firmware ||
        other.spec.instance_type != context.machine.spec.instance_type)
      continue;
    if (const auto record = attestation_of(other, management))
      std::ranges::copy(record->baseline, std::back_inserter(known));
    if (++peers == max_peers) break;
  }
  return known;
}

}  // namespace

std::optional<api::Attestation::Spec> attestation_of(const api::Machine& machine,
                                                     const kube::Client& management) {
  const auto found =
      management.get(api::Attestation::kind, {api::system_namespace, machine.meta.id.name});
  if (!found) return std::nullopt;
  api::Attestation::Spec record = api::Attestation::read(*found).spec;
  if (sha256_hex(from_base64(record.endorsement_key).value_or("")) != machine.status.host.tpm)
    return std::nullopt;
  return record;
}

Comparison compare_with_baselines(const Measurements& measured, const Measurements& own_baseline,
                                  const MachineContext& context, const Dependencies& dependencies) {
  const api::HostRecord& host = context.status().host;
  // It has just been enrolled, or only the platform can have changed it.
  if (own_baseline.empty() || host.is_clean()) return {};
  Measurements unknown = without(measured, own_baseline);
  if (!std::ranges::all_of(unknown, is_of_firmware))
    unknown = without(unknown, measurements_of_image(context, dependencies));
  if (unknown.empty() || host.firmware == firmware_digest(context.status().target()))
    return {unknown};

  if (context.step().component == rewritten_firmware) {
    std::erase_if(unknown, is_of_firmware);
    return {unknown};
  }
  const Measurements of_peers = measurements_of_peers(context, dependencies.management);
  return {without(unknown, of_peers),
          of_peers.empty() && std::ranges::all_of(unknown, is_of_firmware)};
}

}  // namespace nimbus::controller
