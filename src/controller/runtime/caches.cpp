#include "controller/runtime/caches.h"

namespace nimbus::controller {
namespace {

template <class Self, class Visitor>
auto visit_caches(Self& all, Visitor visit) {
  return visit(all.zones, all.machines, all.dpus, all.vpcs, all.attachments, all.heartbeats,
               all.policies, all.rule_sets, all.public_ips, all.traces, all.namespaces,
               all.clusters, all.images, all.baselines, all.memberships, all.roles,
               all.certificate_requests, all.secrets, all.recoveries, all.quotas,
               all.address_records);
}

template <class T>
void add_unreadable(const Objects<T>& objects, std::vector<api::Problem>& problems) {
  for (const T& object : objects)
    if (const auto& error = object.meta.read_error)
      problems.push_back({std::string(T::kind.name), object.meta.id.text(),
                          api::Problem::unreadable,
                          excerpt(error->message, limits::max_problem_bytes)});
}

}  // namespace

bool Caches::are_current() const {
  return visit_caches(*this, [](const auto&... caches) {
    return ((caches.synced() && caches.trouble().empty()) && ...);
  });
}

Caches::News Caches::take_news() {
  News news;
  const auto take = [&](auto& cache) {
    news.has_relisted |= cache.take_relisting();
    news.has_seen_rollback |= cache.take_rollback();
  };
  visit_caches(*this, [&](auto&... caches) { (take(caches), ...); });
  return news;
}

std::vector<api::Problem> Caches::unreadable() const {
  std::vector<api::Problem> problems;
  visit_caches(*this,
               [&](const auto&... caches) { (add_unreadable(caches.snapshot(), problems), ...); });
  return problems;
}

World Caches::world() const {
  const auto of = [](const auto&... caches) { return World{caches.snapshot()...}; };
  return of(zones, machines, dpus, vpcs, attachments, heartbeats, policies, rule_sets, public_ips,
            traces, namespaces, clusters, images, baselines, quotas, address_records,
            certificate_requests);
}

}  // namespace nimbus::controller
