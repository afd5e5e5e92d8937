// How every loop writes to the management cluster. A write is conditional on the object that it was
// planned from, and one object has one write under way at a time. A write that fails is tried again
// less and less often, and holds up no other.
#pragma once

#include "controller/runtime/caches.h"
#include "controller/runtime/event_budget.h"
#include "metrics/observation.h"

namespace nimbus::controller {

struct Write {
  kube::Kind kind;
  Name id;
  std::string_view part;  // Of the object. Each part fails, and is tried again, by itself.
  std::function<void()> send;

  // The rest are for a kind that is cached.
  std::string uid;                    // If the object exists, for an event.
  std::function<bool()> is_outdated;  // Whether the object has changed since it was planned from.
  std::function<void()> refresh;      // Reads the object into its cache.
  Unconfirmed::Reservation reservation;
};

// The writes that have failed in the passes of one key.
class FailedWrites {
 public:
  bool empty() const { return failures_.empty() && unread_.empty(); }
  // False while it waits for its next try. A failure that a pass does not ask about is forgotten.
  bool is_due(const kube::Kind& kind, const Name& id, std::string_view part, Instant now);
  bool keeps_failing(const kube::Kind& kind, const Name& id, std::string_view part) const;
  // Whether a write of that kind has failed, and this pass wants it too.
  bool has_any_of(const kube::Kind& kind) const;
  void add_problems(std::vector<api::Problem>& problems) const;

  // Finds out what came of the writes that got no answer, or fails if it still cannot.
  void begin_pass();
  // Returns when the next of them is due.
  Instant end_pass();

 private:
  friend class Writer;

  struct Failed {
    std::string message;
    Instant since;
    Instant retry_at;
    int count = 0;  // Without lost races.
    bool is_a_race = false;
    bool is_lasting = false;
    bool is_wanted = true;
  };

  std::map<std::tuple<std::string_view, Name, std::string_view>, Failed> failures_;
  std::vector<std::function<void()>> unread_;
};

class Writer {
 public:
  Writer(Fibers& its_fibers, const kube::Client& its_client, Caches& its_caches)
      : fibers(its_fibers), client(its_client), caches(its_caches) {}

  // Returns false if it was outdated, and so was not sent. Fails only if the server cannot be asked
  // what came of it, or if we no longer lead.
  bool perform(const Write& write, FailedWrites& failures);
  // Waits until no write of that object is under way.
  void await(const kube::Kind& kind, const Name& id);
  // Ends the reservations of writes that can no longer be stored.
  void tidy();

  // Writes an Event at once, if the budget allows.
  void record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready);
  static bool deserves_event(const Ready& before, const Ready& after);

  Fibers& fibers;
  const kube::Client& client;
  Caches& caches;
  metrics::Observation counters;

 private:
  void send(const Write& write, FailedWrites& failures);
  void note_failure(const Write& write, const Failure& failure, FailedWrites& failures);

  std::set<std::pair<std::string_view, Name>> under_way_;
  Condition has_ended_{fibers};
  std::multimap<Instant, Write> in_doubt_;  // By when the server must have given up on each.
  EventBudget events_;
};

}  // namespace nimbus::controller
