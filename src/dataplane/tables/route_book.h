// Compiles one VPC's config, and the routes that BGP brings, into its VpcTable. A route's change
// costs what it touches.
//
// BGP says what is reachable; membership says who may claim it. An address belongs to the VTEPs
// named by the longest claim that covers it. So a member with 0.0.0.0/0 can neither announce nor
// send from another member's block, or from the VPC's own unassigned space.
#pragma once

#include <set>

#include "dataplane/tables/port_ids.h"
#include "dataplane/tables/vpc_table.h"
#include "evpn/route.h"

namespace nimbus::dataplane {

struct RefusedRoute {
  Prefix prefix;
  Ip vtep;
  std::string_view reason;
};

class Claims {
 public:
  Claims(const config::Vpc& vpc, Ip4 own_vtep);

  bool allows(const Prefix& prefix, Ip4 vtep) const { return covering(prefix).allows(vtep); }
  const Claim& covering(const Prefix& prefix) const;
  const std::map<Prefix, Claim>& owners() const { return owners_; }

 private:
  std::map<Prefix, Claim> owners_;
  std::set<unsigned, std::greater<>> lengths_;
};

class RouteBook : public std::enable_shared_from_this<RouteBook> {
 public:
  RouteBook(const config::Vpc& vpc, VpcTable::Role role, const PortIds& ports, Ip4 own_vtep);

  // With no path, the route is withdrawn.
  void learn(const evpn::RouteKey& key, const evpn::Path* path);
  // Makes these the routes of what is behind a port; returns those that the claims allow.
  std::set<Prefix> learn_locally(PortId port, std::set<Prefix> routes);

  // The same value until the book next changes.
  std::shared_ptr<const VpcTable> table();

  bool is_of(const config::Vpc& vpc, VpcTable::Role role) const {
    return vpc == blank_.config && role == blank_.role;
  }
  const std::map<Prefix, NextHop>& listing() const { return routes_.entries(); }
  const std::map<evpn::RouteKey, RefusedRoute>& refused() const { return refused_; }

 private:
  bool concerns_us(const evpn::Path& path) const;
  bool is_unconfirmed_host(const Prefix& prefix, const Ip& vtep) const;
  void choose_hop(const Prefix& prefix);

  Ip4 own_vtep_;
  Claims claims_;
  VpcTable blank_;  // All but its routes.
  std::map<Prefix, NextHop> configured_;
  std::map<Prefix, std::map<evpn::RouteKey, Tunnel>> learnt_;
  std::map<PortId, std::set<Prefix>> local_;
  std::map<evpn::RouteKey, RefusedRoute> refused_;
  PrefixTable<NextHop>::Editor routes_;
  std::weak_ptr<const VpcTable> table_;
};

}  // namespace nimbus::dataplane
