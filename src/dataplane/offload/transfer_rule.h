// A Rule as rte_flow's pattern and actions, in a form that both of mlx5's flow engines take.
//
//   group 0, the root   a host's packets, and an uplink's VXLAN, jump to group 1
//   group 1             a rule for each flow and direction; what matches none goes to the workers
#pragma once

#include <rte_flow.h>

#include "dataplane/offload/rule.h"

namespace nimbus::dataplane {

class TransferRule {
 public:
  static constexpr uint32_t flow_group = 1;
  static constexpr uint32_t trial_group = 2;  // Nothing jumps to it.

  // `in` and `out` are ethdevs.
  TransferRule(const Rule& rule, uint16_t in, uint16_t out, rte_flow_action_handle* counter,
               uint32_t group);
  // The root table cannot modify a field, and takes new rules slowly.
  TransferRule(uint16_t in, bool is_uplink);
  TransferRule(TransferRule&&) = delete;

  Result<void> validate(uint16_t proxy) const;
  Result<rte_flow*> create(uint16_t proxy) const;

 private:
  // Where the specs of one level of headers are kept.
  struct Specs {
    rte_flow_item_eth ethernet;
    rte_flow_item_ipv4 ip4;
    rte_flow_item_ipv6 ip6;
    rte_flow_item_udp udp;
    rte_flow_item_tcp tcp;
  };

  void match(rte_flow_item_type type, const void* spec, const void* mask);
  void match_tunnel(const Match& wanted);
  void match_frame(const Match& wanted);
  void act(rte_flow_action_type type, const void* settings);
  void set(rte_flow_field_id field, ByteView value);
  void rewrite(const Rule& rule);

  rte_flow_attr attributes_{.transfer = 1};
  std::array<rte_flow_item, 12> pattern_{};  // Zeros end each list.
  std::array<rte_flow_action, 10> actions_{};
  size_t item_count_ = 0;
  size_t action_count_ = 0;

  rte_flow_item_ethdev in_{};
  Specs outer_{};
  rte_flow_item_vxlan vxlan_{};
  Specs frame_{};
  std::array<rte_flow_action_modify_field, 5> changes_;
  size_t change_count_ = 0;
  TunnelHeaders tunnel_;
  rte_flow_action_raw_encap encapsulation_{};
  rte_flow_action_ethdev out_{};
};

// With the driver's own words, if it has any.
std::string cause_of(const rte_flow_error& refusal);

}  // namespace nimbus::dataplane
