#include "controller/machines/boot_failures.h"

#include "controller/machines/boot.h"

namespace nimbus::controller {
namespace {

std::string failure_key(const std::string& image) {
  return fmt::format("{}/{}", api::NodeImage::kind.name, image);
}

}  // namespace

std::optional<api::BootReport> boot_report(const MachineContext& context) {
  const auto order = boot_order(context.machine, context.world);
  if (!order) return std::nullopt;
  const api::Dpu& dpu = primary_binding(context.machine, context.world)->dpu;
  api::BootReport report = dpu.status.boot;
  if (report.id == order->id()) {
    const api::Bootable& files = context.world.images.find(context.status().boot.image)->spec;
    if (order->files == files) return report;
    return api::BootReport{
        .problem = "the DPU runs an earlier release, which cannot serve shim, grub or root",
        .is_refused = true};
  }
  const bool is_current = dpu.spec.boot == order && dpu.has_applied(dpu.meta.generation);
  return is_current && report.id.empty() ? std::optional(report) : std::nullopt;
}

void blame_image(MachineContext& context, const std::string& cause) {
  api::MachineStatus& status = context.status();
  std::erase_if(status.failed_updates, [&](const auto& item) {
    const std::string prefix = failure_key("");
    return item.first.starts_with(prefix) &&
           context.world.images.find(item.first.substr(prefix.size())) == nullptr;
  });
  if (const api::NodeImage* image = context.world.images.find(status.boot.image))
    status.failed_updates[failure_key(status.boot.image)] = {image->meta.uid, excerpt(cause, 1000)};
}

void forgive_image(api::MachineStatus& status) {
  status.failed_updates.erase(failure_key(status.boot.image));
}

std::string boot_failure_of(const api::NodeImage& image, const api::MachineStatus& status) {
  const auto found = status.failed_updates.find(failure_key(image.meta.id.name));
  const bool is_of_it =
      found != status.failed_updates.end() && found->second.revision == image.meta.uid;
  return is_of_it ? found->second.cause : "";
}

// One that some Machine runs is good, whatever went wrong on another.
api::NodeImage::Status image_status(const api::NodeImage& image, const World& world) {
  const api::NodeImage::Status published{
      is_ready("Published", "a DPU checks its digests before it serves it")};
  api::NodeImage::Status status = published;
  for (const api::Machine& machine : world.machines) {
    const api::MachineStatus& its = machine.status;
    if (const std::string cause = boot_failure_of(image, its); !cause.empty())
      status = {not_ready("BootFailed", "on {}: {}", machine.meta.id.name, cause)};
    else if (its.boot.image == image.meta.id.name && api::is_at_rest(its.state) &&
             !its.holder.cluster.empty())
      return published;
  }
  return status;
}

}  // namespace nimbus::controller
