// What a step of a Machine's life consists of: its act, its test for done, its deadline, and what
// follows if it fails. The *_steps.cpp files each define a family of steps.
#pragma once

#include <variant>

#include "controller/machines/programs.h"

namespace nimbus::controller {

// The acts that call a BMC. They may block, so the runtime implements them as background jobs. Each
// call is one attempt at the Machine's first step.
class BmcActs {
 public:
  virtual Outcome power_off() = 0;
  virtual Outcome power_on() = 0;
  virtual Outcome start() = 0;
  virtual Outcome restart() = 0;
  virtual Outcome configure() = 0;
  virtual Outcome set_password() = 0;
  virtual Outcome set_uefi_password() = 0;
  virtual Outcome lock() = 0;
  virtual Outcome erase() = 0;
  virtual Outcome wipe_dpu() = 0;
  virtual Outcome download() = 0;
  virtual Outcome flash() = 0;
  virtual Outcome restart_bmc() = 0;

 protected:
  ~BmcActs() = default;
};

// The same, for the acts that call an API server.
class ClusterActs {
 public:
  virtual Outcome end_enrolment() const = 0;
  virtual Outcome offer_boot() const = 0;
  virtual Outcome withdraw_token() const = 0;
  virtual Outcome run_tests() const = 0;
  virtual Outcome confirm_idle() const = 0;
  virtual Outcome drain() const = 0;
  virtual Outcome delete_pods() const = 0;
  virtual Outcome leave() const = 0;
  virtual Outcome enrol_tpm() const = 0;
  virtual Outcome attest() const = 0;
  virtual Outcome erase_in_band() const = 0;
  virtual Outcome share_evidence() const = 0;

 protected:
  ~ClusterActs() = default;
};

using BmcAct = Outcome (BmcActs::*)();
using ClusterAct = Outcome (ClusterActs::*)() const;
// For a step that only changes the status, or waits for something to be observed.
struct NoJob {};

// What follows when a step fails or misses its deadline. A parked Machine has no state to fall to,
// so where the state would fail, it notes the cause and goes on to the next step.
enum class OnFailure : uint8_t {
  fail_state,
  abandon_update,  // The host has not been touched, so its tenant keeps the Node.
  triage_if_mismatch,
  keep_update,  // The state fails, but the rollout is not blamed.
  skip,
  skip_silently,
  skip_and_drop_holder,
  do_without_image,
  boot_previous_image,
  call_off,
  retry_while_pods_may_run,
};

class Deadline {
 public:
  using Timer = Duration api::Timers::*;
  using Formula = Duration (*)(const MachineContext&);

  // There is no default, so that a step without a deadline does not compile.
  constexpr Deadline(Timer timer) : timer_(timer) {}
  constexpr Deadline(Formula formula) : formula_(formula) {}

  Duration of(const MachineContext& context) const {
    return formula_ != nullptr ? formula_(context) : context.timers().*timer_;
  }

 private:
  Timer timer_ = nullptr;
  Formula formula_ = nullptr;
};

// Each function is called while the step is the first in the Machine's status.
struct StepDefinition {
  // Puts into the status what must be stored before the act begins.
  void (*prepare)(MachineContext&) = nullptr;
  std::variant<NoJob, BmcAct, ClusterAct> act;
  // The test for done. A step that is done has had its effect on the status, and may have put
  // further steps after itself. It is a reference, so that a step without one does not compile.
  Outcome (&check)(MachineContext&);
  Deadline deadline;
  // While this holds, the step goes on past its deadline.
  bool (*may_overrun)(const MachineContext&) = nullptr;
  OnFailure on_failure = OnFailure::fail_state;
  // No command, fault or change of tenant is acted on until the step has ended.
  bool is_uninterruptible = false;
  // The host is running, so what its BMC says of the hardware can be believed.
  bool checks_hardware = false;
  // It may wait for a Fabric's manager, so its deadline runs only while that is there.
  bool awaits_fabrics = false;
};

// Each Action has a definition that is named after it, or the controller does not build.
#define NIMBUS_DECLARATION(name, text) extern const StepDefinition name##_step;
NIMBUS_ACTIONS(NIMBUS_DECLARATION)
#undef NIMBUS_DECLARATION

// What the step's job last reported. For most steps with a job, this is the whole test.
Outcome job_outcome(MachineContext& context);

// Pending for that reason, or done if it is empty.
Outcome done_unless(const std::string& obstacle);

// Done, with `more` to follow at once.
Outcome expand(MachineContext& context, const Steps& more);

const StepDefinition& definition_of(api::Action action);

// Who does a step's work: the planner itself, or a job that calls a BMC or an API server.
enum class Executor : uint8_t { planner, bmc, cluster };
Executor executor_of(api::Action action);

// Starts the clock of the first step, if there is one, and prepares it.
void begin_step(MachineContext& context);

// These three are about the first step.
Outcome judge_step(MachineContext& context);
Duration deadline_of(const MachineContext& context);
bool is_overdue(const MachineContext& context);

}  // namespace nimbus::controller
