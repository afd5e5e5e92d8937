// Who holds a Zone's public IPv4 addresses and their ports, as the DPU objects record it.
#pragma once

#include "controller/world.h"

namespace nimbus::controller {

// A PublicIP has all of its address.
inline config::NatBlock whole(Ip4 address) { return {address, {1, UINT16_MAX}}; }

class Ledger {
 public:
  static constexpr size_t most_holders = 64;

  void add(const api::Dpu::Spec& dpu);
  void add(const config::NatBlock& block) { blocks_[block.address].push_back(block.ports); }
  void add(const config::SharedAddress& shared) {
    if (shared.is_public) blocks_[shared.address.v4()] = {whole({}).ports};
  }

  bool is_free(const config::NatBlock& block) const;
  std::optional<Ip4> next_address(const std::vector<Prefix>& pool) const;
  // It fills one address before it starts on the next.
  std::optional<config::NatBlock> next_block(const std::vector<Prefix>& pool, size_t ports) const;

 private:
  std::map<Ip4, std::vector<config::PortRange>> blocks_;
};

// By Zone, with what its stored DPUs hold and what its PublicIPs and Services have been given.
std::map<std::string, Ledger> read_ledgers(const World& world);

}  // namespace nimbus::controller
