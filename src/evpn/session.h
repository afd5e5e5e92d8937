// The iBGP session that carries EVPN routes.
#pragma once

#include "evpn/rib.h"
#include "evpn/state_machine.h"

namespace nimbus::evpn {

struct Counters {
  uint64_t updates = 0;
  uint64_t malformed_messages = 0;
  uint64_t other_routes = 0;
  uint64_t sessions_lost = 0;
};

class Session final : public StateMachine {
 public:
  Session(uint32_t asn, Ip4 router_id, Rib& rib, Counters& counters, Instant now);

  // Makes these the routes that we originate.
  void announce(const std::vector<Route>& routes);

 private:
  Parsed<void> accept(const Open& open) override;
  void begin(Instant now) override;
  Parsed<void> take_update(ByteView body, Instant now) override;
  void send_all_routes() override;
  void note_malformed_message() override { ++counters_.malformed_messages; }
  void note_end() override;

  uint32_t asn_;
  Ip4 router_id_;
  Rib& rib_;
  Counters& counters_;
  std::map<RouteKey, Path> originated_;
};

}  // namespace nimbus::evpn
