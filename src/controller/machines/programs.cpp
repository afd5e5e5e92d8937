#include "controller/machines/programs.h"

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

// The token is served from just before power-on until the Node has joined.
Steps boot() {
  return {{offer_boot},     {await_boot_files}, {power_on},        {join},
          {clear_requests}, {withdraw_token},   {await_boot_files}};
}

// Pods that would not go are deleted only once the BMC has said that they cannot be running.
Steps clear_out() { return {{drain}, {power_off}, {delete_pods}, {leave}}; }

Steps cycle_and_test(const MachineContext& context) {
  const auto restart = [](const std::string& dpu) {
    return Steps{{power_off, dpu}, {power_on, dpu}, {await_dpu, dpu}};
  };
  return Steps{{power_off}} + for_each_dpu(context, restart) + boot() +
         Steps{{run_tests}, {verify}};
}

Steps install_bundle(const std::string& dpu) {
  return {{install, dpu, redfish::bundle_component}, {await_dpu, dpu}, {end_enrolment, dpu}};
}

// A change of mode takes two restarts, and the BIOS cannot be set until the first.
Steps settle(const std::string& dpu) {
  return {{configure, dpu}, {apply_settings, dpu}, {apply_settings, dpu}};
}

// Nothing of a tenant's, and no credential, goes to the vendor.
Steps send_back(const MachineContext& context) {
  return Steps{{leave}, {power_off}, {erase}} + for_each_dpu(context, [](const std::string& dpu) {
           return Steps{{wipe_dpu, dpu}, {power_off, dpu}, {power_on, dpu}};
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
      return {{update_firmware}, {check_versions}};
    case State::seatrial:
      return {{watch}};
    case State::test:
      return {{run_tests}, {verify}};
    case State::delivery:
      // The host is off before anyone else can have its ports.
      return {{fetch_image}, {leave}, {power_off}, {detach}, {attach}, {verify}};
    case State::release:
      return clear_out() + Steps{{detach}, {erase}, {attach}, {verify}};
    case State::reboot:
    case State::power_reset:
    case State::reconfigure:
      return Steps{{drain}} + reboot();
    case State::reconfigure_and_test:
      return Steps{{drain}} + cycle_and_test(context);
    case State::fail:
      return {{context.status().holder.is_a_tenant() ? leave : withdraw_token}};
    case State::triage:
      return clear_out();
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
Steps start_host(const api::Holder& holder) {
  return holder.cluster.empty() ? Steps{{power_on}} : boot();
}

// Old Bindings are released only by a DPU that works, so that wait comes after the reflash.
Steps bring_up(const MachineContext& context) {
  const auto prepare = [](const std::string& dpu) {
    return Steps{{power_on, dpu}} + settle(dpu) + install_bundle(dpu);
  };
  return Steps{{leave}, {inspect}, {power_off}, {configure}} + for_each_dpu(context, prepare) +
         Steps{{detach}, {erase}, {attach}};
}

Steps rejoin() {
  return {{offer_boot}, {await_boot_files}, {join}, {withdraw_token}, {await_boot_files}};
}

Steps reboot() { return Steps{{power_off}} + boot() + Steps{{verify}}; }

Steps cycle_for_settings(const MachineContext& context) {
  const auto restart = [](const std::string& dpu) { return settle(dpu) + Steps{{await_dpu, dpu}}; };
  return Steps{{power_off}} + for_each_dpu(context, restart) + boot() + Steps{{verify}};
}

Steps reflash() { return {{update_firmware}, {check_versions}, {verify}}; }

// All that can be done with the host running comes first, and before that, every image's digest is
// checked.
Steps flashes_for(const MachineContext& context) {
  Steps downloads;
  Steps running;
  Steps stopped;
  bool needs_cycle = false;
  for (const auto& [part, bmc] : context.machine.bmcs()) {
    bool part_needs_cycle = false;
    for (const api::Component& component : context.outdated_in(part)) {
      downloads.push_back({download, part, component.id});
      if (component.id == redfish::bundle_component) {
        stopped = std::move(stopped) + install_bundle(part);
        continue;
      }
      running.push_back({flash, part, component.id});
      if (component.activation == api::Component::Activation::bmc_restart)
        running.push_back({restart_bmc, part, component.id});
      else
        needs_cycle = part_needs_cycle = true;
    }
    if (part_needs_cycle && part != api::the_host)
      stopped = std::move(stopped) + Steps{{power_off, part}, {power_on, part}, {await_dpu, part}};
  }
  if (!needs_cycle && stopped.empty()) return downloads + running;
  // A reconfigure reboot goes on to boot the host itself.
  const bool boots_later = api::is_reconfiguring(context.status().state);
  return downloads + running + Steps{{power_off}} + stopped + (boots_later ? Steps() : boot());
}

Steps restart_for_settings(const std::string& dpu) {
  return {{power_off, dpu}, {power_on, dpu}, {await_settings, dpu}, {configure, dpu}};
}

}  // namespace nimbus::controller
