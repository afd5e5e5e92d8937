#include "controller/networks/service_status.h"

#include "base/text.h"
#include "controller/networks/balancer_filters.h"

namespace nimbus::controller {
namespace {

constexpr const char* closed_port_error = "nimbus.dev/Closed";

kube::Ingress ingress_of(const api::LoadBalancer& record, const kube::Service& service) {
  kube::Ingress ingress{.address = record.shared.address.text()};
  for (const kube::Port& port : service.ports) {
    const auto served = service_port_of(port);
    const bool is_open = served && std::ranges::binary_search(record.shared.ports, *served);
    ingress.ports.push_back({port.protocol, port.number, is_open ? "" : closed_port_error});
  }
  return ingress;
}

kube::Condition configured_unless(const Events& problems) {
  if (problems.empty()) return {true, "Configured", "all of its spec is supported"};
  std::vector<std::string> messages;
  for (const Ready& problem : problems)
    if (std::ranges::count(messages, problem.message) == 0) messages.push_back(problem.message);
  return {false, problems.front().reason, join(messages, ". Also, ")};
}

kube::Conditions conditions_for(const ServiceChange& change, const Balancing& balancing) {
  const std::string& uid = change.service.uid;
  kube::Conditions wanted;
  std::vector<std::string> addresses;
  for (const kube::Ingress& ingress : *change.ingress) addresses.push_back(ingress.address);
  if (!addresses.empty()) {
    wanted[address_condition] = {true, "Allocated", "it has " + join(addresses)};
    const auto problems = balancing.problems.find(uid);
    wanted[configured_condition] =
        configured_unless(problems != balancing.problems.end() ? problems->second : Events());
  }
  if (const auto refusal = balancing.refusals.find(uid); refusal != balancing.refusals.end())
    wanted[address_condition] = {false, refusal->second.reason, refusal->second.message};
  return wanted;
}

}  // namespace

std::vector<ServiceChange> plan_services(const api::Cluster& cluster, const ClusterView& view,
                                         const Balancing& balancing, WallTime now) {
  std::map<std::pair<std::string, std::string>, std::vector<const api::LoadBalancer*>> records;
  for (const api::LoadBalancer& record : cluster.status.load_balancers)
    records[{record.service, record.uid}].push_back(&record);
  std::vector<ServiceChange> changes;
  for (const kube::Service& service : view.services) {
    ServiceChange change{service.meta};
    kube::Conditions wanted;
    if (service.wants_load_balancer) {
      change.ingress.emplace();
      for (const api::LoadBalancer* record : records[{service.meta.id.text(), service.meta.uid}])
        change.ingress->push_back(ingress_of(*record, service));
      wanted = conditions_for(change, balancing);
      if (wanted.empty()) continue;
    }
    kube::Conditions conditions = service.conditions;
    for (const char* type : {address_condition, configured_condition}) {
      if (!wanted.contains(type)) {
        if (conditions.contains(type)) change.stale_conditions.emplace_back(type);
      } else if (kube::set_condition(conditions, type, wanted.at(type), now)) {
        change.conditions[type] = conditions.at(type);
      }
    }
    if (!change.conditions.empty() || !change.stale_conditions.empty() ||
        (change.ingress && *change.ingress != service.ingress))
      changes.push_back(std::move(change));
  }
  return changes;
}

}  // namespace nimbus::controller
