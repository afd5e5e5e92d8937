// The DPU of seeds/dpu.yaml, with a check of everything that it sends.
#pragma once

#include "../unit/simulated_zone.h"
#include "target.h"

namespace nimbus::fuzz {

using dataplane::Fate;
using dataplane::SimulatedDpu;

inline constexpr Vni green{100300};
inline constexpr Vni storage{100400};
inline constexpr Vni archive{100500};
inline constexpr Vni yellow{100600};
inline constexpr Ip4 archive_vtep{{192, 0, 2, 6}};
inline constexpr Vni internet_vni{9};
inline constexpr Ip4 border_vtep{{192, 0, 2, 4}};

class WatchedDpu {
 public:
  // Without its keys, a frame's buffer ends where the frame does, and ASan sees any overrun.
  enum class Keys : uint8_t { none, all };

  explicit WatchedDpu(Keys keys);

  // Requires that nothing leaves its VPC but for a peer, passes its firewall or has a source that
  // is not its own.
  Fate receive(PortId port, ByteView frame);
  // Lets everything expire, requires that nothing is left, and turns the clock back.
  void reset();

  const config::Platform& platform() const { return dpu.router.platform(); }

 private:
  TemporaryDirectory directory_;

 public:
  SimulatedDpu dpu;
};

const config::File& fuzzed_config();

// Requires that each tunnel goes to a VTEP that the config allows for its prefix.
void require_only_members_routes(dataplane::Router& router);

// Makes a frame's lengths and checksums right, through a tunnel too, so that damage gets past them.
void mend(Bytes& frame, bool lengths_too);

}  // namespace nimbus::fuzz
