// The names that a VPC's hosts may look up: those of its members, and of its peers' members as far
// as they are exported. Finding one allocates nothing, so that a worker can ask.
#pragma once

#include "config/network.h"

namespace nimbus::dataplane {

class Names {
 public:
  struct Host {
    std::string name;
    const std::string* domain;
    std::vector<Ip> addresses;
  };

  explicit Names(const config::Vpc& vpc);
  Names(Names&&) = delete;

  // `name` is in lower case, with no final dot. It may be that of an address, under .arpa.
  const Host* find(std::string_view name) const;

 private:
  struct Zone {
    std::vector<std::string> domains;
    std::vector<Host> hosts;  // By name.
  };

  void add(std::vector<std::string> domains, const std::vector<config::Member>& members,
           std::span<const Prefix> visible);

  std::vector<Zone> zones_;
  std::vector<std::pair<Ip, const Host*>> by_address_;  // Sorted.
};

}  // namespace nimbus::dataplane
