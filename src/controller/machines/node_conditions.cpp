#include "controller/machines/node_conditions.h"

#include "api/node_marks.h"
#include "controller/clusters/signals.h"
#include "controller/machines/rollouts.h"

namespace nimbus::controller {
namespace {

class NodeConditions {
 public:
  NodeConditions(NodeChange& change, const api::Machine& machine, const Work* work, WallTime now)
      : change_(change), node_(*change.wanted), status_(machine.status), work_(work), now_(now) {}

  void clear(const std::vector<std::string>& types) {
    for (const std::string& type : types) put(type, false, "none");
  }

  // A request stays until it has been carried out, so nothing is lost if we are killed first.
  void show_phase() {
    if (status_.state != State::production || request_in(node_, api::node::phase) == State::unknown)
      put(api::node::phase, true, std::string(name(status_.state)));
  }

  void show_pending() {
    const State pending =
        api::is_serving(status_.state) ? status_.disruption.pending : State::unknown;
    const State asked = request_in(node_, api::node::pending_phase);
    const bool is_pending = pending != State::unknown;
    const std::string reason(is_pending ? name(pending) : "none");
    if (asked == State::unknown || !api::is_serving(status_.state) ||
        (pending == State::triage && asked != pending))
      put(api::node::pending_phase, is_pending, reason);
    node_.meta.labels[api::node::pending_label] = reason;

    const bool waits = is_pending && work_ != nullptr;
    if (!put_if_ever(api::node::pending_exit, is_pending, reason,
                     waits ? "It waits for its Pods." : ""))
      return;
    if (api::is_reconfiguring(pending))
      change_.events.push_back(
          is_ready("CWNCPhaseNccPendingChange", "it is to boot the staged profile"));
    if (waits)
      change_.events.push_back(is_ready("CWNCPhasePendingTenantWorkloadRunning",
                                        reason + " waits for " + join(work_->named)));
  }

  void show_registration() {
    const bool has_failed = status_.state == State::fail;
    if (has_failed && put("CWRegistered", false, "Failed", status_.cause))
      change_.events.push_back(not_ready("CWNodeRegistrationFailed", "{}", status_.cause));
    if (status_.state == State::delivery) put("CWRegistered", false, "Verifying");
    if (api::is_serving(status_.state) && put("CWRegistered", true, "Registered"))
      tell_both(change_, true, "CWNodeRegistered", "has passed its checks");
  }

  void show_activity() {
    if (status_.state == State::delivery)
      put(api::node::active, true, "Starting");
    else if (work_ != nullptr)
      put(api::node::active, true, "Busy", "Pods: " + join(work_->named));
    else
      put(api::node::active, false, "Idle");
  }

  void show_removal() {
    const kube::Condition* before = change_.seen.condition("CWNodeRemoval");
    const std::string stage = stage_of_removal();
    const bool is_blocked = stage == "DrainingPDBViolation";
    put_if_ever("CWNodeRemoval", !stage.empty(), stage.empty() ? "none" : stage,
                is_blocked ? status_.progress.message : "");
    if (stage.empty() || (before != nullptr && before->reason == stage)) return;
    if (before == nullptr)
      tell_both(change_, true, "CWNodeMarkedPrepareForTerminate", "is to be removed");
    if (stage == "Draining")
      change_.pool_events.push_back(is_ready("CWDrainNode", node_.meta.id.name));
    if (stage != marked)
      tell_both(change_, !is_blocked, "CWNode" + stage,
                is_blocked ? "is held up: " + status_.progress.message
                           : "is leaving: " + cause_of_removal());
  }

  void show_prefill() {
    const api::Disruption& disruption = status_.disruption;
    const std::string reason(name(disruption.prefill));
    const bool is_new = reason.empty() ? put_if_ever("Prefill", false, "none")
                                       : put("Prefill", disruption.is_prefilling(), reason);
    if (is_new && !reason.empty())
      node_.conditions["Prefill"].since =
          std::chrono::floor<std::chrono::seconds>(disruption.prefill_since);
  }

  void show_update(const std::optional<PendingUpdate>& update) {
    if (update)
      put("UpdatePending", true, update->reason,
          fmt::format("{}: applied once it is idle, or by `nimbus reboot {} --reconfigure`.",
                      update->description, node_.meta.id.name));
    else
      put_if_ever("UpdatePending", false, "none");
  }

  void show_flaps(const std::vector<std::string>& links) {
    const kube::Condition* stored = node_.condition(api::node::network_fault);
    if (stored != nullptr && !api::node::is_ours(*stored)) return;
    if (!links.empty())
      put(api::node::network_fault, true, "LinkFlapping", "Uplinks: " + join(links));
    else if (stored != nullptr)
      put(api::node::network_fault, false, "none");
  }

  void show_verification() {
    const Check& check = status_.checks[Check::verification];
    put_if_ever(api::node::verification_failed, check.fails(),
                check.fails() ? check.reason : "none", check.fails() ? check.message : "");
  }

 private:
  static constexpr const char* marked = "MarkedPrepareForTerminate";

  bool put(const std::string& type, bool holds, const std::string& reason,
           const std::string& detail = {}) {
    const std::string message = api::node::signature(reason) + (detail.empty() ? "" : " ") + detail;
    return kube::set_condition(node_.conditions, type, {holds, reason, message}, now_);
  }

  // Most Nodes never have these.
  bool put_if_ever(const std::string& type, bool holds, const std::string& reason,
                   const std::string& detail = {}) {
    return (holds || node_.conditions.contains(type)) && put(type, holds, reason, detail);
  }

  // What an admin has noted in the Machine's own cause is not for its tenant.
  std::string cause_of_removal() const {
    if (status_.state == State::release || status_.state == State::reboot_failed)
      return status_.cause;
    return status_.disruption.faults.empty() ? "it has been taken out of service"
                                             : join(status_.disruption.faults);
  }

  std::string stage_of_removal() const {
    if (api::is_serving(status_.state) || status_.state == State::delivery)
      return status_.disruption.removal == api::Disruption::Removal::none ? "" : marked;
    if (!status_.is_at(api::Action::drain)) return "PreparedForTerminate";
    return status_.progress.blocker == api::blocker::budget ? "DrainingPDBViolation" : "Draining";
  }

  NodeChange& change_;
  kube::Node& node_;
  const api::MachineStatus& status_;
  const Work* work_;
  WallTime now_;
};

}  // namespace

void plan_conditions(NodeChange& change, const api::Machine& machine, const ClusterView& view,
                     const World& world, WallTime now) {
  NodeConditions conditions(change, machine, view.work_on(machine.meta.id.name), now);
  conditions.show_verification();
  if (!machine.status.holder.is_a_tenant()) return conditions.show_phase();
  conditions.clear(cleared_by_cancelling(change.seen));
  if (const api::Zone* zone = world.zone(machine.spec.zone);
      zone != nullptr && machine.status.is_at(api::Action::clear_requests))
    conditions.clear(cleared_by_rebooting(change.seen, *zone));
  conditions.show_phase();
  conditions.show_pending();
  conditions.show_registration();
  conditions.show_activity();
  conditions.show_removal();
  conditions.show_prefill();
  conditions.show_update(pending_update(machine, world));
  conditions.show_flaps(flapping_links(machine, world));
}

void tell_both(NodeChange& change, bool is_well, const std::string& reason,
               const std::string& message) {
  const Ready event{is_well, reason, change.seen.meta.id.name + " " + message};
  change.events.push_back(event);
  change.pool_events.push_back(event);
}

}  // namespace nimbus::controller
