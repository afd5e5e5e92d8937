// One NodePool during one pass: what the planners of pools share, and what they have decided so
// far.
#pragma once

#include "controller/model/cluster_changes.h"

namespace nimbus::controller {

struct Site {
  const api::Cluster& cluster;
  const api::Zone& zone;
  const ClusterView& view;
  const World& world;
  WallTime now;
  std::vector<const api::Machine*> lost;  // Those that its pools have lately lost.
};

// A Machine that the pool has claimed.
struct Member {
  const api::Machine* machine;
  const kube::Node* node;
  const Work* work;
  api::Disruption disruption;  // As it is to be.
  bool may_retest = false;

  const std::string& name() const { return machine->meta.id.name; }
  api::State state() const { return machine->status.state; }
  const api::Disruption& stored() const { return machine->status.disruption; }

  bool is_booting() const {
    return api::phase_of(state()) == api::Phase::spare || state() == api::State::delivery;
  }
  bool is_serving() const { return api::is_serving(state()); }
  bool is_leaving() const { return !is_booting() && !is_serving(); }
  bool has_joined() const {
    return !is_booting() && node != nullptr && machine->status.holder.is_a_tenant();
  }
  bool is_idle() const { return work == nullptr; }
};

struct Pool {
  const Site& site;
  const api::NodePool& object;
  std::vector<Member> members;
  api::NodePool::Status status;  // As it is to be.
  Events events;                 // Those that go with the status.

  bool takes_machines = true;
  bool starts_prefills = false;
  bool is_trimmed = false;  // Its quota leaves it short.
  std::vector<const api::Machine*> orders;
  std::set<std::string> expired;  // Nodes that the autoscaler has found idle for long enough.
  Events staging_refusal;

  const api::NodePool::Spec& spec() const { return object.spec; }
  int target() const { return object.meta.deleting ? 0 : spec().target; }
  // Nothing is known of what it wants, so it stays as it is.
  bool is_frozen() const { return !spec().parse_error.empty() && !object.meta.deleting; }

  template <class Test>
  int count(Test test) const {
    return static_cast<int>(std::ranges::count_if(members, test));
  }

  // Each of `news` is an event, if the condition says something new.
  void report(const std::string& type, const Ready& ready,
              std::initializer_list<const char*> news = {}) {
    if (!kube::set_condition(status.conditions, type, {ready.ok, ready.reason, ready.message},
                             site.now))
      return;
    for (const char* reason : news) events.push_back({ready.ok, reason, ready.message});
  }
};

}  // namespace nimbus::controller
