// What the stages work with, beside the packet.
#pragma once

#include "dataplane/esp/associations.h"
#include "dataplane/flows/flows.h"
#include "dataplane/offload/rule_table.h"
#include "dataplane/stages/fragments.h"

namespace nimbus::dataplane {

// Is told of each decision as it is made.
class Tracer {
 public:
  Tracer() = default;
  Tracer(Tracer&&) = delete;
  virtual ~Tracer() = default;

  virtual void routed(const Packet& packet, const std::map<Prefix, NextHop>& table) = 0;
  virtual void judged(const Packet& packet, const FirewallDecision& decision) = 0;
  virtual void matched(const Packet& packet, const Flow& flow) = 0;
  virtual void translating(const Packet& packet) = 0;
  virtual void crossing(const Packet& packet) = 0;
  // `what` says which traffic the limit is on.
  virtual void limited(const Packet& packet, std::string_view what, unsigned mbps) = 0;
};

struct Context {
  const Tables& tables;
  Flows& flows;
  Fragments& fragments;
  Associations& associations;
  CipherEngine& cipher;
  RuleTable& rules;
  Seconds now;
  Instant instant;
  Tracer* tracer = nullptr;  // With one, the packet is only a trace, and must change no state.

  bool is_trace() const { return tracer != nullptr; }

  // Passes if this worker is `owner`.
  Verdict steer(Packet& packet, unsigned owner) const {
    packet.worker = static_cast<uint8_t>(owner);
    return owner == flows.worker() ? pass : for_worker;
  }
};

// How another thread gets at a worker's state: the worker runs the task, and the caller waits.
using WorkerTask = std::function<void(const Context&)>;
using OnWorker = std::function<void(unsigned worker, const WorkerTask&)>;

// All that one worker remembers from one packet to the next.
struct WorkerState {
  WorkerState(const FlowStore& store, const config::Platform& platform, unsigned worker,
              FlowPreview* preview = nullptr)
      : flows(store, platform, worker, preview),
        fragments(flows.table().secret()),
        rules(flows.table()) {}

  // Catches up with the config and the clock.
  Context begin_round(const Tables& tables, Instant now) {
    flows.adopt(tables, whole_seconds(now));
    associations.adopt(*tables.keys);
    rules.sweep(now);
    flows.sweep(tables, now);
    fragments.expire(whole_seconds(now));
    return {tables, flows, fragments, associations, *cipher, rules, whole_seconds(now), now};
  }

  // Whether it needs more rounds, even with no packets.
  bool is_behind() const {
    return flows.is_sweep_behind() || rules.is_sweep_behind() || rules.is_reviewing();
  }
  bool has_timers() const {
    return !flows.table().is_empty() || fragments.waiting_count() > 0 || !rules.is_empty();
  }

  Flows flows;
  Fragments fragments;
  Associations associations;
  RuleTable rules;
  CipherEngine on_the_cpu;
  CipherEngine* cipher = &on_the_cpu;
};

}  // namespace nimbus::dataplane
