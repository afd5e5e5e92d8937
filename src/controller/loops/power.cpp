// The loop that answers PowerRequests. Its key is their Namespace.
#include "controller/machines/power.h"
#include "controller/loops/loops.h"
#include "controller/model/changes.h"

namespace nimbus::controller {
namespace {

constexpr Duration kept_for = 10min;  // From its creation, once it has ended.

class PowerLoop final : public Loop {
 public:
  explicit PowerLoop(Loops& loops)
      : Loop(loops.writer, "power", &Caches::are_trusted<api::PowerRequest>, {50ms, 9}),
        loops_(loops) {}

  void notice(const Snapshot& before, const Snapshot& after) override {
    for (const auto& change : changes_in(before.world.power_requests, after.world.power_requests)) {
      add(change.id().namespace_name);
      if (change.latest().status.ready.reason == api::PowerRequest::under_way)
        loops_.machines->add(change.latest().spec.machine);
    }
  }

 private:
  void reconcile(Pass& pass) override {
    const World world = pass.world();
    Batch batch(pass);
    for (const api::PowerRequest* request : world.in_scope(world.power_requests)) {
      const Ready ready = judge_power_request(*request, world);
      const bool has_ended = ready.reason != api::PowerRequest::under_way;
      pass.repeat_every(has_ended ? 60s : 1s);
      if (has_ended && ready == request->status.ready &&
          pass.now() > parse_timestamp(request->meta.created).value_or(WallTime()) + kept_for)
        batch.remove(*request);
      else
        batch.store_status(*request, {ready});
    }
    batch.flush();
  }

  Loops& loops_;
};

}  // namespace

std::unique_ptr<Loop> make_power_loop(Loops& loops) { return std::make_unique<PowerLoop>(loops); }

}  // namespace nimbus::controller
