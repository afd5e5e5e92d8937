// As much of Namespaces, Nodes, Pods and Jobs as Nimbus decides from.
#pragma once

#include "kube/condition.h"
#include "kube/scheduling.h"

namespace nimbus::kube {

struct Namespace {
  static constexpr Kind kind{"v1", "Namespace", "namespaces"};

  Meta meta;

  static Namespace read(const Field& object) { return {Meta::read(object)}; }
};

struct Node {
  static constexpr Kind kind{"v1", "Node", "nodes"};

  Meta meta;
  Labels annotations;
  bool unschedulable = false;
  std::vector<Taint> taints;
  std::vector<std::string> pod_blocks;
  std::vector<std::string> addresses;  // The internal ones.
  std::string boot_id;
  Ready ready;
  Conditions conditions;
  Resources allocatable;

  static Node read(const Field& object);

  // Nothing unless it is True.
  const Condition* condition(const std::string& type) const {
    const auto found = conditions.find(type);
    return found != conditions.end() && found->second.holds ? &found->second : nullptr;
  }
  bool has_taint(std::string_view key) const {
    return std::ranges::count(taints, key, &Taint::key) > 0;
  }
  bool offers(const Resources& wanted) const {
    return std::ranges::all_of(wanted, [&](const auto& one) {
      return allocatable.contains(one.first) && allocatable.at(one.first) >= one.second;
    });
  }
  bool operator==(const Node&) const = default;
};

struct Pod {
  static constexpr Kind kind{"v1", "Pod", "pods"};

  Meta meta;
  std::string node;
  bool finished = false;
  bool is_ready = false;
  bool of_daemon_set = false;
  bool is_mirror = false;  // Of a static Pod.
  bool is_add_on = false;  // Such as CoreDNS: part of the cluster, and as good on any other Node.
  std::optional<WallTime> grace_ends;  // Once it is being deleted.
  std::optional<Demands> unmet;        // While the scheduler can find it no Node.
  std::string last_words;  // Once it has failed: the end of its containers' termination messages.

  static Pod read(const Field& object);
  // Of the little that is kept of it.
  size_t footprint(const Field& object) const;
  // Evicting it would only bring it back to the same Node.
  bool is_tied_to_node() const { return of_daemon_set || is_mirror; }
};

struct Job {
  static constexpr Kind kind{"batch/v1", "Job", "jobs"};

  Meta meta;
  bool is_complete = false;
  std::optional<Condition> failure;

  static Job read(const Field& object);
};

}  // namespace nimbus::kube
