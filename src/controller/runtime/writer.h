// How the controller writes to the management cluster: only what differs, on condition that the
// object is still as it was seen, and several objects at a time. A write that fails is tried again
// less and less often, and holds up no other.
#pragma once

#include "api/operations.h"
#include "controller/model/world.h"
#include "controller/runtime/event_budget.h"
#include "kube/cache.h"
#include "kube/status.h"
#include "metrics/observation.h"

namespace nimbus::controller {

class Writer {
 public:
  explicit Writer(const kube::Client& client) : client_(client) {}

  const kube::Client& client() const { return client_; }
  const metrics::Observation& counters() const { return counters_; }
  metrics::Observation& counters() { return counters_; }

  struct Write {
    kube::Kind kind;
    Name id;
    std::string_view part;  // Of the object. Each part fails, and is tried again, by itself.
    // It runs at the next flush, on any thread and in any order, so it must own what it uses.
    std::function<void()> action;
    // Finds out what has come of it, after the server has failed without saying.
    std::function<void()> refresh;
    std::string uid;  // If the object exists, for an event.
  };

  void queue(Write write);
  // False while a write that has failed waits for its next try. It counts as asking for that write,
  // so a caller can ask before it makes a large body.
  bool is_due(const kube::Kind& kind, const Name& id, std::string_view part);
  // Returns how many were tried. Fails only if the server cannot tell what has come of one.
  size_t flush();
  // Forgets the failures of writes that have not been asked for since the last call.
  void end_pass();
  bool has_failures() const { return !failures_.empty(); }
  bool keeps_failing(const kube::Kind& kind, const Name& id, std::string_view part) const;
  std::vector<api::Problem> problems() const;

  // For actions. It writes at once, if the budget allows.
  void record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready);
  static bool deserves_event(const Ready& before, const Ready& after);

  // The rest are queued.

  template <class T>
  using OnStored = void (*)(Writer&, const T& before, const typename T::Status& stored);

  // One that is not wholly understood keeps its status.
  template <class T>
  void store_status(kube::Cache<T>& cache, const T& object, typename T::Status status,
                    OnStored<T> on_stored = nullptr) {
    if (object.meta.read_error || !kube::complete_status(object, status)) return;
    store(cache, object.meta, "status",
          [this, &cache, object, status = std::move(status), on_stored] {
            cache.note_write(client_.set_status(T::kind, object.meta, status.to_json()));
            if (deserves_event(object.status.ready, status.ready))
              record(T::kind, object.meta, status.ready);
            if (on_stored != nullptr) on_stored(*this, object, status);
          });
  }

  // It keeps a deleted object for as long as that is in use.
  template <class T>
  void store_finalizer(kube::Cache<T>& cache, const T& object, const char* finalizer, bool in_use) {
    const bool has_it = std::ranges::count(object.meta.finalizers, finalizer) > 0;
    const bool wanted = object.meta.deleting ? has_it && in_use : true;
    if (wanted == has_it) return;
    std::vector<std::string> finalizers = object.meta.finalizers;
    std::erase(finalizers, finalizer);
    if (wanted) finalizers.emplace_back(finalizer);
    store(cache, object.meta, "finalizer", [this, &cache, meta = object.meta, finalizers] {
      cache.note_write(client_.set_finalizers(T::kind, meta, finalizers));
    });
  }

  // A merge patch.
  template <class T>
  void store_change(kube::Cache<T>& cache, const T& object, Json change) {
    change["metadata"]["resourceVersion"] = std::to_string(object.meta.version);
    store(cache, object.meta, "spec", [this, &cache, id = object.meta.id, change] {
      cache.note_write(client_.merge(T::kind, id, change));
    });
  }

  template <class T>
  void store_spec(kube::Cache<T>& cache, const T& object, const Json& spec) {
    store(cache, object.meta, "spec", [this, &cache, meta = object.meta, spec] {
      check_readable<T>({{"spec", spec}});
      cache.note_write(client_.set_spec(T::kind, meta, spec));
    });
  }

  // For a kind that is Ready once it is stored, so that one write does for its spec and status.
  template <class T>
  void publish(kube::Cache<T>& cache, const Name& id, const T* stored, const Json& spec,
               Ready ready) {
    ready.observed_generation = stored != nullptr ? stored->meta.generation + 1 : 1;
    ready.since = stored != nullptr ? stored->meta.created : timestamp(WallClock::now());
    Json body{{"spec", spec}, {"status", {{"conditions", ready.conditions()}}}};
    if (stored == nullptr) return create(cache, id, body);
    body["metadata"]["resourceVersion"] = std::to_string(stored->meta.version);
    store(cache, stored->meta, "spec", [this, &cache, id, body] {
      check_readable<T>(body);
      cache.note_write(client_.merge(T::kind, id, body));
    });
  }

  void store_record(kube::Cache<api::AddressRecord>& cache, const std::string& name,
                    const api::AddressRecord* stored, const api::AddressRecord::Spec& spec) {
    publish(cache, {.name = name}, stored, spec.to_json(),
            is_ready("Recorded", "it lists its grants"));
  }

  // An empty value removes it.
  template <class T>
  void annotate(kube::Cache<T>& cache, const Name& id, const char* key, const std::string& value) {
    store(cache, {.id = id}, key, [this, &cache, id, key, value] {
      cache.note_write(client_.annotate(T::kind, id, key, value));
    });
  }

  template <class T>
  void create(kube::Cache<T>& cache, const Name& id, const Json& body) {
    store(cache, {.id = id}, "spec", [this, &cache, id, body] {
      check_readable<T>(body);
      cache.note_write(client_.create(T::kind, id, body));
    });
  }

  void remove(const kube::Kind& kind, const api::Meta& seen);

 private:
  struct Failed {
    std::string message;
    int count = 0;
    Instant since;
    Instant retry_at;
    bool is_a_race = false;
    bool is_wanted = true;

    bool is_lasting() const;
  };
  using Key = std::tuple<std::string_view, Name, std::string_view>;

  // Throws a BadField, so that nothing is stored which Nimbus itself would refuse.
  template <class T>
  static void check_readable(Json body) {
    body["metadata"].update({{"name", "new"}, {"resourceVersion", "1"}});
    T::read(Field(body));
  }

  template <class T>
  void store(kube::Cache<T>& cache, const api::Meta& meta, std::string_view part,
             std::function<void()> action) {
    queue({T::kind, meta.id, part, std::move(action),
           [this, &cache, id = meta.id] {
             if (const auto stored = client_.get(T::kind, id)) cache.note_write(*stored);
           },
           meta.uid});
  }

  void perform(const Write& write);
  void note_failure(const Write& write, const std::string& message, bool is_a_race);

  const kube::Client& client_;
  std::vector<Write> queued_;
  std::mutex mutex_;  // Guards the rest during a flush.
  std::map<Key, Failed> failures_;
  EventBudget events_;
  metrics::Observation counters_;
};

}  // namespace nimbus::controller
