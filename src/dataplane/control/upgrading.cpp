// The control thread's part in an upgrade, as the old data plane and as the new.
#include "base/log.h"
#include "base/text.h"
#include "dataplane/control/dataplane.h"

namespace nimbus::dataplane {

void Dataplane::check_upgradable() const {
  const config::Platform& platform = router_.platform();
  if (platform.flow_file.empty() || platform.state_directory.empty())
    fail("state is handed over in platform.flowFile and platform.stateDirectory; set both");
  if (const auto network = reread_file(); network && *network != router_.network())
    fail("{} has changed; send SIGHUP first", config_path_);
}

config::Upgrade Dataplane::begin_upgrade(const std::string& id) {
  if (id.empty() || id.size() > limits::max_upgrade_id)
    fail("id: must have 1 to {} characters", limits::max_upgrade_id);
  if (upgrade_ && upgrade_->id == id) return *upgrade_;
  if (successor_) fail("another upgrade is under way");
  upgrade_ = {id};
  try {
    check_upgradable();
    save_routes();
    log::info("upgrading to {}", program_);
    successor_.emplace(
        Command{program_, "--config", config_path_, "--take-over"},
        config::HandoverTerms{config::HandoverTerms().format, id, run_, router_.network().version,
                              !spare_source_, bgp_.established(), router_.last_revision(),
                              engine_.macs()},
        server_.listener(), signal_pipe_.fd(), engine_);
  } catch (const Failure& problem) {
    give_up_upgrade(problem.what());
  }
  return upgrade_.value_or(config::Upgrade());
}

void Dataplane::give_up_upgrade(const std::string& problem) {
  log::warning("carrying on without the upgrade: {}", problem);
  if (upgrade_)
    upgrade_ = {upgrade_->id, config::Upgrade::State::failed,
                excerpt(problem, limits::max_problem_bytes)};
}

void Dataplane::hand_over(Instant now) {
  if (!successor_ || ending_) return;
  try {
    if (!successor_->is_ready(now) || server_.has_callers()) return;
    engine_.settle();
    successor_->replace(engine_);
    server_.set_shared(true);
    ending_ = Ending::handed_over;
  } catch (const Failure& problem) {
    successor_.reset();
    give_up_upgrade(fmt::format("the new data plane has failed: {}", problem.what()));
    // It may have used epochs and sequence numbers, which peers will not take twice.
    keyring_ = Keyring(router_.platform());
    keys_outdated_ = true;
    next_key_check_ = {};
    publish();
    engine_.take_over();
  }
}

void Dataplane::take_over() {
  const bool was_in_charge = is_in_charge();
  predecessor_->advance(engine_, bgp_.established());
  if (is_in_charge() && !was_in_charge) {
    server_.set_shared(false);
    upgrade_ = predecessor_->outcome();
    log::info("has taken over, after a pause of {} µs", upgrade_->pause_microseconds);
  }
  if (!predecessor_->has_gone()) return;
  predecessor_ = nullptr;
  serve_metrics();
}

}  // namespace nimbus::dataplane
