// The states of a Machine, and the steps that it takes in them. docs/machines.md says what the
// names mean.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace nimbus::api {

// States that the controller treats alike.
enum class Phase : uint8_t {
  unregistered,
  day_one,  // From first power-on until it has passed its tests.
  spare,
  delivery,
  production,
  rebooting,  // Still its tenant's Node, and expected back.
  reboot_failed,
  release,
  parked,  // Out of service. Only a command takes a Machine out of these states.
};

// Each state's stored name and phase. api/transitions.h has the moves between them.
#define NIMBUS_STATES(STATE)                                                       \
  STATE(unknown, "", unregistered)                                                 \
  STATE(power_on, "power-on", day_one)                                             \
  STATE(onboard, "onboard", day_one)                                               \
  STATE(zap, "zap", day_one)                                                       \
  STATE(seatrial, "seatrial", day_one)                                             \
  STATE(test, "test", day_one)                                                     \
  STATE(ready, "ready", spare)                                                     \
  STATE(maintenance, "maintenance", spare)                                         \
  STATE(delivery, "delivery", delivery)                                            \
  STATE(production, "production", production)                                      \
  STATE(reboot, "production-reboot", rebooting)                                    \
  STATE(power_reset, "production-powerreset", rebooting)                           \
  STATE(power_cycle, "production-powercycle", rebooting)                           \
  STATE(reconfigure, "production-reconfigure-powerreset", rebooting)               \
  STATE(reconfigure_and_test, "production-reconfigure-powercycle-test", rebooting) \
  STATE(reboot_failed, "production-reboot-fail", reboot_failed)                    \
  STATE(release, "release", release)                                               \
  STATE(fail, "fail", parked)                                                      \
  STATE(triage, "triage", parked)                                                  \
  STATE(debug, "debug", parked)                                                    \
  STATE(rma, "rma", parked)

#define NIMBUS_ACTIONS(ACTION)                 \
  ACTION(inspect, "Inspect")                   \
  ACTION(certify, "Certify")                   \
  ACTION(power_off, "PowerOff")                \
  ACTION(power_on, "PowerOn")                  \
  ACTION(start, "Start")                       \
  ACTION(restart, "Restart")                   \
  ACTION(await_restart, "AwaitRestart")        \
  ACTION(set_password, "SetPassword")          \
  ACTION(set_uefi_password, "SetUefiPassword") \
  ACTION(lock, "Lock")                         \
  ACTION(configure, "Configure")               \
  ACTION(apply_settings, "ApplySettings")      \
  ACTION(await_settings, "AwaitSettings")      \
  ACTION(install, "InstallBundle")             \
  ACTION(await_dpu, "AwaitDpu")                \
  ACTION(end_enrolment, "EndEnrolment")        \
  ACTION(update_firmware, "UpdateFirmware")    \
  ACTION(download, "Download")                 \
  ACTION(flash, "Flash")                       \
  ACTION(restart_bmc, "RestartBmc")            \
  ACTION(check_versions, "CheckVersions")      \
  ACTION(await_network, "AwaitNetwork")        \
  ACTION(attach, "Attach")                     \
  ACTION(fetch_image, "FetchImage")            \
  ACTION(serve_image, "ServeImage")            \
  ACTION(offer_boot, "OfferBoot")              \
  ACTION(await_boot_files, "AwaitBootFiles")   \
  ACTION(join, "Join")                         \
  ACTION(clear_requests, "ClearRequests")      \
  ACTION(withdraw_token, "WithdrawToken")      \
  ACTION(watch, "Watch")                       \
  ACTION(run_tests, "RunTests")                \
  ACTION(verify, "Verify")                     \
  ACTION(confirm_idle, "ConfirmIdle")          \
  ACTION(depart, "Depart")                     \
  ACTION(drain, "Drain")                       \
  ACTION(delete_pods, "DeletePods")            \
  ACTION(leave, "Leave")                       \
  ACTION(detach, "Detach")                     \
  ACTION(enrol_tpm, "EnrolTpm")                \
  ACTION(attest, "Attest")                     \
  ACTION(share_evidence, "ShareEvidence")      \
  ACTION(erase_in_band, "EraseInBand")         \
  ACTION(erase, "Erase")                       \
  ACTION(wipe_dpu, "WipeDpu")

#define NIMBUS_ENUMERATOR(name, ...) name,
#define NIMBUS_TEXT(name, text) std::string_view(text),
#define NIMBUS_STATE_TEXT(name, text, phase) std::string_view(text),
#define NIMBUS_PHASE(name, text, phase) Phase::phase,
#define NIMBUS_STATE(name, ...) State::name,
enum class State : uint8_t { NIMBUS_STATES(NIMBUS_ENUMERATOR) };
enum class Action : uint8_t { NIMBUS_ACTIONS(NIMBUS_ENUMERATOR) };
inline constexpr std::array all_states{NIMBUS_STATES(NIMBUS_STATE)};
inline constexpr std::array state_names{NIMBUS_STATES(NIMBUS_STATE_TEXT)};
inline constexpr std::array state_phases{NIMBUS_STATES(NIMBUS_PHASE)};
inline constexpr std::array action_names{NIMBUS_ACTIONS(NIMBUS_TEXT)};
#undef NIMBUS_STATE
#undef NIMBUS_PHASE
#undef NIMBUS_STATE_TEXT
#undef NIMBUS_TEXT
#undef NIMBUS_ENUMERATOR

constexpr std::string_view name(State state) { return state_names[size_t(state)]; }
constexpr std::string_view name(Action action) { return action_names[size_t(action)]; }

constexpr std::optional<State> state_named(std::string_view text) {
  for (const State state : all_states)
    if (name(state) == text) return state;
  return std::nullopt;
}

constexpr Phase phase_of(State state) { return state_phases[size_t(state)]; }
constexpr bool is_day_one(State state) { return phase_of(state) == Phase::day_one; }
constexpr bool is_at_rest(State state) {
  return state == State::ready || state == State::production;
}
constexpr bool is_reconfiguring(State state) {
  return state == State::reconfigure || state == State::reconfigure_and_test;
}
constexpr bool is_rebooting(State state) { return phase_of(state) == Phase::rebooting; }
// Whether it is its tenant's Node, and is to stay so.
constexpr bool is_serving(State state) { return state == State::production || is_rebooting(state); }
constexpr bool is_parked(State state) { return phase_of(state) == Phase::parked; }

// Of two states that a Node is asked to go to, the one that does more, and so serves for both.
constexpr State more_disruptive(State one, State other) {
  constexpr std::array mildest_first{State::unknown,     State::reboot,
                                     State::power_reset, State::power_cycle,
                                     State::reconfigure, State::reconfigure_and_test,
                                     State::triage};
  return std::ranges::find(mildest_first, one) < std::ranges::find(mildest_first, other) ? other
                                                                                         : one;
}

}  // namespace nimbus::api
