// The clock, and the way to run work in the background. Code that is given a Scheduler runs alike
// on threads, on the fibers of an event loop, and on a test's simulated time.
#pragma once

#include <atomic>
#include <memory>
#include <stop_token>
#include <utility>

#include "base/time.h"

namespace nimbus {

// Work that has been started. Like a std::jthread, it is cancelled and joined when it is destroyed.
class Task {
 public:
  // What a Scheduler keeps for it. Destroying this waits for the work to end.
  struct State {
    State() = default;
    State(State&&) = delete;
    virtual ~State() = default;

    std::stop_source stop;
    std::atomic<bool> has_ended;
  };

  Task() = default;
  explicit Task(std::unique_ptr<State> state) : state_(std::move(state)) {}
  Task(Task&&) = default;
  Task& operator=(Task&& other) noexcept {
    const Task earlier(std::exchange(state_, std::move(other.state_)));
    return *this;
  }
  ~Task() { cancel(); }

  bool is_running() const { return state_ && !state_->has_ended; }
  bool was_cancelled() const { return state_ && state_->stop.stop_requested(); }
  void cancel() const {
    if (state_) state_->stop.request_stop();
  }
  // Waits for it to end by itself.
  void join() { state_.reset(); }

 private:
  std::unique_ptr<State> state_;
};

class Scheduler {
 public:
  using Work = std::function<void(const std::stop_token&)>;

  Scheduler() = default;
  Scheduler(Scheduler&&) = delete;
  virtual ~Scheduler() = default;

  virtual Instant now() const { return Clock::now(); }
  virtual WallTime wall_time() const { return WallClock::now(); }
  // The next delay, with its jitter.
  virtual Duration next_delay(Backoff& backoff) { return backoff.next(); }

  // `work` must not throw.
  [[nodiscard]] virtual Task start(Work work) = 0;
  // Returns early, with false, if asked to stop.
  virtual bool sleep(const std::stop_token& stop, Duration duration) = 0;

  // For how long the calling task has kept others from running, since it began.
  virtual Duration time_used() const { return {}; }
  // Runs what would hold up other tasks, such as parsing megabytes, and returns when that has.
  // Meanwhile it may be on another thread, from which it can use only post().
  virtual void run_blocking(const std::function<void()>& work) { work(); }
  // Calls a function that does not wait, on the thread that runs the tasks.
  virtual void post(const std::function<void()>& call) { call(); }
};

// Gives each task a thread, which suits programs that have few of them.
Scheduler& threads();

}  // namespace nimbus
