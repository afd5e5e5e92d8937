// Work that may block, on a thread of its own, so that no pass waits for it.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "base/notifier.h"

namespace nimbus::controller {

class BackgroundTask {
 public:
  bool is_running() const { return running_; }

  // `work` must not throw. What it wrote may be read once it is no longer running.
  void start(std::function<void(const std::stop_token&)> work, const Notifier* notifier) {
    running_ = true;
    thread_ = std::jthread([this, work = std::move(work), notifier](const std::stop_token& stop) {
      work(stop);
      running_ = false;
      if (notifier != nullptr) notifier->notify();
    });
  }

  void cancel() { thread_.request_stop(); }
  bool was_cancelled() const { return thread_.get_stop_token().stop_requested(); }
  void finish() { thread_ = {}; }

 private:
  std::atomic<bool> running_;
  std::jthread thread_;
};

}  // namespace nimbus::controller
