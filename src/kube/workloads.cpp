#include "kube/workloads.h"

#include <set>

#include "base/text.h"

namespace nimbus::kube {
namespace {

std::string last_words_in(const Field& containers) {
  constexpr size_t max_bytes = 300;
  std::string all;
  for (const Field& container : containers.items())
    all += container["state"]["terminated"]["message"].text_or_empty();
  return excerpt(all.substr(all.size() - std::min(all.size(), max_bytes)), max_bytes);
}

}  // namespace

Node Node::read(const Field& object) {
  const Field spec = object["spec"];
  const Field status = object["status"];
  Node node{.meta = Meta::read(object)};
  node.annotations = object["metadata"]["annotations"].texts();
  node.unschedulable = spec["unschedulable"].value_or(false);
  node.taints = spec["taints"].each(Taint::read);
  node.pod_blocks = spec["podCIDRs"].list<std::string>();
  for (const Field& address : status["addresses"].items())
    if (address["type"].text_or_empty() == "InternalIP")
      node.addresses.push_back(address["address"].text_or_empty());
  node.boot_id = excerpt(status["nodeInfo"]["bootID"].text_or_empty(), 64);
  node.ready = Ready::read(status);
  node.conditions = read_conditions(status);
  node.allocatable = read_resources(status["allocatable"]);
  return node;
}

Pod Pod::read(const Field& object) {
  Pod pod{.meta = Meta::read(object)};
  pod.node = object["spec"]["nodeName"].text_or_empty();
  const std::string phase = object["status"]["phase"].text_or_empty();
  pod.finished = phase == "Succeeded" || phase == "Failed";
  std::set<std::string> owners;
  for (const Field& owner : object["metadata"]["ownerReferences"].items())
    owners.insert(owner["kind"].text());
  pod.of_daemon_set = owners.contains("DaemonSet");
  pod.is_mirror = bool(object["metadata"]["annotations"]["kubernetes.io/config.mirror"]);
  // A Job or a StatefulSet has something to lose, wherever it runs and whatever its priority.
  const bool is_critical =
      object["spec"]["priorityClassName"].text_or_empty().starts_with("system-");
  pod.is_add_on =
      owners.contains("ReplicaSet")
          ? is_critical || pod.meta.id.namespace_name == "kube-system"
          : is_critical && pod.meta.id.namespace_name == "kube-system" && owners.empty();
  pod.grace_ends = parse_timestamp(object["metadata"]["deletionTimestamp"].text_or_empty());
  for (const Field& condition : object["status"]["conditions"].items()) {
    const std::string type = condition["type"].text_or_empty();
    pod.is_ready |= type == "Ready" && condition["status"].text_or_empty() == "True";
    // One that has been nominated for a Node is only waiting for others to be preempted.
    if (type == "PodScheduled" && condition["reason"].text_or_empty() == "Unschedulable" &&
        pod.node.empty() && !object["status"]["nominatedNodeName"])
      pod.unmet = Demands::read(object["spec"]);
  }
  if (phase == "Failed") pod.last_words = last_words_in(object["status"]["containerStatuses"]);
  return pod;
}

size_t Pod::footprint(const Field& object) const {
  size_t bytes = sizeof *this + node.size() + last_words.size() +
                 (unmet ? kube::footprint(object["spec"]) : 0);
  for (const char* key : {"namespace", "name", "uid", "creationTimestamp", "labels", "finalizers"})
    bytes += kube::footprint(object["metadata"][key]);
  return bytes;
}

Job Job::read(const Field& object) {
  Job job{Meta::read(object)};
  for (const auto& [type, condition] : read_conditions(object["status"])) {
    job.is_complete |= condition.holds && type == "Complete";
    if (condition.holds && type == "Failed") job.failure = condition;
  }
  return job;
}

}  // namespace nimbus::kube
