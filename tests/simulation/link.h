// The network between one controller process and the servers that it calls.
#pragma once

#include "api_server.h"

namespace nimbus::simulation {

struct Trouble {
  // Of a hundred requests, how many fail: before or after they have been acted on, and with an
  // error or with silence. Watches then lag too.
  int failure_percent = 0;
  // Requests for which this holds get no answer, as from a server that has stalled.
  std::function<bool(const ApiServer&, const kube::Request&)> stalls = [](auto&, auto&) {
    return false;
  };
  // These get a 500.
  std::function<bool(const kube::Request&)> is_refused = [](auto&) { return false; };
};

class Link {
 public:
  Link(SimulatedTime& time, const Trouble& trouble) : time_(time), trouble_(trouble) {}

  kube::Response call(ApiServer& server, const kube::Request& request);
  http::Response call(const http::Transport& bmc, const http::Request& request);

  // As when its process is killed: nothing more is sent, and no answer arrives.
  void cut() { is_cut_ = true; }
  bool is_cut() const { return is_cut_; }

 private:
  kube::Response watch(ApiServer& server, kube::Request request);
  void travel(const std::stop_token& stop);
  bool fails() { return time_.below(100) < trouble_.failure_percent; }
  [[noreturn]] void time_out(const std::stop_token& stop, Duration timeout);

  SimulatedTime& time_;
  const Trouble& trouble_;
  bool is_cut_ = false;
  std::vector<Task> late_writes_;
};

}  // namespace nimbus::simulation
