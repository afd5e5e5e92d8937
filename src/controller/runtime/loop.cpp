#include "controller/runtime/loop.h"

#include <list>

namespace nimbus::controller {
namespace {

constexpr size_t max_passes_at_once = 16;
constexpr Duration max_hold = 5s;
constexpr Duration recheck_interval = 100ms;  // Of a loop that is paused, or a key that is held.

}  // namespace

void Pass::require_inputs() const {
  if (!may_run_()) fail("the loop has been paused");
}

std::shared_ptr<const Snapshot> Pass::snapshot() const {
  require_inputs();
  writer.tidy();
  return writer.caches.snapshot();
}

World Pass::world() const {
  snapshot();
  return writer.caches.world_of({key});
}

void Pass::repeat_every(Duration period) {
  const Instant now = writer.fibers.now();
  repeat_at(now - now.time_since_epoch() % period + period);
}

Loop::Loop(Writer& writer, const char* name, HasInputs has_inputs, Pacing pacing)
    : writer_(writer),
      fibers_(writer.fibers),
      name_(name),
      has_inputs_(std::move(has_inputs)),
      pacing_(pacing),
      has_work_(fibers_),
      dispatcher_(fibers_.start([this](const std::stop_token& stop) { dispatch(stop); })) {}

void Loop::add(const std::string& key, Duration delay) {
  schedule(key, keys_[key], fibers_.now() + delay);
}

// A key keeps the earliest time that it has been given.
void Loop::schedule(const std::string& key, KeyState& state, Instant time) {
  state.due = std::min(time, state.due.value_or(time));
  const Instant start = std::max(*state.due, state.not_before);
  if (state.is_running || (state.place && (*state.place)->first == start)) return;
  if (state.place) queue_.erase(*state.place);
  state.place = queue_.emplace(start, key);
  if (*state.place == queue_.begin()) has_work_.notify_all();
}

void Loop::dispatch(const std::stop_token& stop) {
  std::list<Task> passes;
  while (!stop.stop_requested()) {
    passes.remove_if([](const Task& pass) { return !pass.is_running(); });
    if (queue_.empty() || passes.size() == max_passes_at_once) {
      has_work_.wait(stop);
    } else if (queue_.begin()->first > fibers_.now()) {
      has_work_.wait(stop, queue_.begin()->first);
    } else if (!keys_.at(queue_.begin()->second).due) {
      keys_.erase(queue_.extract(queue_.begin()).mapped());
    } else if (!has_inputs()) {
      fibers_.sleep(stop, recheck_interval);
    } else if (const std::string first = queue_.begin()->second;
               is_held(first) && fibers_.now() < keys_.at(first).last_pass_ended + max_hold) {
      KeyState& state = keys_.at(first);
      state.not_before = fibers_.now() + recheck_interval;
      schedule(first, state, state.not_before);
    } else {
      const std::string key = std::move(queue_.extract(queue_.begin()).mapped());
      KeyState& state = keys_.at(key);
      state.place.reset();
      state.is_running = true;
      passes.push_back(fibers_.start([this, key, stop](auto&) { run_pass(key, stop); }));
    }
  }
}

void Loop::run_pass(const std::string& key, const std::stop_token& stop) {
  KeyState& state = keys_.at(key);
  const Instant start = fibers_.now();
  const auto may_run = [&] { return !stop.stop_requested() && has_inputs(); };
  Pass pass(key, writer_, state.failures, may_run);
  try {
    writer_.caches.snapshot();  // So that what this pass is about to read does not queue another.
    state.due.reset();
    state.failures.begin_pass();
    reconcile(pass);
    pass.repeat_at(state.failures.end_pass());
    state.has_failed = false;
    state.backoff.reset();
    state.not_before =
        fibers_.now() + std::max(pacing_.min_interval, pacing_.idle_factor * fibers_.time_used());
  } catch (const Failure& failure) {
    if (may_run() && !std::exchange(state.has_failed, true))
      log::warning("the {} loop will try '{}' again: {}", name_, key, failure);
    state.not_before = fibers_.now() + fibers_.next_delay(state.backoff);
    pass.repeat_at(state.not_before);
  }
  ++passes_.at(state.has_failed ? 1 : 0);
  time_in_passes_ += fibers_.now() - start;
  state.is_running = false;
  state.last_pass_ended = fibers_.now();
  if (state.due || pass.next_ != Instant::max())
    schedule(key, state, pass.next_);
  else
    state.place = queue_.emplace(state.not_before, key);  // To be forgotten then.
  has_work_.notify_all();
}

void Loop::add_problems(std::vector<api::Problem>& problems) const {
  for (const auto& [key, state] : keys_) state.failures.add_problems(problems);
}

void Loop::observe(metrics::Observation& seen) const {
  const metrics::Labels own{{"loop", name_}};
  const auto with = [&](const char* label, const char* value) {
    return metrics::Labels{*own.begin(), {label, value}};
  };
  seen.add("nimbus_controller_loop_up", "Whether the loop has its inputs, and so can run.", own,
           has_inputs());
  for (const auto& [result, count] : {std::pair("done", passes_[0]), {"failed", passes_[1]}})
    seen.add("nimbus_controller_loop_passes_total", "Passes that have ended.",
             with("result", result), count);
  seen.add("nimbus_controller_loop_pass_seconds_total",
           "The time that passes have taken, with their writes.", own, seconds(time_in_passes_));
  const Instant now = fibers_.now();
  seen.add("nimbus_controller_loop_lag_seconds",
           "How long the first key in the queue has been due.", own,
           queue_.empty() ? 0 : seconds(now - std::min(queue_.begin()->first, now)));
  seen.add("nimbus_controller_loop_failing_keys", "Keys whose last pass or some write has failed.",
           own, std::ranges::count_if(keys_, [](const auto& item) {
             return item.second.has_failed || !item.second.failures.empty();
           }));
}

}  // namespace nimbus::controller
