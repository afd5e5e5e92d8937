// The loop that follows Traces from DPU to DPU. All tenants share an edge's probes, so it has one
// key.
#include "controller/networks/traces.h"
#include "controller/loops/loops.h"
#include "controller/model/changes.h"

namespace nimbus::controller {
namespace {

class TracesLoop final : public Loop {
 public:
  explicit TracesLoop(Loops& loops)
      : Loop(loops.writer, "traces", &Caches::are_trusted<api::Trace>, {20ms}) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    const auto is_asked = [](const Change<api::Dpu>& one) { return !one.latest().probes.empty(); };
    if (!after.world.traces.is_copy_of(before.world.traces) ||
        std::ranges::any_of(changes_in(before.world.dpus, after.world.dpus), is_asked))
      add("");
  }

 private:
  void reconcile(Pass& pass) override {
    const World world = pass.snapshot()->world;
    TracePlan plan = plan_traces(world, pass.now());
    Batch batch(pass);
    for (const auto& [id, status] : plan.finished)
      batch.store_status(*world.traces.find(id), status);
    for (const api::Dpu& dpu : world.dpus)
      if (const api::Dpu::Probes& probes = plan.probes[dpu.meta.id.name]; probes != dpu.probes)
        batch.annotate(dpu, api::Dpu::probes_annotation, api::Dpu::annotation_for(probes));
    for (const Name& id : plan.expired) batch.remove(*world.traces.find(id));
    if (world.traces.size() > 0) pass.repeat_every(1s);
    batch.flush();
  }
};

}  // namespace

std::unique_ptr<Loop> make_traces_loop(Loops& loops) { return std::make_unique<TracesLoop>(loops); }

}  // namespace nimbus::controller
