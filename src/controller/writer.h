// How the controller writes to the management cluster: only while it leads, only what differs,
// and on condition that the object is still as it was seen.
#pragma once

#include "controller/world.h"
#include "kube/cache.h"
#include "kube/status.h"
#include "metrics/observation.h"

namespace nimbus::controller {

class Writer {
 public:
  // `may_write` is asked before each write, from any thread.
  Writer(const kube::Client& client, std::function<bool()> may_write)
      : client_(client), may_write_(std::move(may_write)) {}

  const kube::Client& client() const { return client_; }
  bool may_write() const { return may_write_(); }
  const metrics::Observation& counters() const { return counters_; }
  metrics::Observation& counters() { return counters_; }

  // Fails if the write's fate is unknown.
  void write(const kube::Kind& kind, const Name& id, const std::function<void()>& action) const;
  void record(const kube::Kind& kind, const api::Meta& subject, const Ready& ready);
  static bool deserves_event(const Ready& before, const Ready& after);

  // Returns whether it wrote.
  template <class T>
  bool store_status(kube::Cache<T>& cache, const T& object, const typename T::Status& status) {
    std::optional<Field> stored;
    write(T::kind, object.meta.id, [&] { stored = kube::update_status(client_, object, status); });
    if (!stored) return false;
    cache.note_write(*stored);
    if (deserves_event(object.status.ready, status.ready))
      record(T::kind, object.meta, status.ready);
    return true;
  }

  // It keeps a deleted object for as long as that is in use.
  template <class T>
  void store_finalizer(kube::Cache<T>& cache, const T& object, const char* finalizer, bool in_use) {
    std::vector<std::string> finalizers = object.meta.finalizers;
    const bool had_it = std::erase(finalizers, finalizer) > 0;
    const bool wanted = object.meta.deleting ? had_it && in_use : true;
    if (wanted == had_it) return;
    if (wanted) finalizers.emplace_back(finalizer);
    write(T::kind, object.meta.id,
          [&] { cache.note_write(client_.set_finalizers(T::kind, object.meta, finalizers)); });
  }

 private:
  const kube::Client& client_;
  std::function<bool()> may_write_;
  metrics::Observation counters_;
};

}  // namespace nimbus::controller
