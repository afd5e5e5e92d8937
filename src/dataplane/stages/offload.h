// Moves established flows to the card's embedded switch. A rule is never worked out beside the
// pipeline: a packet that it would match is traced through the stages, and the rule does what they
// did. So the same trace, with newer tables, says whether the rule still holds.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

// For a packet that its flow has let pass, and that is still as it came.
struct OfferFlow {
  const Context& context;

  Verdict operator()(const Packet& packet) const {
    if (!context.tables.offloads || packet.flow == nullptr || context.is_trace()) return pass;
    if (packet.flow->packets > RuleTable::packets_before_offload) offer(packet);
    if (packet.via_internet && packet.transport.protocol == Protocol::tcp)
      note_segment_limit(packet);
    return pass;
  }

 private:
  void offer(const Packet& packet) const;
  void note_segment_limit(const Packet& packet) const;
};

// Withdraws some of the rules that the newest tables contradict.
void review_rules(const Context& context);

}  // namespace nimbus::dataplane
