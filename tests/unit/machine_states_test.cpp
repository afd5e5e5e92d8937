// The table of a Machine's transitions, and the page of the manual that is generated from it.
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>

#include "api/transitions.h"
#include "base/files.h"
#include "base/text.h"

namespace nimbus::api {
namespace {

enum class Diagram : uint8_t { service, failures, commands };

struct TriggerText {
  Diagram diagram;
  const char* label;
  const char* meaning;
};

TriggerText text_of(Trigger trigger) {
  using enum Diagram;
  switch (trigger) {
    case Trigger::registered:
      return {service, "registered", "The controller sees the Machine for the first time"};
    case Trigger::steps_done:
      return {service, "done", "The state's last step has ended"};
    case Trigger::assigned:
      return {service, "assigned",
              "An admin or a pool has given it to a tenant, and its checks pass"};
    case Trigger::taken_back:
      return {service, "taken back", "It is no longer meant for that tenant or cluster"};
    case Trigger::needs_power_cycle:
      return {service, "needs power cycle", "Its firmware or a DPU's settings must change"};
    case Trigger::needs_reboot:
      return {service, "needs reboot",
              "Its Node is missing, is not Ready, or has the wrong addresses"};
    case Trigger::requested:
      return {service, "requested",
              "Its tenant, its pool or a fault on its Node calls for that state"};
    case Trigger::called_off:
      return {failures, "called off", "An image or an update failed before the host was touched"};
    case Trigger::became_busy:
      return {failures, "became busy",
              "Its Node was not idle after all. A spare waits for that only if it was retried "
              "while it still had a tenant"};
    case Trigger::step_failed:
      return {failures, "step failed", "A step has failed or missed its deadline"};
    case Trigger::step_failed_in_doubt:
      return {failures, "step failed in doubt",
              "A step has failed on a pool's Node, and its tenant could have caused that. The "
              "Machine becomes suspect"};
    case Trigger::hardware_failed:
      return {failures, "hardware failed",
              "`HardwareIntegrity` is false while the host runs. On a pool's Node, it is a fault "
              "like any other"};
    case Trigger::attestation_failed:
      return {failures, "attestation failed",
              "Its TPM's evidence was refused; or after a tenant, its firmware fetched our loader "
              "and went no further"};
    case Trigger::unproven_fault:
      return {failures, "unproven fault",
              "A fault calls for triage, but only the tenant's cluster shows it. The Machine "
              "becomes suspect"};
    case Trigger::kept_by_pool:
      return {failures, "kept by pool", "Its pool is set to keep faulty Nodes"};
    case Trigger::given_up:
      return {failures, "given up", "It did not come back from a reboot, and no pool keeps it"};
    case Trigger::command:
      break;
  }
  return {commands, "command", "An admin has run `nimbus machine`"};
}

// One box stands for all the states of a group. The larger of two that overlap comes first.
struct StateGroup {
  const char* name;
  StateSet states;
};

constexpr std::array state_groups{
    StateGroup{"any state",
               {State::unknown, Phase::day_one, Phase::spare, Phase::delivery, Phase::production,
                Phase::rebooting, Phase::reboot_failed, Phase::release, Phase::parked}},
    StateGroup{"any day-one state", Phase::day_one},
    StateGroup{"any reboot", Phase::rebooting},
    StateGroup{"any parked state", Phase::parked},
};

std::string box_name(State state) {
  return state == State::unknown ? "new" : std::string(name(state));
}

std::vector<std::string> boxes_for(StateSet states) {
  std::vector<std::string> boxes;
  for (const State state : all_states) {
    if (!states.contains(state)) continue;
    const auto* group = std::ranges::find_if(state_groups, [&](const StateGroup& one) {
      return one.states.contains(state) && states.contains(one.states);
    });
    const std::string box = group != state_groups.end() ? group->name : box_name(state);
    if (std::ranges::count(boxes, box) == 0) boxes.push_back(box);
  }
  return boxes;
}

std::string mermaid_box(const std::string& text) {
  std::string id = text;
  std::ranges::replace_if(id, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return id == text ? id : fmt::format("{}[{}]", id, text);
}

std::string diagram_section(Diagram diagram, const char* heading) {
  std::string arrows;
  std::map<Trigger, std::string> legend;
  for (const Transition& row : transitions()) {
    const TriggerText text = text_of(row.trigger);
    if (text.diagram != diagram) continue;
    legend[row.trigger] = fmt::format("| {} | {} |\n", text.label, text.meaning);
    const char* guard = row.guard == Transition::Guard::if_suspect ? ", if suspect" : "";
    for (const std::string& from : boxes_for(row.from))
      arrows += fmt::format("  {} -->|{}{}| {}\n", mermaid_box(from), text.label, guard,
                            mermaid_box(box_name(row.to)));
  }
  std::string section =
      fmt::format("\n## {}\n\n```mermaid\nflowchart TD\n{}```\n\n", heading, arrows);
  section += "| Arrow | Is taken when |\n|---|---|\n";
  for (const auto& [trigger, line] : legend) section += line;
  return section;
}

std::string groups_table() {
  std::string table = "| Box | Stands for |\n|---|---|\n";
  for (const StateGroup& group : std::span(state_groups).subspan(1)) {
    std::vector<std::string> names;
    for (const State state : all_states)
      if (group.states.contains(state)) names.push_back(fmt::format("`{}`", name(state)));
    table += fmt::format("| {} | {} |\n", group.name, join(names));
  }
  return table;
}

constexpr const char* page_opening = R"(# A Machine's states

<!-- Generated from src/api/transitions.cpp by tests/unit/machine_states_test.cpp. Do not edit. -->

To see which state a Machine is in, and why it entered it:

```sh
nimbus status rack-7-slot-3
```

The diagrams show where it can go next. [A Machine's life](machines.md#states) says what happens in each state.

A Machine is *suspect* while it has a fault that its tenant could have forged. It is then tested again before
anyone is asked to repair it. For such a Machine, an arrow marked "if suspect" replaces the plain one of that name.

)";

std::string states_page() {
  return page_opening + groups_table() + diagram_section(Diagram::service, "In service") +
         diagram_section(Diagram::failures, "When something fails") +
         diagram_section(Diagram::commands, "By command");
}

TEST(MachineStates, TheManualsPageIsUpToDate) {
  const std::string path = NIMBUS_SOURCE_DIR "/docs/machine-states.md";
  if (std::getenv("NIMBUS_UPDATE_DOCS") != nullptr) replace_file(path, states_page(), 0644);
  EXPECT_EQ(read_file(path), states_page())
      << "To renew the page, run:\n"
         "  NIMBUS_UPDATE_DOCS=1 build/bin/unit-tests --gtest_filter='MachineStates.*'";
}

TEST(MachineStates, NoRowIsHiddenByAnEarlierOne) {
  for (const Transition& row : transitions()) {
    if (row.trigger == Trigger::command || row.trigger == Trigger::requested) continue;
    for (const State state : all_states) {
      if (!row.from.contains(state)) continue;
      EXPECT_EQ(find_transition(state, row.trigger, row.guard == Transition::Guard::if_suspect),
                &row)
          << name(state) << ": " << text_of(row.trigger).label;
    }
  }
}

TEST(MachineStates, ARefusedCommandSaysWhatToDo) {
  EXPECT_EQ(refusal_of_move(State::fail, State::zap), "");
  EXPECT_EQ(refusal_of_move(State::triage, State::zap),
            "from triage, it must start again at onboard");
  EXPECT_EQ(refusal_of_move(State::triage, State::rma), "");
  EXPECT_EQ(refusal_of_move(State::ready, State::rma), "it is in ready; move it to triage first");
  EXPECT_EQ(refusal_of_move(State::fail, State::ready), "no command moves a Machine to 'ready'");
}

}  // namespace
}  // namespace nimbus::api
