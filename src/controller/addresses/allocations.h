// Who holds a Zone's public IPv4 addresses and their ports, as the DPU objects record it.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

// A PublicIP has all of its address.
inline config::NatBlock whole(Ip4 address) { return {address, {1, UINT16_MAX}}; }

// Some networks take an address that ends in 0 or 255 for a subnet's, so those are passed over.
inline bool is_usable(Ip4 address, const Prefix& pool) {
  return pool.host_bits() == 0 || (address.bytes[3] != 0 && address.bytes[3] != 255);
}
int64_t usable_addresses_in(const std::vector<Prefix>& pools);

// The blocks of one address.
std::vector<config::PortRange> nat_ranges(size_t ports_in_a_block);

class Allocations {
 public:
  void add(const api::Dpu::Spec& dpu);
  void add(const config::NatBlock& block);
  void add(const config::SharedAddress& shared) {
    if (shared.is_public) blocks_[shared.address.v4()] = {whole({}).ports};
  }

  bool overlaps(const config::NatBlock& block) const;
  // And its address has room for another holder.
  bool is_free(const config::NatBlock& block) const;

 private:
  std::map<Ip4, std::vector<config::PortRange>> blocks_;
};

// What a Zone's DPUs hold. Most passes never ask, so it is read on first use.
class AllocationsOnDpus {
 public:
  explicit AllocationsOnDpus(const World& world) : world_(world) {}

  Allocations& in(const std::string& zone);

 private:
  const World& world_;
  std::optional<std::map<std::string, Allocations>> by_zone_;
};

// By Zone, with what its DPUs hold and what its PublicIPs and Services have been given.
std::map<std::string, Allocations> read_allocations(const World& world);

}  // namespace nimbus::controller
