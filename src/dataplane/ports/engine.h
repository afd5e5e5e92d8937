// The running ports and workers, as the control thread sees them.
#pragma once

#include <deque>
#include <functional>

#include "dataplane/gateway/gateway.h"
#include "dataplane/offload/rule_installer.h"
#include "dataplane/ports/worker.h"

namespace nimbus::dataplane {

struct Offload {
  Offload(const std::vector<EmbeddedSwitch::Port>& ports, bool is_wanted,
          const std::vector<RuleTable*>& rules, std::span<PortCounters> counters)
      : embedded(ports),
        joined(is_wanted ? embedded.start() : SwitchPorts()),
        installer(embedded, rules, counters) {}

  EmbeddedSwitch embedded;
  SwitchPorts joined;
  RuleInstaller installer;
};

class Engine {
 public:
  // It starts by standing by. `platform` must outlive it.
  Engine(const config::Platform& platform, std::shared_ptr<const Tables> tables,
         bool has_predecessor);
  Engine(Engine&&) = delete;
  ~Engine();

  // Returns once every worker has indexed its flows and run a round.
  void forward();
  // The same, after another process has dealt with the packets that are waiting.
  void take_over();
  // Returns once neither a worker nor the switch touches a flow or a port, and another process may
  // open the devices.
  void stand_by();

  // Returns once no worker uses the old tables.
  void publish(std::shared_ptr<const Tables> tables);
  // Returns once every worker's flows, and the switch's rules, agree with the new ones.
  void settle();
  OnWorker on_worker();
  // Null while it stands by.
  Offload* offload() { return offload_ ? &*offload_ : nullptr; }
  Tap& tap() const { return *shared_.tap; }

  int control_notifier() const { return shared_.control_notifier.fd(); }
  void take_requests(const std::function<Verdict(const Request&)>& handle);
  void send(const GatewayOutput& output);

  std::vector<Mac> macs();  // By port. It opens the devices to ask them.
  bool has_carrier(PortId port) const;
  PortTotals totals(PortId port) const;
  PortTotals totals() const;  // Of the workers, on all ports.
  unsigned buffers_in_use() const;
  FlowLog flow_log(unsigned worker) const { return store_.log(worker); }
  bool is_forwarding() const { return shared_.is_forwarding; }
  const std::string& lost_flows() const { return store_.loss(); }

 private:
  bool send(const Outgoing& outgoing);
  void open_devices();
  void close_devices();
  void set_forwarding(bool is_on);

  const config::Platform& platform_;
  std::shared_ptr<const Tables> tables_;
  FlowStore store_;
  rte_mempool* pool_ = nullptr;
  Shared shared_;
  std::vector<uint16_t> devices_;  // The ethdevs that only one process can have, while it is this.
  std::vector<PortCounters> control_counters_;
  std::deque<Worker> workers_;
  std::optional<Offload> offload_;
};

}  // namespace nimbus::dataplane
