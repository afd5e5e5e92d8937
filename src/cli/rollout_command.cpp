// `nimbus rollout`. Each verb is an edit of the spec, which could be made by hand too.
#include "api/zone.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"

namespace nimbus::cli {
namespace {

class Rollout {
 public:
  explicit Rollout(const std::string& subject) : client_(connect()) {
    const auto parts = split(lower_case(subject), '/');
    is_zone_ = parts.front() == "zone";
    if (parts.size() != 2 || parts.back().empty() ||
        !(is_zone_ || parts.front() == "firmwarebaseline"))
      fail("'{}' is neither firmwarebaseline/NAME nor zone/NAME", subject);
    const auto found = client_.get(kind(), {.name = parts.back()});
    if (!found) fail("there is no {} '{}'", kind().name, parts.back());
    meta_ = kube::Meta::read(*found);
    status_ = api::RolloutStatus::read((*found)["status"]);
    spec_ = (*found)["spec"].json();
    if (is_zone_)
      wanted_.network = api::Zone::read(*found).spec.network;
    else
      wanted_.firmware = api::FirmwareBaseline::read(*found).spec.components;
  }

  void pause() { policy()["paused"] = true; }

  void resume() {
    policy()["paused"] = false;
    if (status_.ready.reason == api::rollout_reason::halted)
      policy()["attempt"] = policy().value("attempt", 0) + 1;
  }

  void undo() {
    const api::Profile& earlier = wanted_ == status_.proven ? status_.previous : status_.proven;
    if (earlier == api::Profile()) fail("{} has no earlier revision", meta_.id.name);
    resume();
    if (is_zone_)
      spec_.update(earlier.to_json()["network"]);
    else
      spec_["components"] = earlier.to_json()["firmware"];
  }

  void store() const { client_.set_spec(kind(), meta_, spec_); }

 private:
  const kube::Kind& kind() const {
    return is_zone_ ? api::Zone::kind : api::FirmwareBaseline::kind;
  }
  Json& policy() { return is_zone_ ? *spec_.emplace("rollout", Json::object()).first : spec_; }

  kube::Client client_;
  bool is_zone_ = false;
  kube::Meta meta_;
  api::RolloutStatus status_;
  Json spec_;
  api::Profile wanted_;
};

// The status of a rollout changes often, and each change makes a write based on it stale.
void edit(const std::string& subject, void (Rollout::*verb)()) {
  constexpr int max_tries = 10;
  for (int tries = 1;; ++tries) {
    try {
      Rollout rollout(subject);
      (rollout.*verb)();
      return rollout.store();
    } catch (const Failure& refusal) {
      if (!refusal.is(ErrorKind::conflict) || tries == max_tries) throw;
    }
  }
}

}  // namespace

void add_rollout(CommandLine& root) {
  static std::string subject;
  CommandLine group =
      root.subcommand("rollout", "Steer a change of firmware or of a Zone's network");
  const auto add = [&](const char* name, const char* help, void (Rollout::*verb)(),
                       const char* done) {
    CommandLine command = add_cluster_command(group, name, help);
    command.option("SUBJECT", subject, "firmwarebaseline/NAME or zone/NAME").required();
    command.action([verb, done] {
      edit(subject, verb);
      fmt::print("{} is {}\n", subject, done);
    });
  };
  add("pause", "Let no further Machine begin", &Rollout::pause, "paused");
  add("resume", "Go on after a pause or a failure", &Rollout::resume, "resumed");
  add("undo", "Roll the last revision that worked back out", &Rollout::undo, "being rolled back");
}

}  // namespace nimbus::cli
