#include "base/scheduler.h"

#include <condition_variable>
#include <thread>

namespace nimbus {
namespace {

class Threads final : public Scheduler {
 public:
  Task start(Work work) override {
    auto state = std::make_unique<Running>();
    state->thread = std::jthread([&task = *state, work = std::move(work)] {
      work(task.stop.get_token());
      task.has_ended = true;
    });
    return Task(std::move(state));
  }

  bool sleep(const std::stop_token& stop, Duration duration) override {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
    return !stop.stop_requested();
  }

 private:
  struct Running final : Task::State {
    std::jthread thread;
  };
};

}  // namespace

Scheduler& threads() {
  static Threads scheduler;
  return scheduler;
}

}  // namespace nimbus
