// The running ports and workers, as the control thread sees them.
#pragma once

#include <functional>
#include <list>

#include "dataplane/gateway/gateway.h"
#include "dataplane/ports/worker.h"

struct rte_mempool;

namespace nimbus::dataplane {

class Engine {
 public:
  Engine(const config::Platform& platform, std::shared_ptr<const Tables> tables);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // Returns once no worker uses the old tables.
  void publish(std::shared_ptr<const Tables> tables);

  int gateway_bell() const { return shared_.gateway_bell.fd(); }
  void take_requests(const std::function<void(const Request&)>& handle);
  void send(const GatewayOutput& output);

  Mac mac(PortId port) const;
  PortTotals totals(PortId port) const;
  unsigned buffers_in_use() const;

 private:
  bool send(const Outgoing& outgoing);

  std::shared_ptr<const Tables> tables_;
  rte_mempool* pool_ = nullptr;
  Shared shared_;
  std::vector<PortCounters> gateway_counters_;
  std::list<Worker> workers_;
};

}  // namespace nimbus::dataplane
