#include "controller/runtime/jobs/bmc_erasure.h"

#include "base/json.h"
#include "controller/runtime/jobs/jobs.h"

namespace nimbus::controller {
namespace {

using Erasures = std::map<std::string, api::Erasure>;
using TaskState = redfish::Task::State;

// An identity ends with the serial number. A drive that has none is known only by its place.
bool is_among(const Erasures& erasures, const std::string& place, const std::string& identity) {
  return std::ranges::any_of(erasures, [&](const auto& item) {
    const std::string& serial = item.second.serial;
    if (serial.empty() || identity.empty()) return item.first == place;
    return (" " + identity).ends_with(" " + serial) || (" " + serial).ends_with(" " + identity);
  });
}

// A drive may have been replaced in its bay, or given another path by new firmware.
Outcome check_record(const MachineContext& context, Erasures by_bmc, bool has_restarted) {
  Erasures all = context.status().host.erasures;
  all.insert(by_bmc.begin(), by_bmc.end());
  for (const auto& [place, identity] : context.status().drives)
    if (!all.contains(place) && !is_among(all, place, identity))
      return step_failed("neither its agent nor its BMC has found the drive {} at {}", identity,
                         place);
  if (all.empty() && !context.zone.instance_type(context.machine.spec.instance_type).is_diskless)
    return step_failed("no drive was found; if there is none, mark its instance type as diskless");
  return {.kind = Outcome::Kind::done,
          .report = {{.erasures = std::move(by_bmc)}},
          .needs_more = has_restarted};
}

// Only once the memo has been stored, so that whoever goes on boots the host again.
void restart_for_tasks(redfish::Bmc& bmc, Json& memo) {
  if (!memo.contains("restart")) {
    memo["restart"] = "due";
  } else if (memo["restart"] == "due") {
    bmc.restart_system();
    memo["restart"] = "done";
  }
}

}  // namespace

// The memo has each drive's task, or nothing once that is done.
Outcome erase_by_bmc(const MachineContext& context, redfish::Bmc& bmc, Json& memo) {
  Erasures begun;
  size_t left = 0;
  size_t scheduled = 0;
  for (const redfish::Drive& drive : bmc.drives()) {
    if (is_among(context.status().host.erasures, drive.path, drive.identity) ||
        is_among(begun, drive.path, drive.identity))  // It may be listed twice.
      continue;
    begun[drive.path] = {drive.identity, "Redfish"};
    if (!memo.contains(drive.path) && (memo[drive.path] = bmc.erase(drive)) != "")
      return remember(memo, "erasing " + drive.path);
    if (memo[drive.path] == "") continue;
    const redfish::Task task = bmc.task(memo[drive.path].get<std::string>());
    if (task.state == TaskState::failed) return step_failed("{}: {}", drive.path, task.message);
    if (task.state == TaskState::unknown) memo.erase(drive.path);
    if (task.state == TaskState::completed) memo[drive.path] = "";
    left += task.state == TaskState::completed ? 0 : 1;
    scheduled += task.state == TaskState::awaits_restart ? 1 : 0;
  }
  if (left == 0) return check_record(context, std::move(begun), memo.contains("restart"));
  if (scheduled == left) restart_for_tasks(bmc, memo);
  return remember(memo, fmt::format("{} drives to go", left));
}

}  // namespace nimbus::controller
