// Runs many tasks on one thread. Each has a stack of its own, so it is written as plain blocking
// code, and it runs until it waits. What tasks share therefore needs no lock, but it may change
// across any call that waits.
#pragma once

#include <deque>
#include <map>

#include "base/mapping.h"
#include "base/scheduler.h"

namespace nimbus {

class Fibers : public Scheduler {
 public:
  Task start(Work work) override;
  bool sleep(const std::stop_token& stop, Duration duration) override;
  Duration time_used() const override;

  // Runs `main` as a task, with all that it starts, until it returns or throws. Only tasks may
  // wait.
  void run(const std::function<void()>& main);

 protected:
  // Takes in news from outside, waiting for some until `until` at the latest.
  virtual void poll(Instant until) = 0;

 private:
  friend class Condition;
  struct Context;
  struct Fiber;

  static void enter();
  // Stops the running task until it is woken, asked to stop, or `deadline` has come.
  void suspend(const std::stop_token& stop, Instant deadline);
  void wake(Fiber& fiber);
  void resume(Fiber& fiber);

  Context* loop_ = nullptr;  // That of run().
  Fiber* running_ = nullptr;
  Instant running_since_;
  std::deque<Fiber*> ready_;
  std::multimap<Instant, Fiber*> timers_;
  std::vector<Mapping> spare_stacks_;
};

// What tasks wait on for each other. They are woken in the order in which they came.
class Condition {
 public:
  explicit Condition(Fibers& fibers) : fibers_(fibers) {}

  void wait(const std::stop_token& stop = {}, Instant deadline = Instant::max());
  void notify_all() const;

 private:
  Fibers& fibers_;
  std::vector<Fibers::Fiber*> waiting_;
};

}  // namespace nimbus
