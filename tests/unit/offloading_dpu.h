// A simulated DPU behind the model of the embedded switch, which the production code programs.
//
//   eth0 ── blue, MTU 1500: 10.0.1.1 and 2001:db8:1::1, a NAT block, the load balancer 203.0.113.9
//   eth1 ── red,  MTU 9000: 10.0.1.1, the public address 203.0.113.1
//   Peers are at 10.0.2.0/24 and 2001:db8:2::/64 in both. The Internet has MTU 1500.
#pragma once

#include "dataplane/offload/rule_installer.h"
#include "lab/eswitch/model.h"
#include "simulated_zone.h"

namespace nimbus::dataplane {

inline constexpr Ip4 border_vtep{{192, 0, 2, 9}};
inline constexpr Vni internet_vni{99};

config::File offload_config(unsigned workers = 2);

class OffloadingDpu {
 public:
  using Model = lab::eswitch::Model;

  // Only one can exist at a time, as rte_flow names no card.
  explicit OffloadingDpu(Model::Settings settings = {}, unsigned workers = 2);

  Fate receive(PortId port, ByteView frame);
  // Returns once the switch agrees with the tables, as the control socket's calls do.
  void settle();
  void advance(std::chrono::seconds time);
  void bar_ports(uint32_t ports);
  // The flows outlive the process, and the rules do not.
  void restart();

  size_t flow_rules() const {
    return installer_->totals().installed - installer_->totals().removed;
  }
  const RuleInstaller::Totals& totals() const { return installer_->totals(); }
  const EmbeddedSwitch& embedded() const { return *embedded_; }

  SimulatedDpu dpu;
  Model model;
  std::array<PortCounters, 4> counters{};
  size_t carried = 0;  // By the switch.
  bool installs_at_once = true;

 private:
  void start();

  std::optional<EmbeddedSwitch> embedded_;
  SwitchPorts joined_;
  std::optional<RuleInstaller> installer_;
};

// With the hash secret that an OffloadingDpu has, so that both choose the same NAT ports.
inline constexpr HashSecret fixed_secret{{0x9e3779b97f4a7c15, 0xc2b2ae3d27d4eb4f}};

// Frames as they reach the DPU.
Bytes from_own_host(ByteView packet);
Bytes from_vtep(ByteView packet, Vni vni, Ip4 vtep, uint8_t ecn = 0, uint8_t relay_reason = 0);

std::vector<Field> flows_of(SimulatedDpu& dpu);

}  // namespace nimbus::dataplane
