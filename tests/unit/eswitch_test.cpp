// The model refuses what mlx5 refuses. Each case changes one thing in a rule that it takes.
#include <gmock/gmock.h>

#include "lab/eswitch/model.h"

namespace nimbus::lab::eswitch {
namespace {

struct Draft {
  Draft() {
    ip_mask.hdr.time_to_live = UINT8_MAX;
    change.dst.field = RTE_FLOW_FIELD_IPV4_TTL;
    change.src.field = RTE_FLOW_FIELD_VALUE;
    change.width = 8;
  }

  std::string refusal() const {
    rte_flow_error error{};
    return rte_flow_validate(0, &attributes, items.data(), actions.data(), &error) == 0
               ? ""
               : error.message;
  }

  rte_flow_attr attributes{.group = 1, .transfer = 1};
  rte_flow_item_ethdev in{2};
  rte_flow_item_ethdev whole_port{UINT16_MAX};
  rte_flow_item_ipv4 ip{};
  rte_flow_item_ipv4 ip_mask{};
  rte_flow_item_udp udp{};
  rte_flow_item_udp udp_mask{};
  rte_flow_action_modify_field change{};
  std::array<uint8_t, sizeof(TunnelHeaders)> tunnel{};
  rte_flow_action_raw_encap wrap{tunnel.data(), nullptr, tunnel.size()};
  rte_flow_action_ethdev out{0};
  std::vector<rte_flow_item> items{{RTE_FLOW_ITEM_TYPE_REPRESENTED_PORT, &in, nullptr, &whole_port},
                                   {RTE_FLOW_ITEM_TYPE_ETH},
                                   {RTE_FLOW_ITEM_TYPE_IPV4, &ip, nullptr, &ip_mask},
                                   {RTE_FLOW_ITEM_TYPE_UDP, &udp, nullptr, &udp_mask},
                                   {},
                                   {}};
  std::vector<rte_flow_action> actions{{RTE_FLOW_ACTION_TYPE_VOID},
                                       {RTE_FLOW_ACTION_TYPE_MODIFY_FIELD, &change},
                                       {RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &wrap},
                                       {RTE_FLOW_ACTION_TYPE_REPRESENTED_PORT, &out},
                                       {}};
};

TEST(EswitchModel, RefusesWhatTheDriverRefuses) {
  Model model({.is_multiport = false});
  Model::in_use = &model;
  EXPECT_EQ(Draft().refusal(), "");
  const std::vector<std::pair<const char*, void (*)(Draft&)>> cases{
      {"another switch", [](Draft& rule) { rule.out.port_id = 1; }},
      {"another switch", [](Draft& rule) { rule.in.port_id = 3; }},
      {"cannot compare", [](Draft& rule) { rule.ip_mask.hdr.total_length = UINT16_MAX; }},
      {"cannot compare", [](Draft& rule) { rule.ip_mask.hdr.packet_id = UINT16_MAX; }},
      {"cannot compare", [](Draft& rule) { rule.udp_mask.hdr.dgram_len = UINT16_MAX; }},
      {"range", [](Draft& rule) { rule.items[2].last = &rule.ip_mask; }},
      {"no fragment",
       [](Draft& rule) { rule.ip.hdr.fragment_offset = rule.ip_mask.hdr.fragment_offset = 0x40; }},
      {"need an IP item", [](Draft& rule) { rule.items[2] = {RTE_FLOW_ITEM_TYPE_VOID}; }},
      {"root table", [](Draft& rule) { rule.attributes.group = 0; }},
      {"outermost", [](Draft& rule) { rule.change.dst.level = 2; }},
      {"after encapsulation", [](Draft& rule) { std::swap(rule.actions[1], rule.actions[2]); }},
      {"not supported",
       [](Draft& rule) { rule.actions[0] = {RTE_FLOW_ACTION_TYPE_SECURITY, &rule.out}; }},
      {"no fate", [](Draft& rule) { rule.actions[3] = {}; }},
      {"from a host to an uplink", [](Draft& rule) { rule.out.port_id = 2; }},
      {"needs a VXLAN item",
       [](Draft& rule) { rule.actions[0] = {RTE_FLOW_ACTION_TYPE_VXLAN_DECAP}; }},
      {"both decapsulate and encapsulate", [](Draft& rule) {
         rule.items[4] = {RTE_FLOW_ITEM_TYPE_VXLAN};
         rule.actions[1] = {RTE_FLOW_ACTION_TYPE_VXLAN_DECAP};
       }}};
  for (const auto& [expected, spoil] : cases) {
    Draft rule;
    spoil(rule);
    EXPECT_THAT(rule.refusal(), testing::HasSubstr(expected));
  }
}

}  // namespace
}  // namespace nimbus::lab::eswitch
