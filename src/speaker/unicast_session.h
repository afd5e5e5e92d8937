// An external BGP session with a host or a tenant's router, for IPv4 and IPv6 unicast (RFC 4760).
// A route's next hop is always taken to be the peer itself.
#pragma once

#include "config/speaker.h"
#include "evpn/state_machine.h"

namespace nimbus::speaker {

class UnicastSession final : public evpn::StateMachine {
 public:
  // `link` must outlive it. Only its `exports` and its state may change meanwhile.
  UnicastSession(const config::speaker::Link& link, Instant now);

  // Tells the peer of any such change.
  void follow_link();

  // Those within the link's imports.
  const std::set<Prefix>& routes() const { return routes_; }
  const std::set<Family>& families() const { return families_; }
  size_t refused() const { return refused_; }
  bool has_exceeded_limit() const { return has_exceeded_limit_; }
  // Whether the peer has marked the end of its routes, or has had the time to.
  bool is_complete(Instant now) const;
  // For how long its routes outlast a connection that is lost (RFC 4724 §4.2).
  Duration restart_time() const { return restart_time_; }

 private:
  evpn::Parsed<void> accept(const evpn::Open& open) override;
  void begin(Instant now) override;
  evpn::Parsed<void> take_update(ByteView body, Instant now) override;
  void send_all_routes() override;

  const config::speaker::Link& link_;
  std::set<Family> families_;
  std::set<Family> ended_families_;
  std::optional<Instant> established_at_;
  Duration restart_time_{};
  std::set<Prefix> routes_;
  std::set<Prefix> sent_;
  size_t refused_ = 0;
  bool has_exceeded_limit_ = false;
};

}  // namespace nimbus::speaker
