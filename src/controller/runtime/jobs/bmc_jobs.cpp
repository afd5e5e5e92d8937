#include "base/json.h"
#include "controller/machines/boot.h"
#include "controller/machines/steps.h"
#include "controller/model/not_found.h"
#include "controller/runtime/jobs/bmc_erasure.h"
#include "controller/runtime/jobs/jobs.h"
#include "kube/secret.h"

namespace nimbus::controller {
namespace {

class BmcJob final : public BmcActs {
 public:
  BmcJob(const MachineContext& context, redfish::Bmc& bmc, const Dependencies& dependencies,
         std::stop_token stop, const BmcCredentials& credentials)
      : context_(context),
        step_(context.step()),
        memo_(Json::parse(context.status().progress.memo, nullptr, false)),
        bmc_(bmc),
        dependencies_(dependencies),
        credentials_(credentials),
        stop_(std::move(stop)) {
    if (!memo_.is_object()) memo_ = Json::object();
  }

  Outcome power_off() override { return power(false); }

  // Some BMCs refuse a change to the boot order while the host tests itself.
  Outcome power_on() override {
    if (step_.part == api::the_host && bmc_.is_off()) bmc_.boot_from_network(boot_macs());
    return power(true);
  }

  // It only looks: a host that is off needs more than its power, which the planner then adds.
  Outcome start() override { return {.kind = Outcome::Kind::done, .needs_more = bmc_.is_off()}; }

  // Where the BMC gives no time of the last restart, a lost outcome costs a second one.
  Outcome restart() override {
    if (bmc_.is_off()) return {.kind = Outcome::Kind::done, .needs_more = true};
    const std::string last = bmc_.last_system_restart();
    if (!last.empty() && !memo_.contains("lastRestart"))
      return remember({{"lastRestart", last}}, "");
    if (memo_.value("lastRestart", "") != last) return step_done();
    if (step_.part == api::the_host) bmc_.boot_from_network(boot_macs());
    bmc_.restart_system();
    return step_done();
  }

  Outcome configure() override {
    bmc_.configure(context_.wanted_settings(step_.part));
    return step_done();
  }

  Outcome set_password() override {
    return replace_password(context_, bmc_, credentials_, dependencies_.management);
  }

  // That a BMC cannot is among the gaps in its lockdown.
  Outcome set_uefi_password() override {
    if (credentials_.uefi_password.empty())
      return step_pending("its BMC's Secret has no uefiPassword");
    if (bmc_.takes_uefi_password()) bmc_.set_uefi_password(credentials_.uefi_password);
    return step_done();
  }

  Outcome lock() override {
    bmc_.lock();
    const std::vector<std::string> open = bmc_.lockdown().open;
    return done_unless(open.empty() ? "" : "not yet in force: the lock of " + first_few(open));
  }

  Outcome erase() override { return erase_by_bmc(context_, bmc_, memo_); }

  Outcome wipe_dpu() override {
    bmc_.stage_dpu_wipe();
    return step_done();
  }

  Outcome download() override {
    fetch_image();
    return step_done();
  }

  // A task that the BMC has forgotten is not begun again: the version will tell how it went.
  Outcome flash() override {
    if (!memo_.contains("task")) return begin_flash();
    const redfish::Task task = bmc_.task(memo_["task"].get<std::string>());
    if (task.state == redfish::Task::State::running) return step_pending("flashing");
    if (task.state != redfish::Task::State::failed) return step_done();
    if (memo_.value("servedBy", dependencies_.run) != dependencies_.run)
      return remember({}, "its image was cut short when the controller ended");
    return step_failed("{}", task.message);
  }

  Outcome restart_bmc() override {
    if (bmc_.firmware()[step_.component] == component().version) return step_done();
    const std::string last = bmc_.last_restart();
    if (!memo_.contains("lastRestart")) return remember({{"lastRestart", last}}, "");
    if (memo_["lastRestart"] != last) return step_done();
    if (!memo_.contains("asked")) bmc_.restart();
    return remember({{"lastRestart", last}, {"asked", true}}, "the BMC has not restarted yet");
  }

 private:
  Outcome power(bool on) {
    if (bmc_.ensure_power(on)) return step_done();
    return step_pending("{} is not {} yet", describe_part(step_.part), on ? "on" : "off");
  }

  // That of the primary interface comes first.
  redfish::Macs boot_macs() const {
    const auto primary = primary_binding(context_.machine, context_.world);
    const Mac first = primary ? primary->binding.interface().mac
                              : context_.machine.spec.dpus.at(0).interfaces.at(0).mac;
    return macs_of(context_.machine, first);
  }

