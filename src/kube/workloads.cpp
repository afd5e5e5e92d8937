#include "kube/workloads.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::kube {

Taint Taint::read(const Field& field) {
  Taint taint{.key = field["key"].text()};
  taint.value = field["value"].text_or_empty();
  taint.effect = field["effect"].text();
  return taint;
}

Json Taint::to_json() const { return {{"key", key}, {"value", value}, {"effect", effect}}; }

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
  for (const Field& condition : status["conditions"].items())
    if (condition["status"].text() == "True")
      node.true_conditions[condition["type"].text()] = condition["reason"].text_or_empty();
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
  return pod;
}

}  // namespace nimbus::kube
