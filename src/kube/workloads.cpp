#include "kube/workloads.h"

#include "base/text.h"

namespace nimbus::kube {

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
  for (const Field& owner : object["metadata"]["ownerReferences"].items())
    pod.of_daemon_set |= owner["kind"].text() == "DaemonSet";
  pod.grace_ends = parse_timestamp(object["metadata"]["deletionTimestamp"].text_or_empty());
  for (const Field& condition : object["status"]["conditions"].items()) {
    const std::string type = condition["type"].text_or_empty();
    pod.is_ready |= type == "Ready" && condition["status"].text_or_empty() == "True";
    // One that has been nominated for a Node is only waiting for others to be preempted.
    if (type == "PodScheduled" && condition["reason"].text_or_empty() == "Unschedulable" &&
        pod.node.empty() && !object["status"]["nominatedNodeName"])
      pod.unmet = Demands::read(object["spec"]);
  }
  return pod;
}

}  // namespace nimbus::kube
