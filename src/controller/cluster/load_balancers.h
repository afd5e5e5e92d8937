// Gives LoadBalancer Services their addresses. The record is in the Cluster's status, where no
// tenant can forge it. The DPUs of healthy Nodes announce each address and hand its packets
// to the host unchanged, for kube-proxy to pick a Pod.
#pragma once

#include "controller/cluster/changes.h"
#include "controller/internet/allocator.h"

namespace nimbus::controller {

struct Balancing {
  std::vector<api::LoadBalancer> records;
  std::map<std::string, Ready> refusals;  // By the Service's UID.
};

// One serves all the Clusters of a pass, so that no two get the same address.
class AddressBook {
 public:
  AddressBook(const World& world, WallTime now);

  Balancing plan(const api::Cluster& cluster, const ClusterView& view);

 private:
  struct Request;

  Result<Ip> address_for(const kube::Service& service, const Request& request,
                         const api::Cluster& cluster, std::vector<api::LoadBalancer>& held);
  Result<Ip> allocate(const Request& request, const api::Cluster& cluster);

  const World& world_;
  Allocator public_;
  std::map<Name, std::set<Prefix>> private_;  // By VPC.
};

// Services are told only what has been stored.
std::vector<ServiceChange> plan_services(const api::Cluster& cluster, const ClusterView& view,
                                         const std::map<std::string, Ready>& refusals,
                                         WallTime now);

// By Machine: what its DPU is to announce.
std::map<std::string, std::vector<config::SharedAddress>> shared_addresses(const World& world);

inline constexpr const char* address_condition = "nimbus.dev/Address";

}  // namespace nimbus::controller
