#include "controller/clusters/signals.h"

#include "api/node_marks.h"

namespace nimbus::controller {
namespace {

using Response = Signals::Response;

constexpr std::array safe_requests{"AdminSafePowerCycle", "AdminSafeReboot"};
constexpr std::array immediate_requests{"AdminImmediatePowerCycle", "AdminImmediateReboot"};
constexpr std::array admin_marks{"AdminMaintenanceMode", "AdminPermanentFailure",
                                 "AdminTemporaryFailure"};
constexpr std::array flap_faults{"InfiniBandLinkFault", api::node::network_fault};

// Within timers.repeat, the third flap, or the third fault that wants a reboot, means triage.
constexpr size_t strikes = 3;

Response response_to(const std::string& condition, const api::Zone& zone) {
  static const std::map<std::string, Response> usual{
      {"InfiniBandLinkFault", Response::cordon},
      {api::node::network_fault, Response::cordon},
      {"ConnectivityFailure", Response::cordon},
      {"ConnectivityUpdateTime", Response::cordon},
      {"DNSFailure", Response::cordon},
      {"GPUFault", Response::reboot},
      {"GPUWantsReset", Response::reboot},
      {"KernelDeadlock", Response::reboot},
      {"GPUECCUncorrectableError", Response::reboot_now},
      {"NLCCImmediateReboot", Response::reboot_now},
      {api::node::needs_triage, Response::triage},
      {"GPURowRemapFailure", Response::triage},
      {"GPUFallenOffBus", Response::triage_now},
      {"GPUPCIFault", Response::triage_now}};
  for (const api::HealthRule& rule : zone.spec.health_rules)
    if (!rule.condition.empty() && rule.condition == condition) return rule.response;
  const auto found = usual.find(condition);
  return found == usual.end() ? Response::ignore : found->second;
}

std::vector<std::string> raised_among(std::span<const char* const> types, const kube::Node& node) {
  std::vector<std::string> raised;
  for (const char* type : types)
    if (node.condition(type) != nullptr) raised.emplace_back(type);
  return raised;
}

void read_requests(const kube::Node& node, Signals& signals) {
  signals.marks = raised_among(admin_marks, node);
  signals.is_cancelled = has_cancelled(node);
  signals.safe_request = request_in(node, api::node::pending_phase);
  signals.immediate_request = request_in(node, api::node::phase);
  // Triage takes a Machine out of the fleet, so asking for it is subject to the limit.
  if (signals.safe_request == State::triage) {
    signals.safe_request = State::unknown;
    signals.faults[fault::triage_requested] = Response::triage;
  }
  if (!signals.is_cancelled && !raised_among(safe_requests, node).empty())
    signals.safe_request = api::more_disruptive(signals.safe_request, State::power_reset);
  if (!raised_among(immediate_requests, node).empty())
    signals.immediate_request = api::more_disruptive(signals.immediate_request, State::power_reset);
}

void read_node_faults(const kube::Node& node, const api::Zone& zone, WallTime now,
                      Signals& signals) {
  for (const auto& [type, condition] : node.conditions) {
    if (!condition.holds || api::node::is_ours(condition)) continue;
    const bool has_lasted = type == "ConnectivityFailure" && condition.since != WallTime() &&
                            now >= condition.since + 10min;
    signals.faults[has_lasted ? "ConnectivityUpdateTime" : type] = response_to(type, zone);
  }
}

void remember_flaps(api::Disruption& disruption, const Signals& signals, const api::Timers& timers,
                    WallTime now) {
  for (const char* name : flap_faults)
    if (signals.faults.contains(name) && std::ranges::count(disruption.faults, name) == 0 &&
        std::ranges::count(disruption.held, name) == 0)
      disruption.flaps.push_back(now);
  if (disruption.flaps.size() > strikes)
    disruption.flaps.erase(disruption.flaps.begin(), disruption.flaps.end() - strikes);
  if (signals.is_cancelled && disruption.flaps.size() == strikes) disruption.flaps.clear();
  for (std::vector<WallTime>* times : {&disruption.flaps, &disruption.reboots})
    std::erase_if(*times, [&](WallTime time) { return now >= time + timers.repeat; });
}

void act_on(Response response, api::Disruption& disruption) {
  const State remedy = response >= Response::triage || disruption.reboots.size() + 1 >= strikes
                           ? State::triage
                           : State::reboot;
  if (response == Response::reboot || response == Response::triage)
    disruption.pending = api::more_disruptive(disruption.pending, remedy);
  if (response == Response::reboot_now || response == Response::triage_now)
    disruption.urgent = api::more_disruptive(disruption.urgent, remedy);
}

}  // namespace

Signals read_signals(const api::Machine& machine, const kube::Node* node, const api::Zone& zone,
                     const World& world, WallTime now) {
  Signals signals;
  if (node != nullptr) {
    read_requests(*node, signals);
    read_node_faults(*node, zone, now, signals);
  }
  for (const api::Maintenance& maintenance : world.maintenances)
    if (maintenance.status.cordoned.contains(machine.meta.id.name) && signals.marks.empty())
      signals.marks.emplace_back(admin_marks.front());
  if (!flapping_links(machine, world).empty())
    signals.faults[api::node::network_fault] = response_to(api::node::network_fault, zone);
  const api::Checks& checks = machine.status.checks;
  signals.needs_repair = checks[api::Check::dpu_firmware].fails() ||
                         checks[api::Check::host_firmware].fails() ||
                         checks[api::Check::dpu_config].reason == api::drift::needs_restart;
  for (size_t i = 0; i < checks.size() && machine.pool_claim() != nullptr; ++i)
    if (api::calls_for_a_cordon(checks, i))
      signals.faults[std::string(api::Check::names[i])] =
          i == api::Check::hardware ? Response::triage_now : Response::cordon;
  std::erase_if(signals.faults, [](const auto& one) { return one.second == Response::ignore; });
  return signals;
}

void respond(api::Disruption& disruption, Signals signals, bool acts_on_faults,
             const api::Timers& timers, WallTime now) {
  remember_flaps(disruption, signals, timers, now);
  if (disruption.flaps.size() == strikes) signals.faults[fault::repeated_flaps] = Response::triage;
  disruption.marks = std::move(signals.marks);
  disruption.pending = signals.safe_request;
  disruption.urgent = signals.immediate_request;
  if (acts_on_faults && signals.needs_repair)
    disruption.pending = api::more_disruptive(disruption.pending, State::power_cycle);
  disruption.faults.clear();
  disruption.held.clear();
  for (const auto& [name, response] : signals.faults) {
    (acts_on_faults ? disruption.faults : disruption.held).push_back(name);
    if (acts_on_faults && !disruption.only_cordons) act_on(response, disruption);
  }
}

std::vector<std::string> flapping_links(const api::Machine& machine, const World& world) {
  std::vector<std::string> links;
  for (const api::MachineDpu& listed : machine.spec.dpus)
    if (const api::Dpu* dpu = world.dpus.find(listed.name))
      for (const api::Uplink& uplink : dpu->status.uplinks)
        if (uplink.is_flapping) links.push_back(listed.name + "/" + uplink.name);
  return links;
}

std::vector<std::string> severe_faults_of(const kube::Node& node, const api::Zone& zone) {
  std::vector<std::string> faults;
  for (const auto& [type, condition] : node.conditions)
    if (condition.holds && response_to(type, zone) >= Response::reboot) faults.push_back(type);
  return faults;
}

bool has_proven_fault(const api::Machine& machine, const World& world) {
  return machine.status.checks[api::Check::hardware].fails() ||
         !flapping_links(machine, world).empty();
}

State request_in(const kube::Node& node, const char* condition) {
  const kube::Condition* found = node.condition(condition);
  if (found == nullptr || api::node::is_ours(*found)) return State::unknown;
  const State state = api::state_named(found->reason).value_or(State::unknown);
  const bool may_be_triage = std::string_view(condition) == api::node::pending_phase;
  const bool is_valid = (api::is_rebooting(state) && state != State::power_cycle) ||
                        (state == State::triage && may_be_triage);
  return is_valid ? state : State::unknown;
}

bool has_cancelled(const kube::Node& node) {
  const auto found = node.conditions.find(api::node::pending_phase);
  return found != node.conditions.end() && !found->second.holds &&
         !api::node::is_ours(found->second);
}

std::vector<std::string> cleared_by_cancelling(const kube::Node& node) {
  return has_cancelled(node) ? raised_among(safe_requests, node) : std::vector<std::string>();
}

std::vector<std::string> cleared_by_rebooting(const kube::Node& node, const api::Zone& zone) {
  std::vector<std::string> types;
  for (const auto& [type, condition] : node.conditions) {
    if (!condition.holds || type == "Ready") continue;
    const Response response = response_to(type, zone);
    const bool is_request = type == api::node::phase || type == api::node::pending_phase
                                ? api::is_rebooting(request_in(node, type.c_str()))
                                : std::ranges::count(safe_requests, type) > 0 ||
                                      std::ranges::count(immediate_requests, type) > 0;
    const bool is_fault = !api::node::is_ours(condition) &&
                          (response == Response::reboot || response == Response::reboot_now);
    if (is_request || is_fault || type == "AdminTemporaryFailure") types.push_back(type);
  }
  return types;
}

bool has_users_cordon(const kube::Node& node) {
  return node.unschedulable && value_in(node.annotations, api::node::cordon_annotation).empty();
}

bool is_set_aside(const kube::Node& node) {
  return has_users_cordon(node) || !raised_among(admin_marks, node).empty();
}

}  // namespace nimbus::controller
