// The routes that hosts and routers announce, as the BGP speaker reports them. If the speaker
// restarts, a host's routes are kept until it has had time to announce them again. A router's are
// not, as it will have turned to its other link.
#pragma once

#include "base/time.h"
#include "config/speaker.h"
#include "dataplane/tables/tables.h"

namespace nimbus::dataplane {

config::speaker::Links speaker_links(const Tables& tables);

class LocalRoutes {
 public:
  // BIRD, FRR and GoBGP all connect again within this.
  static constexpr Duration kept_for = 150s;

  void take(config::speaker::Reports reports) { reports_ = std::move(reports); }
  void lose_speaker(Instant now);
  bool has_stale() const { return !stale_.empty(); }

  std::map<PortId, std::set<Prefix>> current(const Tables& tables, Instant now);
  // Null unless it is about this very attachment.
  const config::speaker::Report* report_on(const Attachment& attachment) const;

 private:
  struct Stale {
    config::speaker::Report report;
    Instant until;
  };

  config::speaker::Reports reports_;
  std::map<PortId, Stale> stale_;
};

}  // namespace nimbus::dataplane
