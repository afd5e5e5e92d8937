#include "controller/loops/traces.h"

#include "controller/model/changes.h"
#include "controller/networks/traces.h"
#include "controller/runtime/batch.h"

namespace nimbus::controller {
namespace {

void reconcile_traces(Pass& pass) {
  const World world = pass.snapshot()->world;
  TracePlan plan = plan_traces(world, pass.now());
  Batch batch(pass);
  for (const auto& [id, status] : plan.finished) batch.store_status(*world.traces.find(id), status);
  for (const api::Dpu& dpu : world.dpus)
    if (const api::Dpu::Probes& probes = plan.probes[dpu.meta.id.name]; probes != dpu.probes)
      batch.annotate(dpu, api::Dpu::probes_annotation, api::Dpu::annotation_for(probes));
  for (const Name& id : plan.expired) batch.remove(*world.traces.find(id));
  if (world.traces.size() > 0) pass.repeat_every(1s);
  batch.flush();
}

}  // namespace

TracesLoop::TracesLoop(Writer& writer, const std::function<bool()>& is_trusted)
    : loop(writer,
           {.name = "traces",
            .reconcile = reconcile_traces,
            .has_inputs = [&caches = writer.caches,
                           is_trusted] { return is_trusted() && caches.are_current<api::Trace>(); },
            .min_interval = 20ms}) {}

void TracesLoop::notice(const Snapshot& before, const Snapshot& after) {
  const auto is_asked = [](const Change<api::Dpu>& one) { return !one.latest().probes.empty(); };
  if (!after.world.traces.is_copy_of(before.world.traces) ||
      std::ranges::any_of(changes_in(before.world.dpus, after.world.dpus), is_asked))
    loop.add("");
}

}  // namespace nimbus::controller
