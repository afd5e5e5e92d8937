#include <algorithm>

#include "lab/eswitch/rule.h"

namespace nimbus::lab::eswitch {
namespace {

constexpr Be16 all16{UINT16_MAX};
constexpr Mac all_of_mac{{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};
constexpr Ip4 all_of_ip4{{0xff, 0xff, 0xff, 0xff}};
constexpr auto all_of_ip6 = std::bit_cast<Ip6>(~Uint128{0});
constexpr Protocol all_of_protocol{UINT8_MAX};

template <Wire Header>
struct Masked {
  Header value;
  Header mask;
};

// `possible` is what the card can compare. All refusals are mlx5_flow_item_acceptable's.
template <Wire Header>
Masked<Header> read_item(const rte_flow_item& item, const Header& possible) {
  refuse_if(item.spec == nullptr && (item.mask != nullptr || item.last != nullptr),
            "an item has a mask or a range, and no spec");
  refuse_if(item.last != nullptr, "a field cannot be compared with a range");
  refuse_if(item.spec != nullptr && item.mask == nullptr, "default masks are not modelled");
  using Raw = std::array<uint8_t, sizeof(Header)>;
  Raw value{};
  Raw mask{};
  if (item.spec != nullptr) {
    std::memcpy(value.data(), item.spec, sizeof value);
    std::memcpy(mask.data(), item.mask, sizeof mask);
  }
  for (size_t at = 0; at < mask.size(); ++at)
    refuse_if((mask[at] & ~bytes_of(possible)[at]) != 0,
              "a mask has bits that the card cannot compare");
  return {std::bit_cast<Header>(value), std::bit_cast<Header>(mask)};
}

class PatternReader {
 public:
  explicit PatternReader(bool is_root) : is_root_(is_root) {}

  void add(const rte_flow_item& item) {
    switch (item.type) {
      case RTE_FLOW_ITEM_TYPE_REPRESENTED_PORT:
        return add_port(item);
      case RTE_FLOW_ITEM_TYPE_INTEGRITY:
        return add_integrity(item);
      case RTE_FLOW_ITEM_TYPE_ETH:
        return add_ethernet(item);
      case RTE_FLOW_ITEM_TYPE_IPV4:
        return add_ip4(item);
      case RTE_FLOW_ITEM_TYPE_IPV6:
        return add_ip6(item);
      case RTE_FLOW_ITEM_TYPE_UDP:
        return add_udp(item);
      case RTE_FLOW_ITEM_TYPE_TCP:
        return add_tcp(item);
      case RTE_FLOW_ITEM_TYPE_VXLAN:
        return add_vxlan(item);
      default:
        refuse_if(item.type != RTE_FLOW_ITEM_TYPE_VOID, "that item is not modelled");
    }
  }

  Pattern finish() const {
    refuse_if(pattern_.mask.port == Be16(), "a rule for every port is not modelled");
    // validate_integrity_bits
    for (const Layer& mask : {pattern_.mask.outer, pattern_.mask.inner}) {
      refuse_if(mask.is_network_sound != 0 && mask.ip_version == 0, "l3_ok needs an IP item");
      refuse_if(mask.is_transport_sound != 0 && mask.protocol == Protocol{},
                "l4_ok needs a TCP or UDP item");
    }
    return {pattern_.value.masked(pattern_.mask), pattern_.mask};
  }

 private:
  enum class Depth : uint8_t { nothing, ethernet, ip, transport };

  template <class Field>
  void set(Field Layer::* field, Field value, Field mask) {
    const auto layer = pattern_.mask.is_vxlan != 0 ? &Fields::inner : &Fields::outer;
    (pattern_.value.*layer).*field = value;
    (pattern_.mask.*layer).*field = mask;
  }

  // mlx5_flow_validate_item_eth, _ipv4, _ipv6, _udp and _tcp
  void descend(Depth depth) {
    refuse_if(depth_ >= depth, "a layer comes twice, or after a deeper one");
    refuse_if(depth == Depth::transport && depth_ != Depth::ip, "TCP and UDP need an IP item");
    depth_ = depth;
  }

  // flow_dv_validate_item_represented_port
  void add_port(const rte_flow_item& item) {
    refuse_if(pattern_.mask.port != Be16(), "a rule can have only one source port");
    const auto [value, mask] = read_item(item, all16);
    refuse_if(mask != all16, "a port must be compared whole");
    pattern_.value.port = Be16(std::bit_cast<uint16_t>(value));
    pattern_.mask.port = mask;
  }

  // flow_dv_validate_item_integrity
  void add_integrity(const rte_flow_item& item) {
    refuse_if(item.spec == nullptr || item.mask == nullptr, "an integrity item has no spec");
    const auto& spec = *static_cast<const rte_flow_item_integrity*>(item.spec);
    auto mask = *static_cast<const rte_flow_item_integrity*>(item.mask);
    refuse_if((mask.value & ~spec.value) != 0, "only a check that has passed can be matched");
    const auto layer = spec.level > 1 ? &Fields::inner : &Fields::outer;
    refuse_if(std::exchange(has_integrity_[spec.level > 1 ? 1 : 0], true),
              "a level has two integrity items");
    for (Fields* fields : {&pattern_.value, &pattern_.mask}) {
      (fields->*layer).is_network_sound = mask.l3_ok;
      (fields->*layer).is_transport_sound = mask.l4_ok;
    }
    mask.l3_ok = mask.l4_ok = 0;
    refuse_if(mask.value != 0, "that integrity check is not modelled");
  }

  void add_ethernet(const rte_flow_item& item) {
    descend(Depth::ethernet);
    const auto [value, mask] = read_item(item, EthernetHeader{all_of_mac, all_of_mac, all16});
    set(&Layer::ethernet, value, mask);
  }

  template <class Header>
  void add_addresses(uint8_t version, const Masked<Header>& header) {
    const auto wide = [](const auto& address) {
      Ip6 padded;
      std::ranges::copy(address.bytes, padded.bytes.begin());
      return padded;
    };
    descend(Depth::ip);
    set<uint8_t>(&Layer::ip_version, version, UINT8_MAX);
    set(&Layer::source, wide(header.value.source), wide(header.mask.source));
    set(&Layer::destination, wide(header.value.destination), wide(header.mask.destination));
  }

  // flow_dv_validate_item_ipv4 has no length, id or checksum in its mask.
  // flow_dv_translate_item_ipv4 makes one bit of all the fragment field, so "don't fragment" cannot
  // be told apart.
  void add_ip4(const rte_flow_item& item) {
    const auto header = read_item(item, Ip4Header{0x0f,
                                                  UINT8_MAX,
                                                  {},
                                                  {},
                                                  all16,
                                                  UINT8_MAX,
                                                  all_of_protocol,
                                                  {},
                                                  all_of_ip4,
                                                  all_of_ip4});
    const auto& [value, mask] = header;
    refuse_if((value.fragment.value() & mask.fragment.value()) != 0,
              "the fragment field can only say that a packet is no fragment");
    add_addresses(4, header);
    set(&Layer::ip_words, value.version_and_length, mask.version_and_length);
    set(&Layer::traffic_class, value.traffic_class, mask.traffic_class);
    set(&Layer::ttl, value.ttl, mask.ttl);
    set(&Layer::protocol, value.protocol, mask.protocol);
    set<uint8_t>(&Layer::is_fragment, 0, mask.fragment != Be16() ? 1 : 0);
  }

  // flow_dv_validate has no length in its mask, and no extension header but the fragment's.
  void add_ip6(const rte_flow_item& item) {
    const auto header = read_item(
        item, Ip6Header{Be32(UINT32_MAX), {}, all_of_protocol, UINT8_MAX, all_of_ip6, all_of_ip6});
    const auto& [value, mask] = header;
    refuse_if(mask.next_header != Protocol{} && is_extension_header(value.next_header),
              "an extension header cannot be IPv6's protocol");  // mlx5_flow_validate_item_ipv6
    add_addresses(6, header);
    set(&Layer::traffic_class, value.traffic_class(), mask.traffic_class());
    set(&Layer::flow_label, Be32(value.flow_label()), Be32(mask.flow_label()));
    set(&Layer::ttl, value.hop_limit, mask.hop_limit);
    set(&Layer::protocol, value.next_header, mask.next_header);
    if (item.spec == nullptr) return;
    const auto& flags = *static_cast<const rte_flow_item_ipv6*>(item.mask);
    refuse_if((flags.has_hop_ext | flags.has_route_ext | flags.has_dest_ext) != 0,
              "a mask has bits that the card cannot compare");
    set<uint8_t>(&Layer::is_fragment,
                 static_cast<const rte_flow_item_ipv6*>(item.spec)->has_frag_ext,
                 flags.has_frag_ext);
  }

  template <class Header>
  void add_ports(Protocol protocol, const Masked<Header>& header) {
    descend(Depth::transport);
    set(&Layer::protocol, protocol, all_of_protocol);
    set(&Layer::source_port, header.value.source_port, header.mask.source_port);
    set(&Layer::destination_port, header.value.destination_port, header.mask.destination_port);
  }

  // mlx5_flow_validate_item_udp has only the ports in its mask.
  void add_udp(const rte_flow_item& item) {
    add_ports(Protocol::udp, read_item(item, UdpHeader{all16, all16}));
  }

  // flow_dv_validate has only the ports and the flags in its mask.
  void add_tcp(const rte_flow_item& item) {
    const auto header = read_item(item, TcpHeader{all16, all16, {}, {}, 0, UINT8_MAX});
    add_ports(Protocol::tcp, header);
    set(&Layer::tcp_flags, header.value.flags, header.mask.flags);
  }

  // mlx5_flow_validate_item_vxlan has the VNI in its mask, and outside the root the last byte.
  void add_vxlan(const rte_flow_item& item) {
    refuse_if(pattern_.mask.is_vxlan != 0, "a tunnel cannot be inside another");
    refuse_if(depth_ != Depth::transport || pattern_.value.outer.protocol != Protocol::udp,
              "VXLAN needs a UDP item");
    const auto [value, mask] = read_item(
        item, VxlanHeader{.flags = 0, .shifted_vni = Be32(is_root_ ? 0xffffff00 : UINT32_MAX)});
    pattern_.value.is_vxlan = pattern_.mask.is_vxlan = 1;
    pattern_.value.shifted_vni = value.shifted_vni;
    pattern_.mask.shifted_vni = mask.shifted_vni;
    depth_ = Depth::nothing;
  }

  bool is_root_;
  Pattern pattern_;
  Depth depth_ = Depth::nothing;
  std::array<bool, 2> has_integrity_{};
};

}  // namespace

Pattern Pattern::read(const rte_flow_item* items, bool is_root) {
  PatternReader reader(is_root);
  for (; items->type != RTE_FLOW_ITEM_TYPE_END; ++items) reader.add(*items);
  return reader.finish();
}

bool Pattern::has_ip6_five_tuple() const {
  const auto has_one = [](const Layer& of_value, const Layer& of_mask) {
    return of_value.ip_version == 6 && of_mask.source != Ip6() && of_mask.destination != Ip6() &&
           of_mask.source_port != Be16() && of_mask.destination_port != Be16();
  };
  return has_one(value.outer, mask.outer) || has_one(value.inner, mask.inner);
}

}  // namespace nimbus::lab::eswitch
