// Which Pods keep a Node busy, and which are evicted and waited for when it has to go.
#pragma once

#include "controller/model/observed.h"

namespace nimbus::controller {

bool counts_as_work(const kube::Pod& pod, const Objects<kube::Namespace>& namespaces, WallTime now);

inline bool is_a_verification(const kube::Pod& pod) {
  return pod.meta.id.namespace_name == verification::name;
}

std::map<std::string, Work> work_by_node(const Objects<kube::Pod>& pods,
                                         const Objects<kube::Namespace>& namespaces, WallTime now);

// Whether it has any Pod that another Node might be given.
bool has_pods(const std::string& node, const Objects<kube::Pod>& pods);

// Whether a graceful-interruptible Pod there has yet to have all of its grace.
bool is_in_grace(const std::string& node, const Objects<kube::Pod>& pods, WallTime now);

// One Node as its API server has it now, which no cache can vouch for. It was read before its Pods,
// so if it is cordoned, no more have been scheduled since.
struct LiveNode {
  std::optional<kube::Node> node;
  Objects<kube::Pod> pods;
  Objects<kube::Namespace> namespaces;
};

// One attempt at a step that clears a Node of Pods.
struct Clearing {
  Outcome outcome;
  std::vector<Name> evictions;
};

Clearing confirm_idle(const api::MachineStatus& status, const LiveNode& live, WallTime now);
Clearing drain(const api::MachineStatus& status, const LiveNode& live, WallTime now);

}  // namespace nimbus::controller
