// As much of Namespaces, Nodes and Pods as Nimbus decides from.
#pragma once

#include "base/time.h"
#include "kube/object.h"

namespace nimbus::kube {

struct Namespace {
  static constexpr Kind kind{"v1", "Namespace", "namespaces"};

  Meta meta;

  static Namespace read(const Field& object) { return {Meta::read(object)}; }
};

struct Taint {
  std::string key;
  std::string value;
  std::string effect;

  static Taint read(const Field& field);
  Json to_json() const;
  bool operator==(const Taint&) const = default;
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
  Labels true_conditions;  // Their reasons, by type.

  static Node read(const Field& object);
};

struct Pod {
  static constexpr Kind kind{"v1", "Pod", "pods"};

  Meta meta;
  std::string node;
  bool finished = false;
  bool of_daemon_set = false;
  std::optional<WallTime> grace_ends;  // Once it is being deleted.

  static Pod read(const Field& object);
};

}  // namespace nimbus::kube
