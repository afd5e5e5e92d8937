#include "api/reports.h"

#include "base/json.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

bool has_ordinary_work(const MachineStatus& status) {
  return !is_at_rest(status.state) && !is_parked(status.state) &&
         status.state != State::reboot_failed && !status.is_suspect() &&
         status.disruption.faults.empty() && status.progress.blocker.empty();
}

std::string awaited_by(const Machine& machine) {
  const MachineStatus& status = machine.status;
  if (!status.steps.empty())
    return fmt::format("step {}{}{}", status.steps.front().text(),
                       status.progress.message.empty() ? "" : ": ", status.progress.message);
  if (is_parked(status.state))
    return fmt::format("an admin to return it to service, with `nimbus machine {} {}`",
                       status.state == State::fail ? "retry" : "onboard", machine.meta.id.name);
  if (status.disruption.prefill == Disruption::Prefill::awaiting_replacement)
    return "its replacement to join";
  if (const State next = status.disruption.once_idle(); next != State::unknown)
    return fmt::format("its Node to be idle, and then goes to {}", name(next));
  return status.disruption.faults.empty() ? "" : "its faults to clear";
}

}  // namespace

MachineSummary MachineSummary::of(const Machine& machine) {
  const MachineStatus& status = machine.status;
  return {.name = machine.meta.id.name,
          .zone = machine.spec.zone,
          .instance_type = machine.spec.instance_type,
          .rack = value_in(machine.spec.topology, "rack"),
          .tenant = machine.spec.tenant,
          .cluster = machine.spec.cluster,
          .pool = machine.pool_claim() != nullptr ? machine.pool_claim()->pool : "",
          .state = status.state,
          .since = status.since,
          .ready = status.ready,
          .is_in_progress = status.ready.reason == "InProgress" && has_ordinary_work(status),
          .waits_for = awaited_by(machine),
          .checks = status.checks};
}

HeldMachines HeldMachines::of(std::vector<MachineSummary> machines) {
  std::ranges::sort(machines, {},
                    [](const MachineSummary& one) { return std::tie(one.ready.ok, one.name); });
  std::vector<std::string> items;
  size_t bytes = 0;
  for (const MachineSummary& machine : machines) {
    std::string item = serialise(machine.to_json());
    bytes += item.size() + 1;
    if (bytes > max_bytes) break;
    items.push_back(std::move(item));
  }
  return {.text = "[" + join(items, ",") + "]",
          .omitted = static_cast<int>(machines.size() - items.size())};
}

std::vector<MachineSummary> HeldMachines::machines() const {
  std::vector<MachineSummary> all = Field::parse_json(text).each(MachineSummary::read);
  std::ranges::sort(all, {}, &MachineSummary::name);
  return all;
}

HeldMachines HeldMachines::read(const Field& object) {
  return {Meta::read(object), object["data"]["machines"].value_or<std::string>("[]"),
          parse_number<int>(object["data"]["omitted"].text_or_empty()).value_or(0)};
}

Json HeldMachines::to_json() const {
  return {{"data", {{"machines", text}, {"omitted", std::to_string(omitted)}}}};
}

ProblemList ProblemList::read(const Field& object) {
  return {Field::parse_json(object["data"]["problems"].text()).each(Problem::read)};
}

Json ProblemList::to_json() const {
  const std::span kept = std::span(items).first(std::min(items.size(), max_items));
  return {{"data", {{"problems", serialise(json_list(kept, std::mem_fn(&Problem::to_json)))}}}};
}

}  // namespace nimbus::api