  api::Component component() const {
    for (const api::Component& one : context_.components_of(step_.part))
      if (one.id == step_.component) return one;
    fail(ErrorKind::refused, "its FirmwareBaseline has no component {} for {}; add one",
         step_.component, describe_part(step_.part));
  }

  std::string fetch_image() const {
    return http::download(
        {.artifact = component().image, .directory = dependencies_.cache_directory, .stop = stop_},
        dependencies_.http, dependencies_.scheduler());
  }

  std::string begin_install(const std::string& bundle) {
    const api::Timers& timers = context_.timers();
    kube::Credentials bootstrap = dependencies_.for_operators;
    const api::DpuRecord& record = context_.status().dpus.at(step_.part);
    bootstrap.token =
        kube::BootstrapToken{record.enrolment, api::enrolling_group, timers.flash + timers.boot}
            .issue(dependencies_.management);
    const std::string user = record.user.empty() ? api::operator_user(step_.part) : record.user;
    const std::string url = dependencies_.bundles.offer(step_.part, bundle, "bfb",
                                                        bundle_config(step_.part, user, bootstrap));
    return bmc_.pull_bundle(url, dependencies_.bundles.certificate());
  }

  // From us and not from the baseline's URL, as only our copy has had its digest checked. A BMC may
  // tell the kind of an image by its name. No DPU has a name with a dot in it.
  std::string begin_pull(const std::string& file) {
    const std::string extension = split(component().image.url, '.').back();
    return bmc_.pull_firmware(dependencies_.bundles.offer(
        context_.name() + ".firmware", file, is_word(extension, "") ? extension : "bin"));
  }

  // The tasks that the BMC had are noted first. Any other is then ours, even if we were killed
  // before we heard of it.
  Outcome begin_flash() {
    const bool installs = step_.action == Action::install;
    const std::string file = fetch_image();
    if (!memo_.contains("earlierTasks")) {
      if (!installs && !bmc_.firmware().contains(step_.component))
        return step_failed("the BMC lists no component {}", step_.component);
      if (step_.part == api::the_host) bmc_.lift_lockdown();
      return remember({{"earlierTasks", bmc_.task_paths()}}, "its image has the right digest");
    }
    const auto earlier = memo_["earlierTasks"].get<std::set<std::string>>();
    for (const std::string& path : bmc_.task_paths())
      if (!earlier.contains(path)) return remember({{"task", path}, {"servedBy", ""}}, "flashing");
    if (!installs && bmc_.takes_uploads()) {
      const std::string task = bmc_.push_firmware(step_.component, file);
      return task.empty() ? step_done() : remember({{"task", task}}, "flashing");
    }
    const std::string task = installs ? begin_install(file) : begin_pull(file);
    if (!task.empty())
      return remember({{"task", task}, {"servedBy", dependencies_.run}}, "flashing");
    // To go on could cut the power in the middle of it.
    return installs ? step_done() : step_failed("the BMC names no task by which to follow it");
  }

  const MachineContext& context_;
  const api::Step& step_;
  Json memo_;
  redfish::Bmc& bmc_;
  const Dependencies& dependencies_;
  const BmcCredentials& credentials_;
  std::stop_token stop_;
};

}  // namespace

Outcome remember(const Json& memo, std::string message) {
  return {Outcome::Kind::pending, std::move(message), memo.is_null() ? "" : serialise(memo)};
}

http::Transport guarded(http::Transport transport, std::function<bool()> is_leader) {
  return [send = std::move(transport),
          is_leader = std::move(is_leader)](const http::Request& request) {
    if (request.method != "DELETE" && !is_leader()) fail("this controller no longer leads");
    return send(request);
  };
}

// Most changes need no lifting of the lockdown, so it is lifted only once one has been refused.
Outcome run_bmc_job(const MachineContext& context, redfish::Bmc& bmc,
                    const Dependencies& dependencies, const std::stop_token& stop,
                    const BmcCredentials& credentials) {
  const api::Step& step = context.step();
  BmcJob job(context, bmc, dependencies, stop, credentials);
  try {
    return std::invoke(std::get<BmcAct>(definition_of(step.action).act), job);
  } catch (const Failure& problem) {
    if (!problem.is(ErrorKind::refused) || step.part != api::the_host ||
        step.action == Action::lock || !bmc.lift_lockdown())
      throw;
    return step_pending("its lockdown has been lifted, since {}", problem);
  }
}

}  // namespace nimbus::controller
