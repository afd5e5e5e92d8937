// A reconcile loop with a work queue of keys, such as tenants or Machines. A key has one pass at a
// time, and is queued once however often it is added. Several keys run at once, and each backs off
// by itself, so one that is slow or failing delays no other.
#pragma once

#include "controller/runtime/writer.h"

namespace nimbus::controller {

// One run of a loop's function, for one key.
class Pass {
 public:
  const std::string& key;
  Writer& writer;
  FailedWrites& failures;

  WallTime now() const { return writer.fibers.wall_time(); }

  // What the caches hold now, with this pass's own writes. Others go on while it waits for a write,
  // so read again after each. Both fail if the loop has been paused meanwhile.
  std::shared_ptr<const Snapshot> snapshot() const;
  // With the key, which is then a tenant, in scope.
  World world() const;
  void require_inputs() const;

  // Asks for another pass, though nothing may have changed by then.
  void repeat_at(Instant time) { next_ = std::min(next_, time); }
  // At the next multiple of `period`, so that many keys wake together.
  void repeat_every(Duration period);

 private:
  friend class Loop;

  Pass(const std::string& of_key, Writer& with, FailedWrites& earlier,
       std::function<bool()> may_run)
      : key(of_key), writer(with), failures(earlier), may_run_(std::move(may_run)) {}

  std::function<bool()> may_run_;
  Instant next_ = Instant::max();
};

class Loop {
 public:
  // The time from the end of a key's pass to the start of its next, in which changes are batched.
  struct Pacing {
    Duration min_interval;
    int idle_factor;  // It is also at least this many times as long as the pass has computed for.
  };

  // The loop is paused unless this says that the caches which it reads can be trusted.
  using HasInputs = std::function<bool(Caches&)>;

  Loop(Writer& writer, const char* name, HasInputs has_inputs, Pacing pacing = {});
  Loop(Loop&&) = delete;
  // It must have been stopped.
  virtual ~Loop() = default;

  // Adds the keys that a change concerns.
  virtual void notice(const Snapshot& before, const Snapshot& after) = 0;
  void add(const std::string& key, Duration delay = {});
  // Returns once the passes that are running have ended. No more are begun.
  void stop() { dispatcher_ = {}; }

  virtual void add_problems(std::vector<api::Problem>& problems) const;
  void observe(metrics::Observation& seen) const;

 protected:
  virtual void reconcile(Pass& pass) = 0;
  // While this holds for a key, its passes are 5 s apart.
  virtual bool is_held(const std::string& /*key*/) const { return false; }

  Writer& writer_;
  Fibers& fibers_;

 private:
  using Queue = std::multimap<Instant, std::string>;

  struct KeyState {
    std::optional<Instant> due;
    std::optional<Queue::iterator> place;  // Nothing while its pass runs.
    Instant not_before;
    Instant last_pass_ended;
    bool is_running = false;
    bool has_failed = false;
    Backoff backoff{200ms, 10s};
    FailedWrites failures;
  };

  bool has_inputs() const { return has_inputs_(writer_.caches); }
  void schedule(const std::string& key, KeyState& state, Instant time);
  void dispatch(const std::stop_token& stop);
  void run_pass(const std::string& key, const std::stop_token& stop);

  const char* name_;
  HasInputs has_inputs_;
  Pacing pacing_;
  std::map<std::string, KeyState> keys_;
  Queue queue_;
  Condition has_work_;
  std::array<uint64_t, 2> passes_{};  // Those that succeeded, and those that failed.
  Duration time_in_passes_{};
  Task dispatcher_;
};

}  // namespace nimbus::controller
