// The card's embedded switch, or switches, as rte_flow shows them.
#pragma once

#include <vector>

#include "dataplane/offload/rule.h"
#include "dataplane/tables/switch_ports.h"

struct rte_flow;
struct rte_flow_action_handle;

namespace nimbus::dataplane {

class EmbeddedSwitch {
 public:
  struct Port {
    uint16_t ethdev = 0;
    bool is_uplink = false;
  };

  // Whether a port takes one shape of rule.
  struct Trial {
    std::string shape;
    Family family{};
    std::string refusal;  // Empty if it does.
  };

  struct Count {
    uint64_t packets = 0;
    uint64_t bytes = 0;
  };

  // By PortId. It changes nothing until it is started.
  explicit EmbeddedSwitch(const std::vector<Port>& ports);
  EmbeddedSwitch(EmbeddedSwitch&&) = delete;
  ~EmbeddedSwitch();

  // The other kind of ports that are on the same switch: the uplinks, or the hosts'.
  std::vector<PortId> peers_of(PortId port) const;
  // Why the port is on no switch that we can use; empty if it is on one.
  const std::string& obstacle(PortId port) const { return ports_[index(port)].obstacle; }
  // Makes and removes a rule of each shape, where no packet can meet it.
  std::vector<Trial> try_shapes(PortId port) const;

  // Sends packets to the flows' rules, from each port that takes those.
  SwitchPorts start();

  // A counter is apart from its rule, so that it can still be read once that has gone.
  Result<rte_flow_action_handle*> make_counter(PortId port) const;
  Count take_count(PortId port, rte_flow_action_handle* counter) const;
  void remove_counter(PortId port, rte_flow_action_handle* counter) const;

  Result<rte_flow*> install(const Rule& rule, rte_flow_action_handle* counter) const;
  // The process ends if this fails, as that is the only other way to be rid of the rule.
  void remove(PortId port, rte_flow* rule) const;

 private:
  struct Member : Port {
    uint16_t domain = 0;
    uint16_t proxy = 0;  // The ethdev that takes the rules of its switch.
    std::string obstacle;
    rte_flow* root_rule = nullptr;
  };

  static Member examine(const Port& port);
  Result<void> try_rule(const Rule& rule) const;

  std::vector<Member> ports_;
};

}  // namespace nimbus::dataplane
