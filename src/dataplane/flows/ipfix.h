// Turns flow records into IPFIX messages (RFC 7011). A record names its VPC, its attachment and its
// rule by number, and options records give those their names. docs/flow-logs.md lists the fields.
#pragma once

#include <unordered_map>

#include "base/time.h"
#include "dataplane/flows/flow_log.h"
#include "dataplane/tables/tables.h"

namespace nimbus::dataplane {

class IpfixEncoder {
 public:
  static constexpr size_t message_size = 1400;  // At most.

  // An attachment stays known for a while after it has gone, for the records of its last flows.
  void follow(const Tables& tables, Instant now);

  // `boot` is when the monotonic clock began. Returns false if its attachment is unknown.
  bool add(const FlowRecord& record, WallTime boot);
  // Leaves a gap in the sequence numbers, which is how a collector learns of them.
  void note_lost(uint64_t records);
  // A collector may have restarted, or begun a new file.
  void forget_what_was_sent();

  // Ends the last message. They lie `message_size` apart, and last until the next add().
  struct Messages {
    ByteView bytes;
    std::span<const uint16_t> flow_records;  // In each.
  };
  Messages take();
  static size_t size_of(ByteView message);

 private:
  struct Source {
    uint32_t id;
    Vni vni;
    std::string vpc;
    std::string name;
    std::shared_ptr<const Firewall> firewall;
    std::unordered_map<uintptr_t, uint32_t> rule_ids;  // By the rule or basis, and the verdict.
    std::array<std::vector<uint32_t>, 2> noted_ids;    // The same, by direction and noted rule.
    bool is_described = false;
    Instant last_seen;
  };

  uint32_t rule_id(const FlowRecord& record, Source& source);
  uint32_t look_up_rule_id(const FlowRecord& record, Source& source);
  void describe(uint16_t template_id, uint32_t id, std::initializer_list<std::string_view> texts);
  std::span<uint8_t> room_in_set(uint16_t set_id, size_t size);
  void end_message();

  std::map<uint64_t, Source> sources_;  // By identity.
  uint32_t domain_ = 0;
  uint32_t sequence_ = 0;
  uint32_t export_time_ = 0;
  bool has_sent_templates_ = false;
  bool is_taken_ = false;
  Bytes bytes_;
  std::vector<uint16_t> flow_records_;
  size_t used_ = message_size;  // Of the last message.
  size_t set_at_ = 0;           // In that; zero if it has none yet.
  uint16_t set_id_ = 0;
};

}  // namespace nimbus::dataplane
