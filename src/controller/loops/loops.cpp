#include "controller/loops/loops.h"

namespace nimbus::controller {

Loops::Loops(Writer& its_writer, const Dependencies& its_dependencies)
    : writer(its_writer),
      dependencies(its_dependencies),
      observed{.since = writer.fibers.wall_time()},
      networks(make_networks_loop(*this)),
      rule_sets(make_rule_sets_loop(*this)),
      access(make_access_loop(*this)),
      traces(make_traces_loop(*this)),
      machines(make_machines_loop(*this)),
      clusters(make_clusters_loop(*this)),
      pools(make_pools_loop(*this)),
      fabrics(make_fabrics_loop(*this)),
      reports(make_reports_loop(*this)),
      tenants(make_tenants_loop(*this)),
      hosting(make_hosting_loop(*this)),
      power(make_power_loop(*this)),
      usage(make_usage_loop(*this)),
      fleet_work(make_fleet_work_loop(*this)) {}

// They wake each other, so all stop before any is destroyed.
Loops::~Loops() {
  for (Loop* loop : all()) loop->stop();
}

std::array<Loop*, 14> Loops::all() const {
  return {&*networks, &*rule_sets, &*access,  &*traces,  &*machines, &*clusters, &*pools,
          &*fabrics,  &*reports,   &*tenants, &*hosting, &*power,    &*usage,    &*fleet_work};
}

std::vector<api::Problem> Loops::problems() const {
  std::vector<api::Problem> problems = writer.caches.unreadable();
  for (const Loop* loop : all()) loop->add_problems(problems);
  // Several tenants may fail to write one shared object.
  std::set<std::tuple<std::string, std::string, std::string>> listed;
  std::erase_if(problems, [&](const api::Problem& one) {
    return !listed.emplace(one.kind, one.name, one.message).second;
  });
  return problems;
}

}  // namespace nimbus::controller
