#include "config/check.h"

#include <set>

#include "base/text.h"

namespace nimbus::config {
namespace {

class Checker {
 public:
  Checker(const Platform& platform, Ip4 vtep) : platform_(platform), vtep_(vtep) {}

  void check(const Vpc& vpc, const Field& field) {
    if (!names_.insert(vpc.name).second) field["name"].refuse("two VPCs are named '{}'", vpc.name);
    if (!vnis_.insert(vpc.vni).second)
      field["vni"].refuse("another VPC has VNI {}; give each its own", number(vpc.vni));
    if (vpc.interfaces.empty())
      field["interfaces"].refuse("VPC '{}' has no interfaces; add one or leave the VPC out",
                                 vpc.name);
    std::vector<Prefix> local;
    const auto interfaces = field["interfaces"].items();
    for (size_t i = 0; i < interfaces.size(); ++i) {
      check_port(vpc.interfaces[i].port, interfaces[i]["port"]);
      check_addresses(vpc.interfaces[i], interfaces[i], local);
    }
    const auto routes = field["routes"].items();
    for (size_t i = 0; i < routes.size(); ++i) check_route(vpc.routes[i], routes[i], local);
  }

 private:
  void check_port(const std::string& port, const Field& field) {
    if (!platform_.host_port(port)) {
      std::vector<std::string> known;
      for (const Port& candidate : platform_.ports)
        if (!candidate.is_uplink()) known.push_back(candidate.name);
      field.refuse("'{}' is not a host port; they are {}", port, join(known));
    }
    if (!ports_.insert(port).second) field.refuse("{} is used twice; a port has one VPC", port);
  }

  static void check_addresses(const Interface& interface, const Field& field,
                              std::vector<Prefix>& local) {
    const auto& addresses = interface.addresses;
    if (addresses.empty()) field["addresses"].refuse("give an IPv4 address, an IPv6 one or both");
    if (addresses.size() == 2 && addresses[0].address.family() == addresses[1].address.family())
      field["addresses"].refuse("give at most one address of each family");
    for (const Prefix& prefix : interface.prefixes()) {
      for (const Prefix& other : local)
        if (prefix.overlaps(other))
          field.refuse("{} overlaps {} in the same VPC; choose a range outside it", prefix, other);
      local.push_back(prefix);
    }
  }

  void check_route(const StaticRoute& route, const Field& field,
                   const std::vector<Prefix>& local) const {
    if (route.vtep == vtep_) field["vtep"].refuse("{} is this data plane's own VTEP", vtep_);
    for (const Prefix& own : local)
      if (own.contains(route.prefix))
        field["prefix"].refuse("{} is within {}, which is behind a port here", route.prefix, own);
  }

  const Platform& platform_;
  Ip4 vtep_;
  std::set<std::string> names_;
  std::set<Vni> vnis_;
  std::set<std::string> ports_;
};

}  // namespace

Network read_checked_network(const Field& field, const Platform& platform) {
  Network network = read_network(field);
  Checker checker(platform, network.vtep);
  const auto vpcs = field["vpcs"].items();
  for (size_t i = 0; i < vpcs.size(); ++i) checker.check(network.vpcs[i], vpcs[i]);
  return network;
}

}  // namespace nimbus::config
