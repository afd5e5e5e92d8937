#include "controller/machines/programs.h"

#include "api/bmc_secrets.h"
#include "redfish/bmc.h"

namespace nimbus::controller {
namespace {

using enum api::Action;

template <class Program>
Steps for_each_dpu(const MachineContext& context, Program program) {
  Steps steps;
  for (const api::MachineDpu& dpu : context.machine.spec.dpus)
    steps = std::move(steps) + program(dpu.name);
  return steps;
}

Steps only_if(bool is_needed, const Steps& steps) { return is_needed ? steps : Steps(); }

// Any change may have had the lockdown lifted for it.
Steps lock_and_verify() { return {{lock}, {verify}}; }

// A DPU that has never had a bundle will not be back.
Steps power_up(const MachineContext& context) {
  return Steps{{power_on}} + for_each_dpu(context, [&](const std::string& dpu) {
           const auto record = context.status().dpus.find(dpu);
           return only_if(
               record != context.status().dpus.end() && !record->second.enrolment.empty(),
               {{await_dpu, dpu}});
         });
}

// Pods that would not go are deleted only once the BMC has said that they cannot be running. The
// host is then switched on again, as only a DPU that has power can confirm that it is in no VPC.
Steps clear_out(const MachineContext& context) {
  return Steps{{drain}, {power_off}, {delete_pods}, {leave}} + power_up(context) + Steps{{detach}};
}

Steps set_passwords(const MachineContext& context, bool also_those_on_record) {
  Steps steps;
  for (const auto& [part, bmc] : context.machine.bmcs())
    if (also_those_on_record ||
        !context.status().bmc_passwords.contains(api::bmc_secret::status_key(part)))
      steps.push_back({set_password, part});
  return steps;
}

// Some firmware takes the password only as it next starts, so a boot must follow.
Steps protect_setup(const MachineContext& context) {
  return only_if(!context.status().host.has_uefi_password, {{set_uefi_password}});
}

// For a Node of the onboarding cluster. Its BMC erases any drive that its agent could not see.
Steps attest_and_erase(const MachineContext& context) {
  return only_if(context.status().host.tpm.empty(), {{enrol_tpm}}) +
         Steps{{attest}, {erase_in_band}, {erase}};
}

Steps release(const MachineContext& context) {
  return clear_out(context) + set_passwords(context, false) + Steps{{configure}} +
         protect_setup(context) + Steps{{attach}} + attest_and_erase(context) + lock_and_verify();
}

Steps install_bundle(const std::string& dpu) {
  return {{install, dpu, redfish::bundle_component}, {await_dpu, dpu}, {end_enrolment, dpu}};
}

// The BIOS cannot be set until the mode has changed.
Steps settle(const std::string& dpu) {
  return {{configure, dpu}, {apply_settings, dpu}, {apply_settings, dpu}};
}

// Nothing of a tenant's, and no credential but its BMCs' own, goes to the vendor.
Steps send_back(const MachineContext& context) {
  const Steps erasing =
      cold_cycle(context) + Steps{{detach}, {attach}} + attest_and_erase(context) + Steps{{leave}};
  return Steps{{leave}} + only_if(!context.status().host.is_clean(), erasing) +
         Steps{{power_on}, {detach}} + for_each_dpu(context, [](const std::string& dpu) {
           return Steps{{wipe_dpu, dpu}, {restart, dpu}};
         });
}

}  // namespace

Steps program_of(State state, const MachineContext& context) {
  switch (state) {
    case State::power_on:
      return bring_up(context);
    case State::onboard:
      return {{certify}};
    case State::zap:
      return {{update_firmware}, {check_versions}, {lock}};
    case State::seatrial:
      return {{watch}};
    case State::test:
      return {{run_tests}, {verify}};
    case State::delivery:
      // The onboarding system has ended before anyone else can have its ports.
      return Steps{{fetch_image}, {leave}, {detach}, {restart}, {attach}, {share_evidence}} +
             lock_and_verify();
    case State::release:
      return release(context);
    case State::reboot:
    case State::power_reset:
    case State::reconfigure:
      return Steps{{drain}} + reboot();
    case State::reconfigure_and_test:
      return Steps{{drain}} + cold_cycle(context) + boot() + Steps{{lock}, {run_tests}, {verify}};
    case State::fail:
      return {{context.status().holder.is_a_tenant() ? leave : withdraw_token}};
    case State::triage:
      return clear_out(context);
    case State::debug:
      return {{leave}};
    case State::rma:
      return send_back(context);
    case State::maintenance:
    case State::power_cycle:  // These two get their steps from a Remedy.
    case State::unknown:
    case State::ready:
    case State::production:
    case State::reboot_failed:
      break;
  }
  return {};
}

// Bare metal asks for a loader until its tenant attaches it.
Steps start_host(const api::Holder& holder) { return only_if(!holder.cluster.empty(), boot()); }

// Whatever ran on the host before could ask for the seed, so the token is served after the restart.
Steps boot() {
  return Steps{{serve_image}, {restart},        {offer_boot},     {await_boot_files},
               {join},        {clear_requests}, {withdraw_token}, {await_boot_files}};
}

Steps cold_cycle(const MachineContext& context) { return Steps{{power_off}} + power_up(context); }

// Old Bindings are released only by a DPU that works, so that wait comes after the reflash.
Steps bring_up(const MachineContext& context) {
  const auto prepare = [](const std::string& dpu) { return settle(dpu) + install_bundle(dpu); };
  return Steps{{leave}} + set_passwords(context, true) +
         Steps{{inspect}, {power_off}, {configure}, {power_on}} + for_each_dpu(context, prepare) +
         Steps{{detach}} + protect_setup(context) + Steps{{attach}} + attest_and_erase(context) +
         Steps{{lock}};
}

Steps catch_up(const MachineContext& context) {
  return set_passwords(context, false) + protect_setup(context) + boot() +
         attest_and_erase(context) + Steps{{lock}};
}

Steps rejoin() {
  return {{offer_boot}, {await_boot_files}, {join}, {withdraw_token}, {await_boot_files}};
}

Steps reboot() { return boot() + lock_and_verify(); }

Steps cycle_for_settings(const MachineContext& context) {
  return for_each_dpu(
             context,
             [](const std::string& dpu) { return settle(dpu) + Steps{{await_dpu, dpu}}; }) +
         reboot();
}

Steps reflash() { return Steps{{update_firmware}, {check_versions}} + lock_and_verify(); }

// All that can be done with the host running comes first, and before that, every image's digest is
// checked.
Steps flashes_for(const MachineContext& context) {
  Steps downloads;
  Steps running;
  Steps installs;
  bool needs_cycle = false;
  for (const auto& [part, bmc] : context.machine.bmcs()) {
    for (const api::Component& component : context.outdated_in(part)) {
      downloads.push_back({download, part, component.id});
      if (component.id == redfish::bundle_component) {
        installs = std::move(installs) + install_bundle(part);
        continue;
      }
      running.push_back({flash, part, component.id});
      if (component.activation == api::Component::Activation::bmc_restart)
        running.push_back({restart_bmc, part, component.id});
      else
        needs_cycle = true;
    }
  }
  if (!needs_cycle && installs.empty()) return downloads + running;
  // A reconfigure reboot goes on to boot the host itself, and with a test, from cold. A spare shows
  // what its new firmware measures.
  const State state = context.status().state;
  return downloads + running + installs +
         only_if(needs_cycle && state != State::reconfigure_and_test, cold_cycle(context)) +
         only_if(!api::is_reconfiguring(state), boot()) +
         only_if(context.status().host.is_clean(), {{attest}});
}

// A change of mode takes two restarts of the DPU, and then a loss of power.
Steps restart_for_settings(const MachineContext& context) {
  const std::string& dpu = context.step().part;
  const bool changes_mode = value_in(context.inventory(dpu)->settings, redfish::setting::mode) !=
                            context.wanted_settings(dpu).at(redfish::setting::mode);
  const Steps twice{
      {await_restart, dpu}, {restart, dpu}, {await_restart, dpu}, {power_off}, {power_on}};
  return Steps{{restart, dpu}} + only_if(changes_mode, twice) +
         Steps{{await_settings, dpu}, {configure, dpu}};
}

Steps rewrite_firmware(const MachineContext& context) {
  Steps flashes;
  for (const auto& [part, bmc] : context.machine.bmcs())
    for (const api::Component& component : context.components_of(part))
      if (component.activation == api::Component::Activation::power_cycle &&
          component.id != redfish::bundle_component)
        flashes.push_back({flash, part, component.id});
  return flashes + cold_cycle(context) + boot() +
         Steps{{attest, api::the_host, rewritten_firmware}};
}

}  // namespace nimbus::controller
