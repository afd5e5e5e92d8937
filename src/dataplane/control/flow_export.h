// Sends the workers' flow records to the collector, by UDP from the DPU's own kernel.
#pragma once

#include "base/fd.h"
#include "dataplane/flows/ipfix.h"

namespace nimbus::dataplane {

class FlowExport {
 public:
  explicit FlowExport(std::vector<FlowLog> logs) : logs_(std::move(logs)) {}

  // Only one process at a time may call it.
  void advance(const std::optional<config::FlowLogs>& settings, const Tables& tables, Instant now);
  Json report() const;

 private:
  bool connect(const IpAndPort& collector, Instant now);
  void send(const IpfixEncoder::Messages& messages);

  std::vector<FlowLog> logs_;
  IpfixEncoder encoder_;
  std::optional<IpAndPort> collector_;
  Fd socket_;
  Instant next_attempt_;
  Instant next_templates_;
  uint64_t sent_ = 0;
  uint64_t lost_ = 0;
  std::string last_error_;
};

}  // namespace nimbus::dataplane
