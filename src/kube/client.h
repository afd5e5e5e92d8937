// A small Kubernetes client: the verbs that Nimbus uses, on JSON.
#pragma once

#include "kube/https.h"
#include "kube/object.h"
#include "kube/salvage.h"

namespace nimbus::kube {

// For an HTTP status with which an API server has refused a request.
ErrorKind error_kind_of(long status);

// Someone else changed the object first, and that change is on its way to whoever watches.
inline bool is_a_lost_race(const Failure& failure) {
  return failure.is(ErrorKind::conflict, ErrorKind::not_found);
}

struct Selection {
  Kind kind;
  std::string namespace_name;  // Empty: every namespace.
  std::string name;            // Empty: every name.
  std::string labels;
  std::string fields;
  // For a cluster that a tenant runs: the most memory that its objects may take.
  size_t max_bytes = 0;

  bool is_trusted() const { return max_bytes == 0; }

  template <class T>
  size_t size_of(const T& object, const Field& field) const {
    if (is_trusted()) return 0;
    if constexpr (requires { object.footprint(field); })
      return object.footprint(field);
    else
      return sizeof object + footprint(field);
  }

  // Fails with the kind `too_large`.
  void check_size(size_t bytes) const;
};

class Client {
 public:
  // `component` is the name under which it manages fields and records events.
  Client(Transport transport, std::string component, Scheduler& scheduler = threads(),
         size_t max_response = largest_document)
      : transport_(honouring_retry_after(std::move(transport), scheduler)),
        scheduler_(&scheduler),
        component_(std::move(component)),
        max_response_(max_response) {}

  Scheduler& scheduler() const { return *scheduler_; }

  std::optional<Field> get(const Kind& kind, const Name& id) const;
  // Holds one page at a time, and returns the list's version. Like a watch's `on_event`, `on_item`
  // may be called on another thread, while the calling task waits.
  using OnItem = std::function<void(const Field& object)>;
  uint64_t list(const Selection& selection, const OnItem& on_item,
                const std::stop_token& stop = {}) const;
  // The version that a list would have now.
  uint64_t newest_version(const Selection& selection, const std::stop_token& stop) const;

  // Gives each event's type and object to `on_event` until the server ends the watch.
  using OnEvent = std::function<void(const std::string& type, const Field& object)>;
  void watch(const Selection& selection, uint64_t after, const std::stop_token& stop,
             const OnEvent& on_event) const;

  // These add apiVersion, kind and the name to `body`, and return the stored object.
  Field create(const Kind& kind, const Name& id, Json body) const;
  Field apply(const Kind& kind, const Name& id, Json body) const;

  // These fail with a conflict if the object has changed since `seen`.
  Field set_spec(const Kind& kind, const Meta& seen, const Json& spec) const;
  Field set_status(const Kind& kind, const Meta& seen, const Json& status) const;
  Field set_finalizers(const Kind& kind, const Meta& seen,
                       const std::vector<std::string>& finalizers) const;

  // A JSON merge patch, which is conditional if it holds a resourceVersion.
  Field merge(const Kind& kind, const Name& id, Json change) const;
  // For a built-in kind, whose conditions are merged by their type.
  Field merge_status(const Kind& kind, const Name& id, const Json& change,
                     std::string_view subresource = "status") const;
  Field set_condition(const Kind& kind, const Name& id, const Json& condition,
                      std::string_view subresource = "status") const;

  // Fails while a disruption budget forbids it.
  void evict(const Name& pod) const;

  // An empty value removes the annotation.
  Field annotate(const Kind& kind, const Name& id, const std::string& key,
                 const std::string& value) const;

  // Succeeds if it is already gone. With a version of zero, removes whatever has the name.
  void remove(const Kind& kind, const Meta& seen) const;
  // Without waiting for its kubelet to say that it has ended.
  void force_out(const Meta& pod) const;

  // Whether this client's user may do what the spec of a SelfSubjectAccessReview describes.
  bool allows(const Json& question) const;

  // Events are a courtesy, so a failure is only logged.
  void record_event(const Kind& kind, const Meta& subject, const Ready& ready) const;

  template <class T>
  Objects<T> list_all(Selection selection = {}) const {
    selection.kind = T::kind;
    Objects<T> objects;
    size_t bytes = 0;
    list(selection, [&](const Field& item) {
      T object = read_or_salvage<T>(item, nullptr, selection.is_trusted());
      selection.check_size(bytes += selection.size_of(object, item));
      objects.put(std::move(object));
    });
    return objects;
  }

 private:
  void remove(const Kind& kind, const Name& id, const Json& options) const;
  Response send(Request request) const;
  Field fetch(Request request) const;
  void parse(std::string_view text, const std::function<void(const Field&)>& read) const;
  // `members` maps JSON pointers to their new values.
  Field patch(const std::string& path, const Meta& seen, const Json& members) const;

  Transport transport_;
  Scheduler* scheduler_;
  std::string component_;
  size_t max_response_;
};

}  // namespace nimbus::kube
