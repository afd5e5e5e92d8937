// `nimbus machine`: what a person decides in a Machine's life.
#include "api/machine.h"
#include "api/transitions.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"

namespace nimbus::cli {
namespace {

using api::Machine;
using api::State;

constexpr size_t max_reason_bytes = 250;

struct MachineOptions {
  std::string machine;
  std::string from;
  std::string reason;
};

Machine fetch(const kube::Client& client, const std::string& name) {
  const auto found = client.get(Machine::kind, {.name = name});
  if (!found) fail("there is no Machine '{}'", name);
  Machine machine = Machine::read(*found);
  if (!machine.is_managed()) fail("{} has no spec.bmc, so Nimbus does not run its life", name);
  return machine;
}

void ask(const MachineOptions& given, bool retries, const std::string& state) {
  if (given.reason.size() > max_reason_bytes)
    fail("--reason: the limit is {} bytes", max_reason_bytes);
  const kube::Client client = connect();
  const Machine machine = fetch(client, given.machine);
  const State now = machine.status.state;
  if (retries && now != State::fail)
    fail("{} has not failed; it is in {}", given.machine, name(now));
  if (const auto wanted = state == "enrol" ? State::onboard : api::state_named(state))
    if (const std::string refusal = api::refusal_of_move(now, *wanted); !refusal.empty())
      fail("{} cannot go to {}: {}", given.machine, state, refusal);
  client.annotate(
      Machine::kind, machine.meta.id, Machine::request_annotation,
      fmt::format("{} {} by {}{}{}", state, micro_timestamp(WallClock::now()), own_name(client),
                  given.reason.empty() ? "" : ": ", one_line(given.reason)));
  fmt::print("{} has been asked to {}{}\n", given.machine, api::state_named(state) ? "go to " : "",
             state);
}

void certify(const MachineOptions& given) {
  const kube::Client client = connect();
  const Machine machine = fetch(client, given.machine);
  if (machine.status.state != State::onboard)
    fail("{} is in {}, and is certified in onboard", given.machine, name(machine.status.state));
  client.annotate(Machine::kind, machine.meta.id, Machine::certified_annotation,
                  micro_timestamp(machine.status.since));
  fmt::print("{} has been certified\n", given.machine);
}

void rotate_passwords(const MachineOptions& given) {
  const kube::Client client = connect();
  client.annotate(Machine::kind, fetch(client, given.machine).meta.id,
                  Machine::password_rotation_annotation, micro_timestamp(WallClock::now()));
  fmt::print("{} has been asked to rotate its BMCs' passwords\n", given.machine);
}

}  // namespace

void add_machine(CommandLine& root) {
  static MachineOptions given;
  CommandLine group =
      root.subcommand("machine", "Discover Machines, retry one, or take one out of service");
  add_discover(group);
  const auto add = [&](const std::string& verb, const std::string& help) {
    CommandLine command = add_cluster_command(group, verb, help);
    command.option("MACHINE", given.machine, "Its name").required();
    return command;
  };
  const auto add_move = [&](const std::string& verb, const std::string& help) {
    CommandLine command = add(verb, help);
    command.option("--reason", given.reason,
                   "Why; it is kept in the Machine's cause, with your name");
    return command;
  };
  add_move("retry", "Take a failed Machine through Day 1 again, from where it failed")
      .choice("--from", given.from, {"onboard", "zap", "seatrial", "test"},
              "From this state instead")
      .action([] { ask(given, true, given.from.empty() ? "retry" : given.from); });
  for (const auto& [state, help] :
       {std::pair("triage", "Drain it, take it from its tenant, and leave it in no VPC"),
        {"debug", "Hold it, out of service, for diagnosis"},
        {"rma", "Erase its drives and its DPUs, for return to the vendor"},
        {"onboard", "Bring it back into service, from the start"},
        {"enrol", "Onboard it, and trust the TPM, firmware and keys that it has now"}})
    add_move(state, help).action([state = std::string(state)] { ask(given, false, state); });
  add("certify", "Say that its cabling, power and parts have been checked").action([] {
    certify(given);
  });
  add("rotate-passwords", "Give each of its BMCs a new password").action([] {
    rotate_passwords(given);
  });
}

}  // namespace nimbus::cli
