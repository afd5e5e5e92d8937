// This DPU's public addresses: where a packet that the border sends to one of them belongs.
#pragma once

#include "dataplane/tables/port_ids.h"
#include "dataplane/tables/vpc_table.h"
#include "evpn/route.h"

namespace nimbus::dataplane {

// Every holder announces a NAT address, so the border may send its packets to any of them.
struct NatAddress {
  struct Block {
    config::PortRange ports;
    NextHop owner;  // A port of ours, or a tunnel.
  };

  std::map<Ip4, NextHop> holders;  // By VTEP; ours is no tunnel.
  std::vector<Ip4> answering;      // Those of them that announce it, in the same order on each.
  std::vector<Block> blocks;

  const NextHop* owner_of(uint16_t port) const {
    for (const Block& block : blocks)
      if (block.ports.contains(port)) return &block.owner;
    return nullptr;
  }
};

struct PublicTable {
  PublicTable() = default;
  PublicTable(const config::Network& network, const PortIds& ports,
              const std::vector<evpn::Route>& learnt);

  PrefixTable<NextHop> routes;
  std::map<Ip4, NatAddress> nat;
  std::map<Prefix, NextHop> listing;  // For reports only.
};

}  // namespace nimbus::dataplane
