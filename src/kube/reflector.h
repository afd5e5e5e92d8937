// Follows a selection of objects: lists, watches from the list's version, and lists again when
// the server no longer remembers that version.
//
// There is no queue of events. Each goes straight into the store, and a new list replaces the
// store whole, so an object that was deleted while no watch was open cannot linger.
#pragma once

#include "kube/client.h"

namespace nimbus::kube {

class Store {
 public:
  Store() = default;
  Store(Store&&) = delete;
  virtual ~Store() = default;

  // A list counts only once it has ended.
  virtual void begin_list() = 0;
  virtual void add_listed(const Field& object) = 0;
  virtual void end_list(uint64_t version) = 0;
  virtual void mark_disconnected(const std::string& why) = 0;
  virtual void update(const Field& object, bool deleted) = 0;
};

// The task runs until it is destroyed, which must be before `store` is.
Task reflect(const Client& client, Selection selection, Store& store);

}  // namespace nimbus::kube
