// The old data plane, as the new one sees it.
#pragma once

#include "config/upgrade.h"
#include "dataplane/ports/engine.h"
#include "dataplane/upgrade/handover.h"

namespace nimbus::dataplane {

class Predecessor {
 public:
  explicit Predecessor(const HandoverChannel& channel);

  int fd() const { return channel_.fd(); }
  const config::HandoverTerms& terms() const { return terms_; }

  // Takes any step that is due. Fails if the other goes without having handed over.
  void advance(Engine& engine, bool has_bgp);

  bool has_handed_over() const { return phase_ >= Phase::handed_over; }
  bool has_gone() const { return phase_ == Phase::gone; }
  config::Upgrade outcome() const;

 private:
  enum class Phase : uint8_t { preparing, ready, on_trial, handed_over, gone };

  void follow(const Field& message, Engine& engine);

  const HandoverChannel& channel_;
  config::HandoverTerms terms_;
  Phase phase_ = Phase::preparing;
  Duration pause_{};
  Instant next_report_;
};

}  // namespace nimbus::dataplane
