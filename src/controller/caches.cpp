#include "controller/caches.h"

namespace nimbus::controller {

bool Caches::synced() const {
  const auto all = [](const auto&... caches) { return (caches.synced() && ...); };
  return all(zones, machines, dpus, vpcs, attachments, heartbeats, policies, rule_sets, public_ips,
             traces, namespaces, clusters, images, baselines, memberships, roles,
             certificate_requests, secrets);
}

World Caches::world() const {
  const auto of = [](const auto&... caches) { return World{caches.snapshot()...}; };
  return of(zones, machines, dpus, vpcs, attachments, heartbeats, policies, rule_sets, public_ips,
            traces, namespaces, clusters, images, baselines);
}

}  // namespace nimbus::controller
