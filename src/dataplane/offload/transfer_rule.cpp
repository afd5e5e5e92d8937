#include "dataplane/offload/transfer_rule.h"

namespace nimbus::dataplane {
namespace {

// Each item begins with its header as it lies on the wire.
template <class Item, Wire Header>
Item item_of(const Header& header) {
  static_assert(sizeof(Item) >= sizeof(Header));
  Item item{};
  std::memcpy(&item, &header, sizeof header);
  return item;
}

template <Wire Field>
Field all_ones() {
  std::array<uint8_t, sizeof(Field)> bytes{};
  bytes.fill(UINT8_MAX);
  return std::bit_cast<Field>(bytes);
}

constexpr uint8_t ecn_bits = 0x03;

// With the type compared, a frame that has a VLAN tag does not match.
rte_flow_item_eth ethernet_mask(bool has_destination, bool has_source) {
  return item_of<rte_flow_item_eth>(EthernetHeader{has_destination ? all_ones<Mac>() : Mac(),
                                                   has_source ? all_ones<Mac>() : Mac(),
                                                   all_ones<Be16>()});
}

// Neither a packet with options nor a fragment matches.
rte_flow_item_ipv4 ip4_mask(uint8_t traffic_class, uint8_t ttl) {
  return item_of<rte_flow_item_ipv4>(
      Ip4Header{.version_and_length = 0x0f,
                .traffic_class = traffic_class,
                .fragment = be16(Ip4Header::more_fragments | Ip4Header::offset_mask),
                .ttl = ttl,
                .protocol = Protocol{UINT8_MAX},
                .source = all_ones<Ip4>(),
                .destination = all_ones<Ip4>()});
}

rte_flow_item_ipv6 ip6_mask(uint32_t class_and_flow) {
  auto mask = item_of<rte_flow_item_ipv6>(Ip6Header{
      Be32(class_and_flow), {}, Protocol{UINT8_MAX}, UINT8_MAX, all_ones<Ip6>(), all_ones<Ip6>()});
  mask.has_frag_ext = 1;
  return mask;
}

// What the card finds damaged goes to the workers, which count it.
rte_flow_item_integrity integrity(uint32_t level, bool has_transport) {
  rte_flow_item_integrity checks{.level = level};
  checks.l3_ok = 1;
  checks.l4_ok = has_transport ? 1 : 0;
  return checks;
}

struct Masks {
  rte_flow_item_ethdev port{UINT16_MAX};
  rte_flow_item_eth outer_ethernet = ethernet_mask(false, false);
  rte_flow_item_ipv4 outer_ip = ip4_mask(ecn_bits, 0);
  rte_flow_item_udp outer_udp = item_of<rte_flow_item_udp>(UdpHeader{{}, all_ones<Be16>()});
  rte_flow_item_vxlan vxlan =
      item_of<rte_flow_item_vxlan>(VxlanHeader{.flags = 0, .shifted_vni = Be32(0xffffff00)});
  rte_flow_item_integrity outer_checks = integrity(1, false);

  struct OfFrame {
    rte_flow_item_eth ethernet;
    rte_flow_item_ipv4 ip4;
    rte_flow_item_ipv6 ip6;
    rte_flow_item_integrity checks;
  };
  OfFrame egress{ethernet_mask(true, true), ip4_mask(ecn_bits, UINT8_MAX),
                 ip6_mask(uint32_t{ecn_bits} << 20 | 0xfffff), integrity(1, true)};
  OfFrame ingress{ethernet_mask(true, false), ip4_mask(0, UINT8_MAX), ip6_mask(0),
                  integrity(2, true)};

