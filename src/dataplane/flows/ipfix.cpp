#include "dataplane/flows/ipfix.h"

#include "base/text.h"
#include "dataplane/flows/flows.h"

namespace nimbus::dataplane {
namespace {

constexpr Duration known_after_leaving = 60s;
constexpr size_t name_size = 124;  // nfdump refuses a rule's two texts if they are any longer.

struct MessageHeader {
  Be16 version{10};
  Be16 length;
  Be32 export_time;
  Be32 sequence;
  Be32 domain;
};

struct SetHeader {
  Be16 id;
  Be16 length;
};

enum SetId : uint16_t {
  templates = 2,
  options_templates = 3,
  flows_v4 = 256,
  flows_v6,
  vpc_names,
  attachment_names,
  rule_names,
};

// From IANA's registry.
enum Element : uint16_t {
  octet_delta_count = 1,
  packet_delta_count = 2,
  protocol_identifier = 4,
  source_port = 7,
  source_v4 = 8,
  ingress_interface = 10,
  destination_port = 11,
  destination_v4 = 12,
  egress_interface = 14,
  source_v6 = 27,
  destination_v6 = 28,
  flow_direction = 61,
  interface_description = 83,
  forwarding_status = 89,
  application_description = 94,
  application_id = 95,
  application_name = 96,
  flow_end_reason = 136,
  flow_start_milliseconds = 152,
  flow_end_milliseconds = 153,
  post_nat_source = 225,
  post_nat_destination = 226,
  post_nat_source_port = 227,
  post_nat_destination_port = 228,
  ingress_vrf = 234,
  vrf_name = 236,
};

using Fields = std::initializer_list<std::pair<Element, size_t>>;

// The source is the end that opened the flow.
struct Common {
  Be64 start;
  Be64 end;
  Be64 bytes;
  Be64 packets;
  Be32 vni;
  Be32 attachment;
  Be32 attachment_if_forwarded;
  Be32 rule;
  Be16 source_port;
  Be16 destination_port;
  Protocol protocol;
  uint8_t direction;
  uint8_t forwarding_status;
  uint8_t end_reason;
};

struct RecordV4 {
  Common common;
  Ip4 source;
  Ip4 destination;
  Ip4 translated_source;
  Ip4 translated_destination;
  Be16 translated_source_port;
  Be16 translated_destination_port;
};

struct RecordV6 {
  Common common;
  Ip6 source;
  Ip6 destination;
};

Bytes flow_template(SetId id, Fields own) {
  const Fields common{
      {flow_start_milliseconds, 8}, {flow_end_milliseconds, 8}, {octet_delta_count, 8},
      {packet_delta_count, 8},      {ingress_vrf, 4},           {ingress_interface, 4},
      {egress_interface, 4},        {application_id, 4},        {source_port, 2},
      {destination_port, 2},        {protocol_identifier, 1},   {flow_direction, 1},
      {forwarding_status, 1},       {flow_end_reason, 1}};
  Writer out;
  out.u16(id).u16(common.size() + own.size());
  for (const Fields fields : {common, own})
    for (const auto& [element, size] : fields) out.u16(element).u16(size);
  return out.take();
}

// The number is both the scope and a field, as nfdump reads only the fields.
Bytes name_template(SetId id, Element number, std::initializer_list<Element> texts) {
  Writer out;
  out.u16(id).u16(2 + texts.size()).u16(1).u16(number).u16(4).u16(number).u16(4);
  for (const Element text : texts) out.u16(text).u16(name_size);
  return out.take();
}

std::vector<std::pair<SetId, Bytes>> all_templates() {
  return {{templates, flow_template(flows_v4, {{source_v4, 4},
                                               {destination_v4, 4},
                                               {post_nat_source, 4},
                                               {post_nat_destination, 4},
                                               {post_nat_source_port, 2},
                                               {post_nat_destination_port, 2}})},
          {templates, flow_template(flows_v6, {{source_v6, 16}, {destination_v6, 16}})},
          {options_templates, name_template(vpc_names, ingress_vrf, {vrf_name})},
          {options_templates,
           name_template(attachment_names, ingress_interface, {interface_description})},
          {options_templates,
           name_template(rule_names, application_id, {application_name, application_description})}};
}

std::string_view name_of(FirewallDecision::Basis basis) {
  constexpr std::array names{"service",
                             "not a service",
                             "rules refused",
                             "VPC setting",
                             "rule",
                             "no rule allows",
                             "load balancer",
                             "load balancer's ports",
                             "load balancer's sources",
                             "between Nodes",
                             "default"};
  return names.at(static_cast<size_t>(basis));
}

Common common_of(const FlowRecord& record, WallTime boot) {
  constexpr uint8_t forwarded = 0x40;  // RFC 7270 §4.12
  constexpr uint8_t denied_by_acl = 0x81;
  constexpr uint8_t active_timeout = 2;
  constexpr uint8_t end_of_flow = 3;
  const auto time = [&](Seconds monotonic) {
    return Be64(static_cast<uint64_t>((boot.time_since_epoch() + 1s * monotonic) / 1ms));
  };
  const bool is_egress = record.opened == Direction::egress;
  const FlowKey& key = record.key;
  return {
      .start = time(record.start),
      .end = time(record.end + 1),  // So that the two enclose every moment of it.
      .bytes = Be64(record.bytes),
      .packets = Be64(record.packets),
      .source_port = is_egress ? key.local_port : key.remote_port,
      .destination_port = is_egress ? key.remote_port : key.local_port,
      .protocol = key.protocol,
      .direction = static_cast<uint8_t>(is_egress),
      .forwarding_status = record.event == FlowRecord::Event::denied ? denied_by_acl : forwarded,
      .end_reason = record.event == FlowRecord::Event::goes_on ? active_timeout : end_of_flow};
}

// As the packet that opened it was before translation, and after.
RecordV4 with_v4_ends(Common common, const FlowRecord& record) {
  const Endpoint remote{low_bytes(record.key.remote), record.key.remote_port};
  const Endpoint local{low_bytes(record.key.local), record.key.local_port};
  const Endpoint outer = record.translation == Translation::none ? local : record.outer;
  if (record.opened == Direction::egress)
    return {common,         local.address, remote.address, outer.address,
            remote.address, outer.port,    remote.port};
  common.destination_port = outer.port;
  return {common,        remote.address, outer.address, remote.address,
          local.address, remote.port,    local.port};
}

bool has_noted_its_rule(const FlowRecord& record, const Firewall& firewall) {
  return record.event != FlowRecord::Event::denied && record.revision == firewall.revision() &&
         record.rule != 0 && record.rule <= firewall.rules(record.opened).size();
}

// Most flows have noted their rule. For the others, the firewall is asked again.
FirewallDecision decision_for(const FlowRecord& record, const Firewall& firewall) {
  if (has_noted_its_rule(record, firewall))
    return {pass, FirewallDecision::Basis::rule, &firewall.rules(record.opened)[record.rule - 1U]};
  const Opening opening = opening_of(record.key, record.opened, record.via_internet != 0);
  return record.event == FlowRecord::Event::denied ? firewall.judge_new(opening)
                                                   : firewall.judge(opening);
}

template <Wire T>
void store(std::span<uint8_t> room, const T& value) {
  std::memcpy(room.data(), &value, sizeof value);
}

}  // namespace

void IpfixEncoder::follow(const Tables& tables, Instant now) {
  domain_ = tables.vtep.number();
  for (const Attachment& attachment : tables.attachments) {
    if (attachment.firewall == nullptr) continue;
    const config::Interface& interface = *attachment.interface;
    Source& source = sources_[attachment.identity];
    if (source.firewall.get() != attachment.firewall)
      source = {std::max(static_cast<uint32_t>(attachment.identity >> 32), 1U),
                attachment.vpc->config.vni, attachment.vpc->config.name,
                interface.name.empty() ? interface.link_name() : interface.name,
                attachment.firewall->shared_from_this()};
    source.last_seen = now;
  }
  std::erase_if(sources_, [&](const auto& item) {
    return now - item.second.last_seen > known_after_leaving;
  });
}

void IpfixEncoder::forget_what_was_sent() {
  has_sent_templates_ = false;
  for (auto& [identity, source] : sources_) {
    source.is_described = false;
    source.rule_ids.clear();
    source.noted_ids = {};
  }
}

uint32_t IpfixEncoder::rule_id(const FlowRecord& record, Source& source) {
  if (!has_noted_its_rule(record, *source.firewall)) return look_up_rule_id(record, source);
  std::vector<uint32_t>& ids = source.noted_ids[index(record.opened)];
  if (ids.size() <= record.rule) ids.resize(record.rule + 1U);
  if (ids[record.rule] == 0) ids[record.rule] = look_up_rule_id(record, source);
  return ids[record.rule];
}

uint32_t IpfixEncoder::look_up_rule_id(const FlowRecord& record, Source& source) {
  constexpr uint32_t user_defined = 6U << 24;  // RFC 6759 §4.1
  const bool is_denied = record.event == FlowRecord::Event::denied;
  const FirewallDecision decision = decision_for(record, *source.firewall);
  const bool is_current = decision.verdict.dropped() == is_denied;
  const uintptr_t cause = decision.rule != nullptr ? reinterpret_cast<uintptr_t>(decision.rule)
                                                   : static_cast<uintptr_t>(decision.basis) + 1;
  uint32_t& id = source.rule_ids[(is_current ? 2 * cause : 0) + static_cast<uintptr_t>(is_denied)];
  if (id != 0) return id;
  std::string why(is_current ? name_of(decision.basis) : "an earlier rule");
  if (is_current && decision.basis == FirewallDecision::Basis::rule)
    why = rule_name(*decision.rule, record.opened);
  const char* verdict = is_denied ? "Deny" : "Allow";
  id = user_defined | static_cast<uint32_t>(fingerprint(why + verdict) % 0xffffff);
  // nfdump 1.7.1 reverses the bytes of a flow's id, but not those of its description's.
  for (const uint32_t key : {id, __builtin_bswap32(id)}) describe(rule_names, key, {why, verdict});
  return id;
}

void IpfixEncoder::describe(uint16_t template_id, uint32_t id,
                            std::initializer_list<std::string_view> texts) {
  Writer record;
  record.u32(id).u32(id);
  for (const std::string_view whole : texts) {
    const std::string text = excerpt(whole, name_size - 4);
    record.bytes(Bytes(text.begin(), text.end())).zeros(name_size - text.size());
  }
  std::ranges::copy(ByteView(record), room_in_set(template_id, record.size()).begin());
  ++sequence_;
}

bool IpfixEncoder::add(const FlowRecord& record, WallTime boot) {
  const auto found = sources_.find(record.identity);
  if (found == sources_.end() || index(record.opened) >= directions.size()) return false;
  Source& source = found->second;
  export_time_ = static_cast<uint32_t>(boot.time_since_epoch() / 1s + record.end);
  if (!std::exchange(has_sent_templates_, true))
    for (const auto& [set, bytes] : all_templates())
      std::ranges::copy(bytes, room_in_set(set, bytes.size()).begin());
  if (!std::exchange(source.is_described, true)) {
    describe(vpc_names, number(source.vni), {source.vpc});
    describe(attachment_names, source.id, {source.name});
  }

  Common common = common_of(record, boot);
  common.vni = Be32(number(source.vni));
  common.attachment = Be32(source.id);
  if (record.event != FlowRecord::Event::denied) common.attachment_if_forwarded = common.attachment;
  common.rule = Be32(rule_id(record, source));
  const auto& [local, remote] = std::tie(record.key.local, record.key.remote);
  if (is_mapped(local))
    store(room_in_set(flows_v4, sizeof(RecordV4)), with_v4_ends(common, record));
  else
    store(room_in_set(flows_v6, sizeof(RecordV6)), record.opened == Direction::egress
                                                       ? RecordV6{common, local, remote}
                                                       : RecordV6{common, remote, local});
  ++flow_records_.back();
  ++sequence_;
  return true;
}

void IpfixEncoder::note_lost(uint64_t records) {
  if (records > 0) end_message();
  sequence_ += static_cast<uint32_t>(records);
}

std::span<uint8_t> IpfixEncoder::room_in_set(uint16_t set_id, size_t size) {
  if (std::exchange(is_taken_, false)) {
    bytes_.clear();
    flow_records_.clear();
  }
  // From a set of options templates, or of rules' names, nfdump reads only the first rightly.
  const bool fits_the_set =
      set_at_ != 0 && set_id == set_id_ && set_id != options_templates && set_id != rule_names;
  if (used_ + size + (fits_the_set ? 0 : sizeof(SetHeader)) > message_size) {
    end_message();
    bytes_.resize(bytes_.size() + message_size);
    flow_records_.push_back(0);
    store(std::span(bytes_).last(message_size), MessageHeader{.export_time = Be32(export_time_),
                                                              .sequence = Be32(sequence_),
                                                              .domain = Be32(domain_)});
    used_ = sizeof(MessageHeader);
  }
  const std::span message = std::span(bytes_).last(message_size);
  if (set_at_ == 0 || !fits_the_set) {
    set_id_ = set_id;
    set_at_ = std::exchange(used_, used_ + sizeof(SetHeader));
  }
  used_ += size;
  store(message.subspan(set_at_), SetHeader{Be16(set_id), be16(used_ - set_at_)});
  store(message.subspan(offsetof(MessageHeader, length)), be16(used_));
  return message.subspan(used_ - size, size);
}

void IpfixEncoder::end_message() {
  used_ = message_size;
  set_at_ = 0;
}

IpfixEncoder::Messages IpfixEncoder::take() {
  end_message();
  if (std::exchange(is_taken_, true)) return {};
  return {bytes_, flow_records_};
}

size_t IpfixEncoder::size_of(ByteView message) {
  return Reader(message).read<MessageHeader>().length.value();
}

}  // namespace nimbus::dataplane
