// One thread for any number of tasks and their HTTP requests, on libcurl's multi interface. A few
// more threads take the work that would block it.
#pragma once

#include "base/fibers.h"
#include "http/client.h"

namespace nimbus::http {

class EventLoop final : public Fibers {
 public:
  EventLoop();
  ~EventLoop() override;

  // For its tasks. Each waits for its response while the others run.
  Transport transport();

  void run_blocking(const std::function<void()>& work) override;
  void post(const std::function<void()>& call) override;

 private:
  class Sockets;
  class Helpers;

  void poll(Instant until) override;

  std::unique_ptr<Helpers> helpers_;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace nimbus::http
