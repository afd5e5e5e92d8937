#include "metrics/server.h"

#include <civetweb.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "base/log.h"
#include "net/socket.h"

namespace nimbus::metrics {
namespace {

struct Reply {
  int status;
  std::string body;
};

std::string exposition(const Observation& observation) {
  std::vector<prometheus::MetricFamily> families;
  for (const auto& [name, metric] : observation.metrics) {
    using Type = prometheus::MetricType;
    prometheus::MetricFamily family{name, metric.help,
                                    name.ends_with("_total") ? Type::Counter : Type::Gauge};
    for (const auto& [labels, value] : metric.values) {
      prometheus::ClientMetric& sample = family.metric.emplace_back();
      for (const auto& [label, text] : labels) sample.label.push_back({label, text});
      sample.counter.value = sample.gauge.value = value;
    }
    families.push_back(std::move(family));
  }
  return prometheus::TextSerializer().Serialize(families);
}

Reply answer(std::string_view path, const Server::Source& observe) {
  if (path != "/metrics" && path != "/healthz" && path != "/readyz")
    return {404, "there are /metrics, /healthz and /readyz\n"};
  try {
    const Observation observation = observe();
    if (path == "/metrics") return {200, exposition(observation)};
    if (path == "/readyz" && !observation.unready.empty()) return {503, observation.unready + "\n"};
    return {200, "ok\n"};
  } catch (const Failure& problem) {
    return {503, fmt::format("{}\n", problem.what())};
  }
}

int serve(mg_connection* connection) {
  const mg_request_info& request = *mg_get_request_info(connection);
  const auto [status, body] = answer(request.local_uri != nullptr ? request.local_uri : "",
                                     *static_cast<const Server::Source*>(request.user_data));
  mg_response_header_start(connection, status);
  mg_response_header_add(connection, "Content-Type", "text/plain; version=0.0.4; charset=utf-8",
                         -1);
  mg_response_header_add(connection, "Content-Length", std::to_string(body.size()).c_str(), -1);
  mg_response_header_send(connection);
  if (std::string_view(request.request_method) != "HEAD")
    mg_write(connection, body.data(), body.size());
  return status;
}

}  // namespace

Server::Server(const std::string& address, UsualPort usual, Source observe)
    : observe_(std::move(observe)) {
  if (address == "off") return;
  const std::string place = address.empty()
                                ? IpAndPort{loopback, static_cast<uint16_t>(usual)}.text()
                                : must(IpAndPort::parse(address)).text();
  std::array<const char*, 7> options{"listening_ports",    place.c_str(), "num_threads", "2",
                                     "request_timeout_ms", "5000",        nullptr};
  const mg_callbacks callbacks{.begin_request = serve};
  mg_init_library(0);
  context_ = mg_start(&callbacks, &observe_, options.data());
  if (context_ != nullptr) return;
  const auto problem =
      fmt::format("cannot serve metrics on {}, which is in use or not this machine's", place);
  if (!address.empty()) throw Failure(problem);
  log::warning("{}", problem);
}

Server::~Server() {
  if (context_ != nullptr) mg_stop(context_);
}

}  // namespace nimbus::metrics
