// The writes that follow from one look at the caches. Nothing is sent until flush(), but what they
// allocate is reserved at once. Each is left out if the object is already as it is wanted.
#pragma once

#include "controller/runtime/loop.h"
#include "kube/status.h"

namespace nimbus::controller {

class Batch {
 public:
  explicit Batch(Pass& pass) : pass_(pass), writer_(pass.writer), client_(writer_.client) {}

  bool empty() const { return writes_.empty(); }
  // Sends them several at a time. Returns false if any was outdated; another pass then follows.
  bool flush();

  void add(Write write);
  // For a caller that would make a large body.
  bool is_due(const kube::Kind& kind, const Name& id, std::string_view part) const {
    return pass_.failures.is_due(kind, id, part, writer_.fibers.now());
  }

  // For a cached kind. `send` returns the stored object; `seen` has no version if there was none.
  template <class T>
  void write(const api::Meta& seen, std::string_view part, const std::function<Field()>& send) {
    add<T>(seen, part, [&caches = writer_.caches, send] { caches.note_write<T>(send()); });
  }

  template <class T>
  using OnStored = void (*)(Writer&, const T& before, const typename T::Status& stored);

  // One that is not wholly understood keeps its status.
  template <class T>
  void store_status(const T& object, typename T::Status status, OnStored<T> on_stored = nullptr) {
    if (object.meta.read_error || !kube::complete_status(object, status, pass_.now())) return;
    const auto send = [&writer = writer_, object, status, on_stored] {
      writer.caches.note_write<T>(writer.client.set_status(T::kind, object.meta, status.to_json()));
      if (Writer::deserves_event(object.status.ready, status.ready))
        writer.record(T::kind, object.meta, status.ready);
      if (on_stored != nullptr) on_stored(writer, object, status);
    };
    Unconfirmed::Reservation reservation;
    if constexpr (HoldsAllocations<T>) {
      T wanted = object;
      wanted.status = status;
      reservation = writer_.caches.unconfirmed().add(std::move(wanted));
    }
    add<T>(object.meta, "status", send, std::move(reservation));
  }

  // It keeps a deleted object for as long as that is in use.
  template <class T>
  void store_finalizer(const T& object, const char* finalizer, bool in_use) {
    const bool has_it = std::ranges::count(object.meta.finalizers, finalizer) > 0;
    const bool wanted = object.meta.deleting ? has_it && in_use : true;
    if (wanted == has_it) return;
    std::vector<std::string> finalizers = object.meta.finalizers;
    std::erase(finalizers, finalizer);
    if (wanted) finalizers.emplace_back(finalizer);
    write<T>(object.meta, "finalizer", [&client = client_, meta = object.meta, finalizers] {
      return client.set_finalizers(T::kind, meta, finalizers);
    });
  }

  // A merge patch.
  template <class T>
  void store_change(const T& object, Json change) {
    change["metadata"]["resourceVersion"] = std::to_string(object.meta.version);
    write<T>(object.meta, "spec", [&client = client_, id = object.meta.id, change] {
      return client.merge(T::kind, id, change);
    });
  }

  template <class T>
  void store_spec(const T& object, const typename T::Spec& spec) {
    store_change(object, {{"spec", merge_patch(object.spec.to_json(), spec.to_json())}});
  }

  template <class T>
  void create(const Name& id, const Json& body) {
    write<T>({.id = id}, "spec", [&client = client_, id, body] {
      return client.create(T::kind, id, readable<T>(body));
    });
  }

  // For a kind that is Ready once it is stored, so that one write does for its spec and status.
  template <class T>
  void publish(const Name& id, const T* stored, const typename T::Spec& spec, Ready ready) {
    if (stored != nullptr && stored->spec == spec) return;
    ready.observed_generation = stored != nullptr ? stored->meta.generation + 1 : 1;
    ready.since = stored != nullptr ? stored->meta.created : timestamp(pass_.now());
    Json body{{"spec", spec.to_json()}, {"status", {{"conditions", ready.conditions()}}}};
    if (stored == nullptr) return create<T>(id, body);
    body["metadata"]["resourceVersion"] = std::to_string(stored->meta.version);
    write<T>(stored->meta, "spec", [&client = client_, id, body = std::move(body)] {
      return client.merge(T::kind, id, readable<T>(body));
    });
  }

  template <class T>
  void remove(const T& object) {
    add<T>(object.meta, "deletion", [&writer = writer_, meta = object.meta] {
      writer.client.remove(T::kind, meta);
      if (meta.finalizers.empty()) writer.caches.note_removal<T>(meta);
    });
  }

  void store_dpu(const std::string& name, const api::Dpu* stored, const api::Dpu::Spec& spec);
  // An empty value removes it.
  void annotate(const api::Dpu& dpu, const char* key, const std::string& value);
  void store_record(const std::string& name, const api::AddressRecord* stored,
                    const api::AddressRecord::Spec& spec);

 private:
  // Fails with the kind `bad_field`, so that nothing is stored which Nimbus itself would refuse.
  template <class T>
  static Json readable(Json body) {
    Json metadata = body.value("metadata", Json::object());
    body["metadata"].update({{"name", "new"}, {"resourceVersion", "1"}});
    T::read(Field(body));
    body["metadata"] = std::move(metadata);
    return body;
  }

  template <class T>
  void add(const api::Meta& seen, std::string_view part, std::function<void()> send,
           Unconfirmed::Reservation reservation = {}) {
    Writer& writer = writer_;
    const auto is_outdated = [&writer, id = seen.id, version = seen.version] {
      return writer.caches.version_of<T>(id) != version;
    };
    const auto refresh = [&writer, id = seen.id] {
      if (const auto stored = writer.client.get(T::kind, id)) writer.caches.note_write<T>(*stored);
    };
    add({T::kind, seen.id, part, std::move(send), seen.uid, is_outdated, refresh,
         std::move(reservation)});
  }

  Pass& pass_;
  Writer& writer_;
  const kube::Client& client_;
  std::vector<Write> writes_;
};

// For objects that other keys write too. It plans and flushes until no write is outdated.
void store_shared(Pass& pass, const std::function<void(Batch&)>& plan);

}  // namespace nimbus::controller
