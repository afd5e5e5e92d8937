#include "controller/clusters/pods.h"

namespace nimbus::controller {
namespace {

bool is_graceful(const kube::Pod& pod) {
  return value_in(pod.meta.labels, "qos.coreweave.com/graceful-interruptible") == "true";
}

bool is_expendable(const kube::Pod& pod) {
  return !is_graceful(pod) &&
         value_in(pod.meta.labels, "qos.coreweave.cloud/interruptable") == "true";
}

bool has_ended(const kube::Pod& pod, WallTime now) {
  return pod.finished || (pod.grace_ends && now >= *pod.grace_ends);
}

Clearing await_cordon() { return {step_pending("its Node is not cordoned yet")}; }

Outcome await_pods(const std::vector<Name>& pods) {
  if (pods.empty()) return step_done();
  return step_pending("waiting for {} Pods, such as {}", pods.size(), pods.front().text());
}

}  // namespace

bool counts_as_work(const kube::Pod& pod, const Objects<kube::Namespace>& namespaces,
                    WallTime now) {
  const auto is_managed = [](const api::Meta& meta) {
    return value_in(meta.labels, verification::managed_label) == verification::managed_value;
  };
  // Any Pod ends with its grace: on a Node that is down, none is ever seen to.
  if (pod.is_tied_to_node() || has_ended(pod, now)) return false;
  if (is_graceful(pod)) return true;
  const kube::Namespace* ns = namespaces.find(pod.meta.id.namespace_name);
  return !is_expendable(pod) && !pod.is_add_on && !is_managed(pod.meta) &&
         (ns == nullptr || !is_managed(ns->meta));
}

std::map<std::string, Work> work_by_node(const Objects<kube::Pod>& pods,
                                         const Objects<kube::Namespace>& namespaces, WallTime now) {
  std::map<std::string, Work> all;
  for (const kube::Pod& pod : pods) {
    if (pod.node.empty() || !counts_as_work(pod, namespaces, now)) continue;
    Work& work = all[pod.node];
    work.is_interruptible = is_graceful(pod) && (work.named.empty() || work.is_interruptible);
    if (work.named.size() < Work::max_named) work.named.push_back(pod.meta.id.text());
  }
  return all;
}

bool has_pods(const std::string& node, const Objects<kube::Pod>& pods) {
  for (const kube::Pod& pod : pods)
    if (pod.node == node && !pod.finished && !pod.is_tied_to_node()) return true;
  return false;
}

bool is_in_grace(const std::string& node, const Objects<kube::Pod>& pods, WallTime now) {
  for (const kube::Pod& pod : pods)
    if (pod.node == node && is_graceful(pod) && pod.grace_ends && !has_ended(pod, now)) return true;
  return false;
}

// A pending state evicts graceful-interruptible Pods, so that they cannot put it off for ever.
Clearing confirm_idle(const api::MachineStatus& status, const LiveNode& live, WallTime now) {
  if (!live.node) return {step_done()};
  if (!live.node->unschedulable) return await_cordon();
  const bool interrupts = status.disruption.pending != api::State::unknown;
  std::vector<Name> graceful;
  for (const kube::Pod& pod : live.pods) {
    if (!counts_as_work(pod, live.namespaces, now)) continue;
    if (!interrupts || !is_graceful(pod))
      return {step_failed("Pod {} has landed", pod.meta.id.text())};
    graceful.push_back(pod.meta.id);
  }
  return {await_pods(graceful), graceful};
}

Clearing drain(const api::MachineStatus& status, const LiveNode& live, WallTime now) {
  if (!live.node) return {step_done()};
  if (!live.node->unschedulable) return await_cordon();
  Clearing clearing;
  std::vector<Name> awaited;
  for (const kube::Pod& pod : live.pods) {
    // A DaemonSet replaces what is evicted, even on a cordoned Node.
    const bool stays = pod.of_daemon_set &&
                       (!is_graceful(pod) || pod.meta.created >= timestamp(status.progress.since));
    // A kubelet that is there tells when a Pod has ended. Otherwise its grace must run out.
    if (stays || pod.is_mirror || pod.finished || (!live.node->ready.ok && has_ended(pod, now)))
      continue;
    if (!pod.grace_ends) clearing.evictions.push_back(pod.meta.id);
    if (!is_expendable(pod)) awaited.push_back(pod.meta.id);
  }
  clearing.outcome = await_pods(awaited);
  return clearing;
}

}  // namespace nimbus::controller
