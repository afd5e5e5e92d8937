// Serves /metrics, /healthz and /readyz over HTTP, on a thread of its own.
#pragma once

#include <functional>
#include <optional>

#include "http/server.h"
#include "metrics/observation.h"

namespace nimbus::metrics {

enum class UsualPort : uint16_t { dataplane = 9461, dpu_operator = 9462, controller = 9463 };

class Server {
 public:
  // A daemon whose `observe` fails is not healthy.
  using Source = std::function<Observation()>;

  // `address` is "IP:PORT" or "off". If empty, it is the usual port on loopback, should that be
  // free.
  Server(const std::string& address, UsualPort usual, Source observe);

 private:
  std::optional<http::Server> server_;
};

}  // namespace nimbus::metrics
