// The steps that fetch and serve an image, and wait for the host to boot it and join its cluster.
#include "base/text.h"
#include "controller/clusters/signals.h"
#include "controller/machines/boot.h"
#include "controller/machines/boot_failures.h"
#include "controller/machines/enrolment.h"
#include "controller/machines/steps.h"

namespace nimbus::controller {
namespace {

constexpr Duration time_to_note_console = 3s;

using config::boot::Stage;

// One that has failed here is tried again only when the tenant asks for it.
std::string image_to_fetch(const MachineContext& context) {
  const api::MachineStatus& status = context.status();
  if (status.state == api::State::delivery) return context.image_for(context.wanted_holder());
  if (!status.boot.fallback.empty()) return status.boot.image;
  const std::string wanted = context.image_for(status.holder);
  const api::NodeImage* image = context.world.images.find(wanted);
  const bool is_bad = image == nullptr || (!boot_failure_of(*image, status).empty() &&
                                           !api::is_reconfiguring(status.state));
  return is_bad && context.world.images.find(status.boot.image) != nullptr ? status.boot.image
                                                                           : wanted;
}

std::string describe_boot(const MachineContext& context, Stage stage) {
  if (stage == Stage::unknown) return {};
  const api::NodeImage* image = context.world.images.find(context.status().boot.image);
  std::string hint;
  if (stage == Stage::kernel_refused) hint = "; under secure boot, it must be signed";
  if (stage == Stage::loader_fetched && context.zone.spec.lifecycle.secure_boot &&
      !image->spec.shim)
    hint = "; secure boot needs a signed shim and GRUB, which the image lacks";
  return fmt::format("; booting {} got as far as: {}{}", image->meta.id.name, describe(stage),
                     hint);
}

Outcome await_boot_files(MachineContext& context) {
  const std::string& image = context.status().boot.image;
  if (!boot_order(context.machine, context.world))
    return step_pending("it has no primary interface, or no NodeImage, to boot from");
  const api::BootReport report = boot_report(context).value_or(api::BootReport());
  if (!report.id.empty()) return step_done();
  if (report.is_refused) {
    blame_image(context, report.problem);
    return step_failed("NodeImage {}: {}", image, report.problem);
  }
  return step_pending("its DPU is not serving {} yet{}{}", image,
                      report.problem.empty() ? "" : ": ", report.problem);
}

// Chooses the image, and has the DPU fetch it while the host still runs.
Outcome fetch_image(MachineContext& context) {
  api::MachineStatus& status = context.status();
  const bool delivers = status.state == api::State::delivery;
  if (delivers && context.wanted_holder().cluster.empty()) return step_done();
  const std::string image = image_to_fetch(context);
  if (status.boot.fallback.empty()) status.boot.fallback = status.boot.image;
  status.boot.image = image;
  // The steps that follow may be what mends the DPU.
  const auto primary = primary_binding(context.machine, context.world);
  if (!primary || dpu_problem(primary->dpu.meta.id.name, context.world, context.now))
    return step_done();
  Outcome outcome = await_boot_files(context);
  // A spare loses nothing by waiting for the image to be mended, or for another to be chosen.
  if (delivers && outcome.kind == Outcome::Kind::failed) outcome.kind = Outcome::Kind::pending;
  return outcome;
}

Outcome serve_image(MachineContext& context) {
  const std::string image = context.image();
  if (context.world.images.find(image) == nullptr)
    return step_pending("there is no NodeImage '{}'", image);
  context.status().boot.image = image;
  return await_boot_files(context);
}

void choose_join_token(MachineContext& context) {
  if (!context.status().holder.cluster.empty())
    context.status().boot.token = new_token_id(context.machine, context.world);
}

Outcome join_cluster(MachineContext& context) {
  api::MachineStatus& status = context.status();
  const kube::Node* node = context.node();
  if (node != nullptr && node->boot_id != status.boot.stale_boot_id) {
    const api::Check& cluster = status.checks[api::Check::cluster];
    if (!cluster.passes()) return step_pending("{}", cluster.message);
    status.boot.fallback.clear();
    forgive_image(status);
    return step_done();
  }
  const Stage stage = boot_report(context).value_or(api::BootReport()).stage;
  Outcome outcome = step_pending("its host has not joined {}{}", status.holder.cluster_id().text(),
                                 describe_boot(context, stage));
  // The memo also tells the console server to note the last lines.
  if ((stage == Stage::no_kubelet || stage == Stage::kernel_refused) &&
      status.progress.memo.empty())
    status.progress.memo = micro_timestamp(context.now);
  const auto noticed = parse_timestamp(status.progress.memo);
  // An image may start a kubelet in some way of its own, so it is given a while to.
  const Duration patience =
      stage == Stage::kernel_refused ? time_to_note_console : context.timers().grace;
  if (noticed && context.now >= *noticed + patience) outcome.kind = Outcome::Kind::failed;
  return outcome;
}

// The Node's planner does it. Waiting to see that, we cannot take an old request for a new one.
Outcome clear_requests(MachineContext& context) {
  if (!context.status().holder.is_a_tenant()) return step_done();
  const kube::Node* node = context.node();
  if (node == nullptr) return step_pending("its Node cannot be seen");
  const bool is_cordoned = api::is_rebooting(context.status().state) && has_users_cordon(*node);
  return done_unless(is_cordoned ? "its user's cordon"
                                 : join(cleared_by_rebooting(*node, context.zone)));
}

}  // namespace

constinit const StepDefinition fetch_image_step{
    .check = fetch_image,
    .deadline = &Timers::boot,
    .on_failure = OnFailure::do_without_image,
};

constinit const StepDefinition serve_image_step{
    .check = serve_image,
    .deadline = &Timers::boot,
};

constinit const StepDefinition offer_boot_step{
    .prepare = choose_join_token,
    .act = &ClusterActs::offer_boot,
    .check = job_outcome,
    .deadline = &Timers::boot,
};

constinit const StepDefinition await_boot_files_step{
    .check = await_boot_files,
    .deadline = &Timers::boot,
};

constinit const StepDefinition join_step{
    .check = join_cluster,
    .deadline = &Timers::boot,
    .on_failure = OnFailure::boot_previous_image,
};

constinit const StepDefinition clear_requests_step{
    .check = clear_requests,
    .deadline = &Timers::boot,
};

constinit const StepDefinition withdraw_token_step{
    .act = &ClusterActs::withdraw_token,
    .check = job_outcome,
    .deadline = &Timers::bmc,
};

}  // namespace nimbus::controller
