#include <algorithm>

#include "lab/eswitch/rule.h"
#include "net/checksum.h"

namespace nimbus::lab::eswitch {
namespace {

enum class Header : uint8_t { ethernet, ip4, ip6, tcp, udp };

struct Place {
  rte_flow_field_id field;
  Header header;
  size_t offset;
  size_t size;
};

constexpr std::array places{
    Place{RTE_FLOW_FIELD_MAC_DST, Header::ethernet, 0, sizeof(Mac)},
    Place{RTE_FLOW_FIELD_MAC_SRC, Header::ethernet, sizeof(Mac), sizeof(Mac)},
    Place{RTE_FLOW_FIELD_IPV4_TTL, Header::ip4, offsetof(Ip4Header, ttl), 1},
    Place{RTE_FLOW_FIELD_IPV4_SRC, Header::ip4, offsetof(Ip4Header, source), sizeof(Ip4)},
    Place{RTE_FLOW_FIELD_IPV4_DST, Header::ip4, offsetof(Ip4Header, destination), sizeof(Ip4)},
    Place{RTE_FLOW_FIELD_IPV6_HOPLIMIT, Header::ip6, offsetof(Ip6Header, hop_limit), 1},
    Place{RTE_FLOW_FIELD_TCP_PORT_SRC, Header::tcp, 0, 2},
    Place{RTE_FLOW_FIELD_TCP_PORT_DST, Header::tcp, 2, 2},
    Place{RTE_FLOW_FIELD_UDP_PORT_SRC, Header::udp, 0, 2},
    Place{RTE_FLOW_FIELD_UDP_PORT_DST, Header::udp, 2, 2}};

const Place& place_of(rte_flow_field_id field) {
  const auto* found = std::ranges::find(places, field, &Place::field);
  refuse_if(found == places.end(), "a change of that field is not modelled");
  return *found;
}

bool has(const Layer& layer, Header header) {
  if (header == Header::ip4 || header == Header::ip6)
    return layer.ip_version == (header == Header::ip4 ? 4 : 6);
  return header == Header::ethernet ||
         layer.protocol == (header == Header::tcp ? Protocol::tcp : Protocol::udp);
}

class TreatmentReader {
 public:
  TreatmentReader(const Pattern& pattern, bool is_root) : pattern_(pattern), is_root_(is_root) {}

  void add(const rte_flow_action& action) {
    if (action.type == RTE_FLOW_ACTION_TYPE_VOID) return;
    refuse_if(action.conf == nullptr && action.type != RTE_FLOW_ACTION_TYPE_VXLAN_DECAP,
              "an action has no settings");
    switch (action.type) {
      case RTE_FLOW_ACTION_TYPE_INDIRECT:
        refuse_if(made_.counter != nullptr,
                  "a rule has two counters");  // flow_dv_validate_action_count
        made_.counter = static_cast<const rte_flow_action_handle*>(action.conf);
        return;
      case RTE_FLOW_ACTION_TYPE_VXLAN_DECAP:
        return decapsulate();
      case RTE_FLOW_ACTION_TYPE_MODIFY_FIELD:
        return modify(*static_cast<const rte_flow_action_modify_field*>(action.conf));
      case RTE_FLOW_ACTION_TYPE_RAW_ENCAP:
        return encapsulate(*static_cast<const rte_flow_action_raw_encap*>(action.conf));
      case RTE_FLOW_ACTION_TYPE_REPRESENTED_PORT:
        check_no_fate();
        made_.out_port = static_cast<const rte_flow_action_ethdev*>(action.conf)->port_id;
        return;
      case RTE_FLOW_ACTION_TYPE_JUMP:
        check_no_fate();
        made_.next_group = static_cast<const rte_flow_action_jump*>(action.conf)->group;
        refuse_if(made_.next_group == 0U,
                  "a rule cannot jump to the root");  // flow_dv_validate_action_jump
        return;
      default:
        // flow_dv_validate has no action that seals ESP, and no queue for a transfer rule.
        refuse_if(true, "that action is not supported, or not modelled");
    }
  }

  // flow_dv_validate
  Treatment finish() const {
    constexpr size_t max_words_changed = 32;  // MLX5_MAX_MODIFY_NUM
    refuse_if(!made_.out_port && !made_.next_group, "a rule has no fate");
    refuse_if(made_.decapsulates && !made_.encapsulation.empty(),
              "a rule cannot both decapsulate and encapsulate");
    size_t words = 0;
    for (const Treatment::Change& change : made_.changes) words += (change.value.size() + 3) / 4;
    refuse_if(words > max_words_changed, "a rule changes too many fields");
    return made_;
  }

 private:
  // flow_dv_validate_action_port_id
  void check_no_fate() const {
    refuse_if(made_.out_port || made_.next_group, "a rule has two fates");
  }

