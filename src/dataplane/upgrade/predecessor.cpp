#include "dataplane/upgrade/predecessor.h"

#include "base/json.h"

namespace nimbus::dataplane {
namespace {

config::HandoverTerms await_terms(const HandoverChannel& channel) {
  const auto message = channel.hear(10s);
  if (!message) fail("--take-over is only for a running data plane to give");
  return config::HandoverTerms::read(*message);
}

}  // namespace

Predecessor::Predecessor(const HandoverChannel& channel)
    : channel_(channel), terms_(await_terms(channel)) {}

void Predecessor::follow(const Field& message, Engine& engine) {
  if (message["step"].text() == "commit") {
    phase_ = Phase::handed_over;
    return;
  }
  engine.take_over();
  pause_ = Clock::now().time_since_epoch() - message["stoppedAt"].as<int64_t>() * 1ns;
  phase_ = Phase::on_trial;
  next_report_ = Clock::now() + 100ms;
}

void Predecessor::advance(Engine& engine, bool has_bgp) {
  try {
    if (const auto message = channel_.hear()) follow(*message, engine);
  } catch (const Failure& problem) {
    if (!has_handed_over()) fail("cannot take over from the old data plane: {}", problem.what());
    phase_ = Phase::gone;
  }
  if (phase_ == Phase::preparing && (has_bgp || !terms_.awaits_bgp)) {
    channel_.say({{"step", "ready"}});
    phase_ = Phase::ready;
  }
  if (phase_ == Phase::on_trial && Clock::now() >= next_report_) {
    engine.settle();  // A worker that hangs must silence us.
    const PortTotals totals = engine.totals();
    channel_.say({{"step", "forwarding"}, {"received", totals.received}, {"sent", totals.sent}});
    next_report_ = Clock::now() + 100ms;
  }
}

config::Upgrade Predecessor::outcome() const {
  return {.id = terms_.id,
          .state = config::Upgrade::State::done,
          .pause_microseconds = static_cast<uint32_t>(pause_ / 1us)};
}

}  // namespace nimbus::dataplane
