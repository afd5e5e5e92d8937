#include "controller/machine/boot_steps.h"

#include "controller/machine/boot.h"
#include "controller/machine/checks.h"

namespace nimbus::controller {
namespace {

using config::boot::Stage;

std::string failure_key(const std::string& image) {
  return fmt::format("{}/{}", api::NodeImage::kind.name, image);
}

// One that has failed here is tried again only when the tenant asks for it.
std::string image_to_fetch(const Situation& situation) {
  const api::MachineStatus& status = situation.status();
  if (status.state == api::State::delivery) return situation.image_for(situation.wanted_holder());
  if (!status.boot.fallback.empty()) return status.boot.image;
  const std::string wanted = situation.image_for(status.holder);
  const api::NodeImage* image = situation.world.images.find(wanted);
  const bool is_bad = image == nullptr || (!boot_failure_of(*image, status).empty() &&
                                           !api::is_reconfiguring(status.state));
  return is_bad && situation.world.images.find(status.boot.image) != nullptr ? status.boot.image
                                                                             : wanted;
}

std::string describe_boot(const Situation& situation, Stage stage) {
  if (stage == Stage::unknown) return {};
  const api::NodeImage* image = situation.world.images.find(situation.status().boot.image);
  std::string hint;
  if (stage == Stage::kernel_refused) hint = "; under secure boot, it must be signed";
  if (stage == Stage::loader_fetched && situation.zone.spec.lifecycle.secure_boot &&
      !image->spec.shim)
    hint = "; secure boot needs a signed shim and GRUB, which the image lacks";
  return fmt::format("; booting {} got as far as: {}{}", image->meta.id.name, describe(stage),
                     hint);
}

}  // namespace

std::optional<api::BootReport> boot_report(const Situation& situation) {
  const auto order = boot_order(situation.machine, situation.world);
  if (!order) return std::nullopt;
  const api::Dpu& dpu = primary_binding(situation.machine, situation.world)->dpu;
  api::BootReport report = dpu.status.boot;
  if (report.id == order->id()) {
    const api::Bootable& files = situation.world.images.find(situation.status().boot.image)->spec;
    if (order->files == files) return report;
    return api::BootReport{
        .problem = "the DPU runs an earlier release, which cannot serve shim, grub or root",
        .is_refused = true};
  }
  const bool is_current = dpu.spec.boot == order && dpu.has_applied(dpu.meta.generation);
  return is_current && report.id.empty() ? std::optional(report) : std::nullopt;
}

Outcome await_boot_files(Situation& situation) {
  const std::string& image = situation.status().boot.image;
  if (!boot_order(situation.machine, situation.world))
    return step_pending("it has no primary interface, or no NodeImage, to boot from");
  const api::BootReport report = boot_report(situation).value_or(api::BootReport());
  if (!report.id.empty()) return step_done();
  if (report.is_refused) {
    blame_image(situation, report.problem);
    return step_failed("NodeImage {}: {}", image, report.problem);
  }
  return step_pending("its DPU is not serving {} yet{}{}", image,
                      report.problem.empty() ? "" : ": ", report.problem);
}

Outcome fetch_image(Situation& situation) {
  api::MachineStatus& status = situation.status();
  const bool delivers = status.state == api::State::delivery;
  if (delivers && situation.wanted_holder().cluster.empty()) return step_done();
  const std::string image = image_to_fetch(situation);
  if (status.boot.fallback.empty()) status.boot.fallback = status.boot.image;
  status.boot.image = image;
  // The steps that follow may be what mends the DPU.
  const auto primary = primary_binding(situation.machine, situation.world);
  if (!primary || trouble_of(primary->dpu.meta.id.name, situation.world, situation.now))
    return step_done();
  Outcome outcome = await_boot_files(situation);
  // A spare loses nothing by waiting for the image to be mended, or for another to be chosen.
  if (delivers && outcome.kind == Outcome::Kind::failed) outcome.kind = Outcome::Kind::pending;
  return outcome;
}

Outcome join_cluster(Situation& situation) {
  api::MachineStatus& status = situation.status();
  const kube::Node* node = situation.node();
  if (node != nullptr && node->boot_id != status.boot.stale_boot_id) {
    const api::Check& cluster = status.checks[api::Check::cluster];
    if (!cluster.passes()) return step_pending("{}", cluster.message);
    status.boot.fallback.clear();
    status.failed_updates.erase(failure_key(status.boot.image));
    return step_done();
  }
  const Stage stage = boot_report(situation).value_or(api::BootReport()).stage;
  Outcome outcome = step_pending("its host has not joined {}{}", status.holder.cluster_id().text(),
                                 describe_boot(situation, stage));
  // An image may start a kubelet in some way of its own, so it is given a while to.
  if (stage == Stage::no_kubelet && status.progress.memo.empty())
    status.progress.memo = micro_timestamp(situation.now);
  const auto noticed = parse_timestamp(status.progress.memo);
  if (stage == Stage::kernel_refused ||
      (noticed && situation.now >= *noticed + situation.timers().grace))
    outcome.kind = Outcome::Kind::failed;
  return outcome;
}

void blame_image(Situation& situation, const std::string& cause) {
  api::MachineStatus& status = situation.status();
  std::erase_if(status.failed_updates, [&](const auto& item) {
    const std::string prefix = failure_key("");
    return item.first.starts_with(prefix) &&
           situation.world.images.find(item.first.substr(prefix.size())) == nullptr;
  });
  if (const api::NodeImage* image = situation.world.images.find(status.boot.image))
    status.failed_updates[failure_key(status.boot.image)] = {image->meta.uid, excerpt(cause, 1000)};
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
