// The states of a Machine, and what it does in them. docs/machines.md says what the names mean.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace nimbus::api {

// The reboots are in the order of how much they do, so that the greater of two serves for both.
#define NIMBUS_STATES(STATE)                                            \
  STATE(unknown, "")                                                    \
  STATE(power_on, "power-on")                                           \
  STATE(onboard, "onboard")                                             \
  STATE(zap, "zap")                                                     \
  STATE(seatrial, "seatrial")                                           \
  STATE(test, "test")                                                   \
  STATE(ready, "ready")                                                 \
  STATE(maintenance, "maintenance")                                     \
  STATE(delivery, "delivery")                                           \
  STATE(production, "production")                                       \
  STATE(reboot, "production-reboot")                                    \
  STATE(power_reset, "production-powerreset")                           \
  STATE(power_cycle, "production-powercycle")                           \
  STATE(reconfigure, "production-reconfigure-powerreset")               \
  STATE(reconfigure_and_test, "production-reconfigure-powercycle-test") \
  STATE(reboot_failed, "production-reboot-fail")                        \
  STATE(release, "release")                                             \
  STATE(fail, "fail")                                                   \
  STATE(triage, "triage")                                               \
  STATE(debug, "debug")                                                 \
  STATE(rma, "rma")

#define NIMBUS_ACTIONS(ACTION)               \
  ACTION(inspect, "Inspect")                 \
  ACTION(certify, "Certify")                 \
  ACTION(power_off, "PowerOff")              \
  ACTION(power_on, "PowerOn")                \
  ACTION(configure, "Configure")             \
  ACTION(apply_settings, "ApplySettings")    \
  ACTION(await_settings, "AwaitSettings")    \
  ACTION(install, "InstallBundle")           \
  ACTION(await_dpu, "AwaitDpu")              \
  ACTION(end_enrolment, "EndEnrolment")      \
  ACTION(update_firmware, "UpdateFirmware")  \
  ACTION(download, "Download")               \
  ACTION(flash, "Flash")                     \
  ACTION(restart_bmc, "RestartBmc")          \
  ACTION(check_versions, "CheckVersions")    \
  ACTION(await_network, "AwaitNetwork")      \
  ACTION(attach, "Attach")                   \
  ACTION(fetch_image, "FetchImage")          \
  ACTION(offer_boot, "OfferBoot")            \
  ACTION(await_boot_files, "AwaitBootFiles") \
  ACTION(join, "Join")                       \
  ACTION(clear_requests, "ClearRequests")    \
  ACTION(withdraw_token, "WithdrawToken")    \
  ACTION(watch, "Watch")                     \
  ACTION(run_tests, "RunTests")              \
  ACTION(verify, "Verify")                   \
  ACTION(confirm_idle, "ConfirmIdle")        \
  ACTION(depart, "Depart")                   \
  ACTION(drain, "Drain")                     \
  ACTION(delete_pods, "DeletePods")          \
  ACTION(leave, "Leave")                     \
  ACTION(detach, "Detach")                   \
  ACTION(erase, "Erase")                     \
  ACTION(wipe_dpu, "WipeDpu")

#define NIMBUS_ENUMERATOR(name, text) name,
#define NIMBUS_TEXT(name, text) std::string_view(text),
enum class State : uint8_t { NIMBUS_STATES(NIMBUS_ENUMERATOR) };
enum class Action : uint8_t { NIMBUS_ACTIONS(NIMBUS_ENUMERATOR) };
inline constexpr std::array state_names{NIMBUS_STATES(NIMBUS_TEXT)};
inline constexpr std::array action_names{NIMBUS_ACTIONS(NIMBUS_TEXT)};
#undef NIMBUS_TEXT
#undef NIMBUS_ENUMERATOR

constexpr std::string_view name(State state) { return state_names[size_t(state)]; }
constexpr std::string_view name(Action action) { return action_names[size_t(action)]; }

constexpr std::optional<State> state_named(std::string_view text) {
  const auto* found = std::ranges::find(state_names, text);
  if (found == state_names.end()) return std::nullopt;
  return State(found - state_names.begin());
}

constexpr bool is_day_one(State state) { return state >= State::power_on && state <= State::test; }
constexpr bool is_at_rest(State state) {
  return state == State::ready || state == State::production;
}
constexpr bool is_reconfiguring(State state) {
  return state == State::reconfigure || state == State::reconfigure_and_test;
}
constexpr bool is_rebooting(State state) {
  return state >= State::reboot && state <= State::reconfigure_and_test;
}
// Whether it is its tenant's Node, and is to stay so.
constexpr bool is_serving(State state) { return state == State::production || is_rebooting(state); }
// Only a command takes a Machine out of these.
constexpr bool is_parked(State state) { return state >= State::fail; }

// Why a command may not move a Machine so; empty if it may.
std::string refusal_of_move(State from, State to);

}  // namespace nimbus::api
