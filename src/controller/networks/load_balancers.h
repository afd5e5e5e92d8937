// Gives LoadBalancer Services their addresses, and makes the record of each. That is in the
// Cluster's status, where no tenant can forge it. The DPUs of its holders announce the address and
// hand its packets to the host unchanged, for kube-proxy to pick a Pod.
#pragma once

#include "controller/addresses/allocator.h"
#include "controller/model/cluster_changes.h"

namespace nimbus::controller {

struct Balancing {
  std::vector<api::LoadBalancer> records;
  std::vector<config::ServicePort> backend_ports;
  // Both are by the Service's UID: why it lacks an address, and what else is not as it asks.
  std::map<std::string, Ready> refusals;
  std::map<std::string, Events> problems;
};

// One serves all the Clusters of a pass, so that no two get the same address.
class LoadBalancerPlanner {
 public:
  LoadBalancerPlanner(const World& world, WallTime now);

  Balancing plan(const api::Cluster& cluster, const ClusterView& view);

 private:
  struct Request;

  void add_records(Balancing& plan, const kube::Service& service, const api::Cluster& cluster,
                   std::vector<api::LoadBalancer>& held);
  Result<Ip> address_for(const kube::Service& service, const Request& request,
                         const api::Cluster& cluster, std::vector<api::LoadBalancer>& held);
  Result<Ip> allocate(const Request& request, const api::Cluster& cluster);

  const World& world_;
  WallTime now_;
  Allocator public_;
  std::map<Name, std::set<Prefix>> private_;  // By VPC.
};

}  // namespace nimbus::controller
