// Which Nodes hold a load balancer's address.
//
// The best Nodes take its new connections. One that stops doing so keeps the address, and drains,
// for as long as it may have connections. One that never took any does not get it, since each
// holder can cost a packet a hop.
//
// The choice is stored in the Cluster's status. What a Machine's own status says is applied on top
// of that, so that a Node which dies loses the address even while its cluster cannot be seen.
#pragma once

#include "controller/model/cluster_changes.h"
#include "controller/networks/balancer_endpoints.h"

namespace nimbus::controller {

// Of a cluster's addresses by its Nodes. Each is in a Membership, which has a limit.
inline constexpr size_t max_announcements = 8192;
// How long a Node drains if nothing else will end its connections.
inline constexpr Duration drain_timeout = 1h;

// What a Node can do for a load balancer, best first. One that is `unhealthy` takes no new
// connection.
enum class NodeHealth : uint8_t { healthy, cordoned, unhealthy, down };

class HolderChooser {
 public:
  HolderChooser(const api::Cluster& cluster, const ClusterView& view, const World& world,
                size_t addresses, WallTime now);

  // Fills in the record's Nodes. `before` is its stored self, and `endpoints` count if it is Local.
  void choose(api::LoadBalancer& record, const api::LoadBalancer& before,
              const EndpointsByNode& endpoints, Events& problems) const;

 private:
  struct Candidate {
    NodeHealth health{};
    bool is_excluded = false;
    bool has_old_dpu = false;
  };
  using Rank = std::pair<LocalEndpoints, NodeHealth>;

  // The lower, the better. Nothing if it cannot take new connections.
  static std::optional<Rank> rank_of(const std::string& name, const Candidate& node, bool is_local,
                                     const EndpointsByNode& endpoints);
  std::optional<Rank> choose_active(api::LoadBalancer& record, const api::LoadBalancer& before,
                                    const EndpointsByNode& endpoints) const;
  void choose_draining(api::LoadBalancer& record, const api::LoadBalancer& before,
                       const EndpointsByNode& endpoints, std::optional<Rank> best) const;

  std::map<std::string, Candidate> nodes_;  // Those that are not down.
  size_t share_;                            // The most holders that one address may have.
  WallTime now_;
};

struct NodeBalancers {
  std::vector<config::SharedAddress> shared;
  config::Backends backends;
};

// By Machine: what its DPU is to be told.
std::map<std::string, NodeBalancers> plan_node_balancers(const World& world, WallTime now);

}  // namespace nimbus::controller
