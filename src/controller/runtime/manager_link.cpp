#include "controller/runtime/manager_link.h"

namespace nimbus::controller {
namespace {

constexpr Duration first_pause = 50ms;
// Far longer than a sweep of a large subnet.
constexpr Duration max_time_to_settle = 60s;
// Changes that come during a sweep go together into the next. This is for a sweep that never ends.
constexpr Duration max_wait_for_a_sweep = 10s;
constexpr Duration wait_after_a_refusal = 2s;

}  // namespace

void ManagerLink::collect(const api::Fabric& fabric) {
  if (task_.is_running() || !result_) return;
  Result<api::Subnet> result = *std::exchange(result_, std::nullopt);
  const bool is_the_first = !std::exchange(has_reading_, result.has_value());
  last_read_ = scheduler_.now();
  failure_ = result ? "" : result.error().what();
  if (!result) return;
  readings_.last = std::move(*result);
  readings_.links.note(readings_.last, fabric.spec.flap_window, scheduler_.wall_time());
  if (readings_.last.is_settled) {
    readings_.changing.clear();
    unsettled_since_.reset();
    return;
  }
  if (is_the_first || !unsettled_since_) unsettled_since_ = last_read_;
  // It may be in the midst of any change, such as an earlier controller's.
  if (is_the_first)
    for (const api::SubnetLink& link : readings_.last.links) readings_.changing.insert(link.guid);
}

std::string ManagerLink::problem() const {
  if (!failure_.empty()) return excerpt(failure_, 600);
  if (unsettled_since_ && last_read_ > *unsettled_since_ + max_time_to_settle)
    return "OpenSM does not take up partitions.conf; see that it reads the file that its "
           "opensm.conf names, and that its log has no parse error";
  return {};
}

Instant ManagerLink::follow(const FabricPlan& plan, bool is_waiting, const api::Fabric& fabric) {
  if (task_.is_running() || result_) return Instant::max();
  const Instant now = scheduler_.now();
  const bool is_between_sweeps =
      !unsettled_since_ || now >= std::max(*unsettled_since_, last_change_) + max_wait_for_a_sweep;
  if (!plan.change) refusal_.clear();
  if (plan.change && is_between_sweeps &&
      (refusal_.empty() || now >= last_change_ + wait_after_a_refusal)) {
    readings_.changing.insert(plan.changed_ports.begin(), plan.changed_ports.end());
    last_change_ = now;
    pause_ = {};
    start(plan.change);
    return Instant::max();
  }
  const bool is_at_rest = has_reading_ && !is_waiting && !unsettled_since_;
  const Instant due =
      last_read_ + (is_at_rest ? fabric.spec.check : std::min(pause_, fabric.spec.check));
  if (now < due) return due;
  pause_ = is_at_rest ? Duration() : std::clamp(pause_ * 3 / 2, first_pause, max_time_to_settle);
  start(std::nullopt);
  return Instant::max();
}

// A change that fails may still have been made in part, so a reading follows either way.
void ManagerLink::start(std::optional<api::SubnetChange> change) {
  task_ = scheduler_.start([this, change = std::move(change)](const std::stop_token& stop) {
    try {
      if (change) {
        manager_->change(*change, stop);
        refusal_.clear();
      }
    } catch (const Failure& problem) {
      refusal_ = problem.is(ErrorKind::conflict) ? "" : excerpt(problem.what(), 600);
    }
    try {
      result_ = manager_->read(stop);
    } catch (const Failure& problem) {
      result_ = tl::unexpected(problem);
    }
    on_reading_();
  });
}

}  // namespace nimbus::controller