  // flow_dv_validate_action_decap
  void decapsulate() {
    refuse_if(pattern_.mask.is_vxlan == 0, "vxlan_decap needs a VXLAN item");
    refuse_if(made_.decapsulates || !made_.changes.empty() || !made_.encapsulation.empty(),
              "decapsulation must come first, and once");
    made_.decapsulates = true;
  }

  // flow_dv_validate_action_modify_field
  void modify(const rte_flow_action_modify_field& change) {
    refuse_if(is_root_, "the root table cannot modify a field");
    refuse_if(!made_.encapsulation.empty(), "a field cannot be modified after encapsulation");
    refuse_if(change.dst.level != 0, "only the outermost headers can be modified");
    const Place& place = place_of(change.dst.field);
    refuse_if(change.width > 8 * place.size, "a change is wider than its field");
    refuse_if(
        change.operation != RTE_FLOW_MODIFY_SET || change.src.field != RTE_FLOW_FIELD_VALUE ||
            change.width != 8 * place.size || change.dst.offset != 0 ||
            !has(made_.decapsulates ? pattern_.value.inner : pattern_.value.outer, place.header),
        "only setting the whole of a field of a matched header is modelled");
    made_.changes.push_back({place.field, Bytes(change.src.value, change.src.value + place.size)});
  }

  // flow_dv_validate_action_raw_encap_decap
  void encapsulate(const rte_flow_action_raw_encap& headers) {
    refuse_if(!made_.encapsulation.empty(), "a rule encapsulates twice");
    refuse_if(headers.data == nullptr || headers.size <= sizeof(EthernetHeader) + sizeof(Ip4Header),
              "raw_encap is too short for a tunnel");
    refuse_if(headers.size != sizeof(TunnelHeaders), "only VXLAN over IPv4 is modelled");
    made_.encapsulation.assign(headers.data, headers.data + headers.size);
  }

  const Pattern& pattern_;
  bool is_root_;
  Treatment made_;
};

template <Wire T>
T& header_at(std::span<uint8_t> frame, size_t offset) {
  return *reinterpret_cast<T*>(&frame[offset]);
}

// For a change of an address or a port, which are made of whole 16-bit words.
void mend_transport_checksum(std::span<uint8_t> frame, size_t transport, bool is_tcp,
                             ByteView before, ByteView after) {
  auto& checksum = header_at<Be16>(
      frame, transport + (is_tcp ? offsetof(TcpHeader, checksum) : offsetof(UdpHeader, checksum)));
  if (!is_tcp && checksum == Be16()) return;
  for (Reader old(before), next(after); !old.done();)
    checksum = adjusted(checksum, old.read<Be16>(), next.read<Be16>());
  if (!is_tcp) checksum = never_zero(checksum);
}

void make_change(const Treatment::Change& change, std::span<uint8_t> frame) {
  const Place& place = place_of(change.field);
  const auto transport = transport_offset(frame);
  const bool is_port = place.header >= Header::tcp;
  if (is_port && !transport) return;
  size_t start = place.header == Header::ethernet ? 0 : sizeof(EthernetHeader);
  if (is_port) start = *transport;
  const std::span field = frame.subspan(start + place.offset, place.size);
  const bool is_address = place.header == Header::ip4 && place.size == sizeof(Ip4);
  if (transport && (is_port || is_address))
    mend_transport_checksum(frame, *transport,
                            is_port ? place.header == Header::tcp
                                    : header_at<Ip4Header>(frame, start).protocol == Protocol::tcp,
                            field, change.value);
  std::ranges::copy(change.value, field.begin());
  if (place.header == Header::ip4) set_checksum(header_at<Ip4Header>(frame, start));
}

}  // namespace

Treatment Treatment::read(const rte_flow_action* actions, const Pattern& pattern, bool is_root) {
  TreatmentReader reader(pattern, is_root);
  for (; actions->type != RTE_FLOW_ACTION_TYPE_END; ++actions) reader.add(*actions);
  return reader.finish();
}

void Treatment::apply(std::span<uint8_t>& frame) const {
  if (decapsulates)
    frame = frame.subspan(transport_offset(frame).value_or(0) + sizeof(UdpHeader) +
                          sizeof(VxlanHeader));
  for (const Change& change : changes) make_change(change, frame);
  if (encapsulation.empty()) return;
  frame = {frame.data() - encapsulation.size(), frame.size() + encapsulation.size()};
  std::ranges::copy(encapsulation, frame.begin());
  auto& tunnel = header_at<TunnelHeaders>(frame, 0);
  tunnel.ip.total_length = be16(frame.size() - offsetof(TunnelHeaders, ip));
  tunnel.udp.length = be16(frame.size() - offsetof(TunnelHeaders, udp));
  set_checksum(tunnel.ip);
}

}  // namespace nimbus::lab::eswitch
