// Gives each attachment a NAT block, and more while its DPU reports that it is busy.
//
// A spare block is first drained, and is taken away only once the DPU has reported it empty under
// that order. So no connection ends with it.
#pragma once

#include "controller/addresses/allocator.h"
#include "controller/addresses/nat_holders.h"

namespace nimbus::controller {

class NatBlocks {
 public:
  NatBlocks(const World& world, WallTime now);

  // With no Zone, it has no way to the Internet, and loses them all.
  void assign(api::Dpu::Spec& dpu, api::Binding& binding, const api::Zone* zone);

 private:
  void keep_to_pool(api::Dpu::Spec& dpu, api::Binding& binding, const api::Zone* zone) const;
  void take_up_pending(const api::Dpu::Spec& dpu, api::Binding& binding) const;
  void reserve(const api::Dpu::Spec& dpu, api::Binding& binding, const api::Zone& zone);

  WallTime now_;
  Allocator allocator_;
  NatHolders holders_;
  std::map<std::string, std::string> demands_;  // By the attachment's UID.
  std::set<std::string> limited_to_one_;        // Those on a DPU of the previous release.
};

}  // namespace nimbus::controller
