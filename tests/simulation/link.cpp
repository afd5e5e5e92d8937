#include "link.h"

namespace nimbus::simulation {
namespace {

// Only writes that allocate are stored after their timeout. A late claim on a Machine can put a
// pool over its target until its next pass, as docs/architecture.md says.
bool may_be_stored_late(const kube::Request& request) {
  return request.method != "GET" &&
         std::ranges::any_of(
             std::array{"/dpus", "/vpcs", "/publicips", "/clusters"},
             [&](const char* kind) { return request.path.find(kind) != std::string::npos; });
}

}  // namespace

void Link::travel(const std::stop_token& stop) {
  time_.sleep(stop, time_.up_to(fails() ? 300ms : 5ms));
  if (is_cut_ || stop.stop_requested()) fail(ErrorKind::unanswered, "the connection was closed");
}

void Link::time_out(const std::stop_token& stop, Duration timeout) {
  time_.sleep(stop, timeout);
  fail(ErrorKind::unanswered, "it timed out");
}

kube::Response Link::watch(ApiServer& server, kube::Request request) {
  request.on_line = [&, deliver = request.on_line](std::string_view line) {
    if (fails()) time_.sleep(request.stop, time_.up_to(time_.one_in(20) ? 5s : 200ms));
    while (trouble_.stalls(server, request) && time_.sleep(request.stop, 1s)) {
    }
    if (is_cut_) fail(ErrorKind::unanswered, "the connection was closed");
    return deliver(line);
  };
  return server.serve(request);
}

kube::Response Link::call(ApiServer& server, const kube::Request& request) {
  travel(request.stop);
  if (request.on_line) return watch(server, request);
  if (trouble_.stalls(server, request)) time_out(request.stop, request.timeout);
  if (trouble_.is_refused(request)) return {500};

  // Lists fail less, or no controller would ever have all of them.
  const bool is_a_list = request.path.find("limit=") != std::string::npos;
  const int fate = fails() && (!is_a_list || time_.one_in(10)) ? 1 + time_.below(5) : 0;
  if (fate == 1) return {503};
  if (fate == 2) time_out(request.stop, time_.up_to(1s));
  if (fate == 3 && may_be_stored_late(request)) {
    std::erase_if(late_writes_, [](const Task& write) { return !write.is_running(); });
    late_writes_.push_back(time_.start([this, &server, request](const std::stop_token& stop) {
      time_.sleep(stop, time_.up_to(2s));
      server.serve(request);
    }));
    return {504};
  }
  kube::Response response = server.serve(request);
  travel(request.stop);
  if (fate == 4) return {500};
  if (fate == 5) time_out(request.stop, time_.up_to(1s));
  return response;
}

http::Response Link::call(const http::Transport& bmc, const http::Request& request) {
  travel(request.stop);
  http::Response response = bmc(request);
  if (response.status == 0) time_out(request.stop, request.timeout);
  if (fails() && time_.one_in(10)) time_out(request.stop, time_.up_to(1s));
  return response;
}

}  // namespace nimbus::simulation
