#include "controller/fleet/cluster_link.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::controller {

ClusterLink::ClusterLink(const kube::Credentials& credentials, const Doorbell& bell)
    : client_(
          std::make_shared<kube::Client>(kube::https_transport(credentials), "nimbus-controller")),
      authority_pem_(credentials.authority_pem),
      nodes_(*client_, &bell),
      pods_(*client_, nullptr),
      namespaces_(*client_, nullptr) {}

std::optional<ClusterView> ClusterLink::view(WallTime now) const {
  for (const std::string& trouble : {nodes_.trouble(), pods_.trouble(), namespaces_.trouble()})
    if (!trouble.empty()) return ClusterView{excerpt(trouble, 500)};
  if (!nodes_.synced() || !pods_.synced() || !namespaces_.synced()) return std::nullopt;
  ClusterView view{.nodes = nodes_.snapshot(), .client = client_, .authority_pem = authority_pem_};
  const auto namespaces = namespaces_.snapshot();
  for (const kube::Pod& pod : pods_.snapshot())
    if (counts_as_work(pod, namespaces, now)) view.busy_nodes.insert(pod.node);
  return view;
}

void ClusterLink::apply(const NodeChange& change) {
  const kube::Kind& kind = kube::Node::kind;
  if (change.is_stray) return client_->remove(kind, change.node);
  if (!change.patch.empty())
    nodes_.note_write(client_->merge(kind, change.node.id, Json::parse(change.patch)));
  if (!change.phase.empty())
    nodes_.note_write(
        client_->set_condition(kind, change.node.id,
                               {{"type", "PhaseState"},
                                {"status", "True"},
                                {"reason", change.phase},
                                {"lastTransitionTime", timestamp(WallClock::now())}}));
}

void ClusterLink::apply(std::vector<NodeChange> changes) {
  if (changes.empty() || job_.is_running()) return;
  const auto work = [this, changes = std::move(changes)](const std::stop_token& stop) {
    for (const NodeChange& change : changes) {
      try {
        if (!stop.stop_requested()) apply(change);
      } catch (const Failure& problem) {
        const auto* refusal = dynamic_cast<const kube::ApiError*>(&problem);
        if (refusal == nullptr || !refusal->is_a_lost_race())
          log::warning("cannot change Node {}: {}", change.node.id.name, problem.what());
      }
    }
  };
  job_.start(work, nullptr);
}

}  // namespace nimbus::controller