  rte_flow_item_udp udp = item_of<rte_flow_item_udp>(UdpHeader{all_ones<Be16>(), all_ones<Be16>()});
  rte_flow_item_tcp tcp = item_of<rte_flow_item_tcp>(
      TcpHeader{.source_port = all_ones<Be16>(),
                .destination_port = all_ones<Be16>(),
                .shifted_length = 0,
                .flags = TcpHeader::syn | TcpHeader::fin | TcpHeader::rst | TcpHeader::ack});
};

const Masks masks;
constexpr rte_flow_action_jump to_flows{TransferRule::flow_group};

}  // namespace

std::string cause_of(const rte_flow_error& refusal) {
  return refusal.message != nullptr ? refusal.message : "no reason is given";
}

TransferRule::TransferRule(const Rule& rule, uint16_t in, uint16_t out,
                           rte_flow_action_handle* counter, uint32_t group)
    : in_{in}, out_{out} {
  const bool is_egress = rule.match.direction == Direction::egress;
  attributes_.group = group;
  match(RTE_FLOW_ITEM_TYPE_REPRESENTED_PORT, &in_, &masks.port);
  if (!is_egress) match_tunnel(rule.match);
  match_frame(rule.match);

  act(RTE_FLOW_ACTION_TYPE_INDIRECT, counter);
  if (!is_egress) act(RTE_FLOW_ACTION_TYPE_VXLAN_DECAP, nullptr);
  rewrite(rule);
  if (is_egress) {
    tunnel_ = rule.actions.tunnel;
    encapsulation_ = {.data = reinterpret_cast<uint8_t*>(&tunnel_), .size = sizeof tunnel_};
    act(RTE_FLOW_ACTION_TYPE_RAW_ENCAP, &encapsulation_);
  }
  act(RTE_FLOW_ACTION_TYPE_REPRESENTED_PORT, &out_);
}

// BGP, BFD and the rest of an uplink's traffic never leave the root table.
TransferRule::TransferRule(uint16_t in, bool is_uplink) : in_{in} {
  match(RTE_FLOW_ITEM_TYPE_REPRESENTED_PORT, &in_, &masks.port);
  match(RTE_FLOW_ITEM_TYPE_ETH, nullptr, nullptr);
  if (is_uplink) {
    outer_.udp = item_of<rte_flow_item_udp>(UdpHeader{{}, udp_port::vxlan});
    match(RTE_FLOW_ITEM_TYPE_IPV4, nullptr, nullptr);
    match(RTE_FLOW_ITEM_TYPE_UDP, &outer_.udp, &masks.outer_udp);
  }
  act(RTE_FLOW_ACTION_TYPE_JUMP, &to_flows);
}

void TransferRule::match(rte_flow_item_type type, const void* spec, const void* mask) {
  pattern_[item_count_++] = {.type = type, .spec = spec, .mask = mask};
}

void TransferRule::match_tunnel(const Match& wanted) {
  outer_.ethernet = item_of<rte_flow_item_eth>(EthernetHeader{.type = ether_type::ipv4});
  outer_.ip4 = item_of<rte_flow_item_ipv4>(Ip4Header{.traffic_class = wanted.ecn,
                                                     .protocol = Protocol::udp,
                                                     .source = wanted.source_vtep,
                                                     .destination = wanted.destination_vtep});
  outer_.udp = item_of<rte_flow_item_udp>(UdpHeader{{}, udp_port::vxlan});
  vxlan_ = item_of<rte_flow_item_vxlan>(VxlanHeader::of(wanted.vni));
  match(RTE_FLOW_ITEM_TYPE_INTEGRITY, &masks.outer_checks, &masks.outer_checks);
  match(RTE_FLOW_ITEM_TYPE_ETH, &outer_.ethernet, &masks.outer_ethernet);
  match(RTE_FLOW_ITEM_TYPE_IPV4, &outer_.ip4, &masks.outer_ip);
  match(RTE_FLOW_ITEM_TYPE_UDP, &outer_.udp, &masks.outer_udp);
  match(RTE_FLOW_ITEM_TYPE_VXLAN, &vxlan_, &masks.vxlan);
}

void TransferRule::match_frame(const Match& wanted) {
  const Masks::OfFrame& mask = wanted.direction == Direction::egress ? masks.egress : masks.ingress;
  const bool is_v4 = wanted.family() == Family::v4;
  frame_.ethernet = item_of<rte_flow_item_eth>(EthernetHeader{
      wanted.destination_mac, wanted.source_mac, is_v4 ? ether_type::ipv4 : ether_type::ipv6});
  match(RTE_FLOW_ITEM_TYPE_INTEGRITY, &mask.checks, &mask.checks);
  match(RTE_FLOW_ITEM_TYPE_ETH, &frame_.ethernet, &mask.ethernet);
  if (is_v4) {
    frame_.ip4 =
        item_of<rte_flow_item_ipv4>(Ip4Header{.traffic_class = wanted.ecn,
                                              .ttl = wanted.ttl,
                                              .protocol = wanted.protocol,
                                              .source = low_bytes(wanted.source),
                                              .destination = low_bytes(wanted.destination)});
    match(RTE_FLOW_ITEM_TYPE_IPV4, &frame_.ip4, &mask.ip4);
  } else {
    frame_.ip6 =
        item_of<rte_flow_item_ipv6>(Ip6Header{Be32(uint32_t{wanted.ecn} << 20 | wanted.flow_label),
                                              {},
                                              wanted.protocol,
                                              wanted.ttl,
                                              wanted.source,
                                              wanted.destination});
    match(RTE_FLOW_ITEM_TYPE_IPV6, &frame_.ip6, &mask.ip6);
  }
  if (wanted.protocol == Protocol::tcp) {
    frame_.tcp = item_of<rte_flow_item_tcp>(TcpHeader{.source_port = wanted.source_port,
                                                      .destination_port = wanted.destination_port,
                                                      .flags = TcpHeader::ack});
    match(RTE_FLOW_ITEM_TYPE_TCP, &frame_.tcp, &masks.tcp);
  } else {
    frame_.udp = item_of<rte_flow_item_udp>(UdpHeader{wanted.source_port, wanted.destination_port});
    match(RTE_FLOW_ITEM_TYPE_UDP, &frame_.udp, &masks.udp);
  }
}

void TransferRule::act(rte_flow_action_type type, const void* settings) {
  actions_[action_count_++] = {type, settings};
}

void TransferRule::set(rte_flow_field_id field, ByteView value) {
  rte_flow_action_modify_field& change = changes_[change_count_++] = {};
  change.operation = RTE_FLOW_MODIFY_SET;
  change.dst.field = field;
  change.src.field = RTE_FLOW_FIELD_VALUE;
  std::ranges::copy(value, change.src.value);
  change.width = static_cast<uint32_t>(8 * value.size());
  act(RTE_FLOW_ACTION_TYPE_MODIFY_FIELD, &change);
}

// The card mends the checksums.
void TransferRule::rewrite(const Rule& rule) {
  const auto& [wanted, actions] = rule;
  const auto ttl = static_cast<uint8_t>(wanted.ttl - 1);
  set(RTE_FLOW_FIELD_MAC_DST, bytes_of(actions.destination_mac));
  set(RTE_FLOW_FIELD_MAC_SRC, bytes_of(actions.source_mac));
  set(wanted.family() == Family::v4 ? RTE_FLOW_FIELD_IPV4_TTL : RTE_FLOW_FIELD_IPV6_HOPLIMIT,
      bytes_of(ttl));
  if (!actions.translated) return;
  const bool is_tcp = wanted.protocol == Protocol::tcp;
  const auto& [address, port] = *actions.translated;
  if (wanted.direction == Direction::egress) {
    set(RTE_FLOW_FIELD_IPV4_SRC, bytes_of(address));
    set(is_tcp ? RTE_FLOW_FIELD_TCP_PORT_SRC : RTE_FLOW_FIELD_UDP_PORT_SRC, bytes_of(port));
  } else {
    set(RTE_FLOW_FIELD_IPV4_DST, bytes_of(address));
    set(is_tcp ? RTE_FLOW_FIELD_TCP_PORT_DST : RTE_FLOW_FIELD_UDP_PORT_DST, bytes_of(port));
  }
}

Result<void> TransferRule::validate(uint16_t proxy) const {
  rte_flow_error refusal{};
  if (rte_flow_validate(proxy, &attributes_, pattern_.data(), actions_.data(), &refusal) != 0)
    return error("{}", cause_of(refusal));
  return {};
}

Result<rte_flow*> TransferRule::create(uint16_t proxy) const {
  rte_flow_error refusal{};
  rte_flow* made = rte_flow_create(proxy, &attributes_, pattern_.data(), actions_.data(), &refusal);
  if (made == nullptr) return error("{}", cause_of(refusal));
  return made;
}

}  // namespace nimbus::dataplane
