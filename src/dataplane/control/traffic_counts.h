// An attachment's bytes. A port's counters run on from one attachment to the next, and a tenant
// must see nothing of the one before.
#pragma once

#include "base/json.h"
#include "dataplane/ports/engine.h"

namespace nimbus::dataplane {

class TrafficCounts {
 public:
  void follow(const Tables& tables, const Engine& engine) {
    for (const Attachment& attachment : tables.attachments)
      if (Start& start = starts_[index(attachment.port)]; start.identity != attachment.identity)
        start = {attachment.identity, engine.totals(attachment.port), WallClock::now()};
  }

  Json report_on(const Attachment& attachment, const Engine& engine) const {
    const Start& start = starts_[index(attachment.port)];
    const PortTotals totals = engine.totals(attachment.port);
    Json drops = Json::object();
    for (size_t reason = 0; reason < drop_names.size(); ++reason)
      if (const uint64_t count = totals.drops[reason] - start.totals.drops[reason]; count > 0)
        drops[std::string(drop_names[reason])] = count;
    return {{"since", timestamp(start.time)},
            {"bytesIn", totals.sent_bytes - start.totals.sent_bytes},
            {"bytesOut", totals.received_bytes - start.totals.received_bytes},
            {"drops", drops}};
  }

 private:
  struct Start {
    uint64_t identity = 0;
    PortTotals totals;
    WallTime time;
  };

  std::array<Start, max_ports> starts_;
};

}  // namespace nimbus::dataplane
