// The control thread's half of offload: it does what the workers' RuleTables ask of the embedded
// switch, and reads the rules' counters. A driver may lock and allocate, which workers must not.
#pragma once

#include <deque>

#include "dataplane/counters.h"
#include "dataplane/offload/embedded_switch.h"
#include "dataplane/offload/rule_table.h"

namespace nimbus::dataplane {

class RuleInstaller {
 public:
  struct Totals {
    uint64_t installed = 0;
    uint64_t removed = 0;
    uint64_t refused = 0;
    std::string last_refusal;
  };

  // What the switch carries is added to `counters`, which are by port. All must outlive it.
  RuleInstaller(const EmbeddedSwitch& embedded, const std::vector<RuleTable*>& tables,
                std::span<PortCounters> counters);
  RuleInstaller(RuleInstaller&&) = delete;
  ~RuleInstaller();

  // Does a few milliseconds of what is due.
  void advance(Instant now);
  // Returns once all that the workers have asked for so far is done.
  void catch_up(Instant now);
  bool has_backlog() const;

  const Totals& totals() const { return totals_; }

 private:
  using Entry = RuleTable::Entry;

  struct Removed {
    Entry* entry;
    Instant last_count_due;
  };

  void serve(RuleTable& table, size_t at_most, Instant now);
  void install(Entry& entry);
  void remove(Entry& entry, Instant now);
  void read_counter(Entry& entry);
  void read_counters(Instant now);

  const EmbeddedSwitch& switch_;
  std::vector<RuleTable*> tables_;
  std::span<PortCounters> counters_;
  std::vector<Entry*> installed_;  // Each knows its place.
  std::deque<Removed> removed_;
  size_t next_to_read_ = 0;
  Instant last_reading_;
  Totals totals_;
};

}  // namespace nimbus::dataplane
