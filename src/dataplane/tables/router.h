// Gathers the config, the learnt routes, the underlay and the neighbours into Tables. A change
// costs what it touches: only the VPCs that it concerns are compiled again.
#pragma once

#include "dataplane/tables/route_book.h"
#include "dataplane/tables/tables.h"
#include "evpn/rib.h"

namespace nimbus::dataplane {

// Changes when an interface becomes another attachment.
uint64_t identity_of(const config::Vpc& vpc, const config::Interface& interface);

class Router {
 public:
  // Its firewalls' revisions come after `last_revision`.
  explicit Router(config::Platform platform, uint32_t last_revision = 0,
                  const std::vector<std::string>& vlan_ids = {});

  void set_network(config::Network network);
  void set_underlay(const UnderlayRoutes& routes);
  void set_neighbours(const NeighbourTable& neighbours);
  void set_keys(const std::shared_ptr<const KeyTable>& keys) {
    changed_ |= std::exchange(keys_, keys) != keys;
  }
  void set_switch_ports(const SwitchPorts& ports) {
    changed_ |= std::exchange(switch_ports_, ports) != ports;
  }
  // Returns whether that is new.
  bool set_ports_without_carrier(const std::set<PortId>& ports) {
    const bool is_new = std::exchange(without_carrier_, ports) != ports;
    changed_ |= is_new;
    return is_new;
  }
  // What the host or the router behind each port announces. Returns whether that is new.
  bool set_local_routes(std::map<PortId, std::set<Prefix>> routes) {
    const bool is_new = std::exchange(local_routes_, std::move(routes)) != local_routes_;
    changed_ |= is_new;
    return is_new;
  }
  evpn::Rib& rib() { return rib_; }

  // Takes in the routes that have changed.
  void learn();
  // Builds what has changed; returns whether tables() is a new value.
  bool build();
  bool refresh() {
    learn();
    return build();
  }

  const std::shared_ptr<const Tables>& tables() const { return tables_; }
  const config::Platform& platform() const { return platform_; }
  const config::Network& network() const { return network_; }
  const PortIds& ports() const { return ports_; }
  // Every VPC that has a table.
  std::vector<const config::Vpc*> routed() const;
  // Those of its local routes that are in force.
  const std::set<Prefix>& accepted_routes(PortId port) const {
    return parts_[index(port)].accepted;
  }
  uint32_t last_revision() const { return revisions_; }
  const evpn::Rib& rib() const { return rib_; }
  const UnderlayRoutes& underlay_routes() const { return underlay_routes_; }

  std::vector<evpn::Route> own_routes() const;
  std::vector<evpn::Route> learnt_routes(Vni vni) const;

 private:
  // What is kept for a port from one Tables to the next.
  struct Parts {
    std::shared_ptr<const Firewall> firewall;
    std::shared_ptr<RateLimits> limits;
    std::set<Prefix> accepted;
    std::shared_ptr<const PrefixTable<Prefix>> announced;
  };

  std::optional<evpn::RouteTarget> target_of(Vni vni) const;
  VpcTable::Role role_of(const config::Vpc& vpc) const;
  void compile_parts();
  void accept_local_routes(const config::Vpc& vpc);
  void add_attachments(Tables& tables) const;
  RouteBook& book_of(const config::Vpc& vpc);
  Attachment attachment_of(const VpcTable& vpc, const config::Interface& interface) const;

  config::Platform platform_;
  config::Network network_;
  std::vector<config::Vpc> remote_vpcs_;
  PortIds ports_;
  std::map<PortId, std::set<Prefix>> local_routes_;
  std::set<PortId> without_carrier_;
  evpn::Rib rib_;
  UnderlayRoutes underlay_routes_;

  std::map<Vni, std::shared_ptr<RouteBook>> books_;  // Only those whose config is current.
  std::shared_ptr<const PublicTable> public_table_;  // Likewise.
  std::array<Parts, max_ports> parts_;
  uint32_t revisions_;
  std::shared_ptr<const Underlay> underlay_ = std::make_shared<Underlay>();
  std::shared_ptr<const NeighbourTable> neighbours_ = std::make_shared<NeighbourTable>();
  std::shared_ptr<const KeyTable> keys_ = std::make_shared<KeyTable>();
  SwitchPorts switch_ports_;
  std::shared_ptr<const Tables> tables_;
  bool changed_ = true;
};

}  // namespace nimbus::dataplane
