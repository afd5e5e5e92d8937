// A Kubernetes API server in memory: versions, conditional writes, the four kinds of patch, status
// subresources, finalizers, evictions, lists and watches. It has no schemas, defaults or RBAC; the
// system tests have the real one.
#pragma once

#include "base/json.h"
#include "controller/model/cluster_view.h"
#include "controller/runtime/caches.h"
#include "simulated_time.h"

namespace nimbus::simulation {

using namespace controller;

// What a server holds, as types.
struct Stored : Snapshot {
  Objects<kube::Node> nodes;
  Objects<kube::Pod> pods;
  Objects<api::NodePool> pools;
  Objects<kube::Service> services;
};

class ApiServer {
 public:
  explicit ApiServer(SimulatedTime& time)
      : admin([this](const kube::Request& request) { return serve(request); }, "admin", time),
        time_(time) {}

  // Only a watch waits.
  kube::Response serve(const kube::Request& request);
  void break_watches();

  const Stored& stored() const { return stored_; }
  // Answers at once, and never fails to.
  const kube::Client admin;
  std::function<void(const Stored& before, const Stored& after)> on_write = [](auto&, auto&) {};
  // Each write but those of Leases and Events, as "TIME PLURAL NAME".
  std::vector<std::string> journal;

 private:
  struct Target {
    std::string plural;
    Name id;
    std::string subresource;
    std::map<std::string, std::string> query;

    explicit Target(const std::string& path);
    bool selects(const Json& object) const;
  };
  struct Event {
    uint64_t version;
    std::shared_ptr<const Json> object;
    std::string line;
  };
  struct Collection {
    explicit Collection(Fibers& fibers) : has_events(fibers) {}

    std::map<Name, std::shared_ptr<const Json>> objects;
    std::vector<Event> events;
    Condition has_events;
  };

  Collection& collection(const std::string& plural);
  kube::Response list(const Target& target);
  kube::Response watch(const Target& target, const kube::Request& request);
  kube::Response create(const Target& target, Json object);
  kube::Response patch(const Target& target, const Json& old, const kube::Request& request);
  kube::Response remove(const Target& target, Json object, const Json& options);
  kube::Response evict(const Target& target, Json pod);
  kube::Response commit(const Target& target, Json object, const char* type);

  SimulatedTime& time_;
  std::map<std::string, Collection> collections_;
  uint64_t version_ = 1;
  int breaks_ = 0;
  Stored stored_;
};

}  // namespace nimbus::simulation
