// `nimbus lab`.
#include "base/root.h"
#include "cli/commands.h"
#include "lab/catalogue.h"
#include "lab/control_plane.h"
#include "lab/lab.h"
#include "lab/place.h"

namespace nimbus::cli {
namespace {

struct LabOptions {
  lab::Size size;
  std::string cluster = "mgmt";
  std::string tenant;
  lab::Person person;
  std::string target;
  std::string state;
  std::string fault;
  bool clear = false;
};

CommandLine::Action as_root(const CommandLine::Action& action) {
  return [action] {
    become_root();
    action();
  };
}

std::string kubeconfig_for(const LabOptions& given) {
  if (given.person.name.empty() && !given.person.groups.empty()) fail("--group needs --user");
  if (given.tenant.empty() && !given.person.name.empty()) fail("--user needs --tenant");
  if (given.tenant.empty()) return lab::kubeconfig(given.cluster);
  if (given.cluster != "mgmt")
    fail("--tenant is for the management cluster; a tenant is admin of its own");
  return lab::kubeconfig(given.tenant, given.person);
}

void add_life_cycle(CommandLine& lab, LabOptions& given) {
  lab.subcommand("up", "Start the lab, and wait until its Machines are Ready")
      .number("--machines", given.size.machines, 1, lab::max_machines, "How many Machines")
      .number("--vms", given.size.vms, 0, lab::max_machines,
              "How many of them are QEMU computers, which take minutes to boot")
      .number("--edges", given.size.edges, 1, lab::max_edges, "How many edge routers")
      .choice("--vendor", given.size.vendor, lab::vendor_choices(),
              "Whose BMC each host has; with mixed, the default, each has another's")
      .flag("--offload", given.size.offloads,
            "Give each DPU a model of its card's embedded switch, and a crypto device")
      .flag("--bare", given.size.is_bare,
            "Declare nothing and start no other cluster, as before a first Zone")
      .action(as_root([&] {
        lab::up(given.size);
        fmt::print("The lab is up. To use it: export KUBECONFIG={}\n", lab::kubeconfig("mgmt"));
        if (!find_program("kubectl"))
          fmt::print("There is a kubectl at {}\n", lab::program("kubectl"));
      }));
  lab.subcommand("down", "End the lab and remove all of it").action(as_root(lab::down));
  lab.subcommand("kubeconfig", "Print the path of a kubeconfig for the lab")
      .choice("CLUSTER", given.cluster, {lab::cluster_names.begin(), lab::cluster_names.end()},
              "The cluster")
      .option("--tenant", given.tenant, "With this tenant's rights only")
      .option("--user", given.person.name,
              "With --tenant: as this user, and not as one of its admins")
      .option("--group", given.person.groups, "That user's groups")
      .action([&] { fmt::print("{}\n", kubeconfig_for(given)); });
}

void add_box_commands(CommandLine& lab, LabOptions& given) {
  lab.subcommand("exec", "Run a program in a box: nimbus lab exec host-1 -- ping 10.10.0.3")
      .option("BOX", given.target,
              "mgmt, worker, tor-N, dpu-N, host-N, edge, internet, bmc, ib or cluster-NAME")
      .required()
      .action_on_command([&](const Command& command) {
        become_root();
        return lab::execute(given.target, command);
      });
  for (const auto& [verb, help] : {std::pair("kill", "Kill a process; it is started again"),
                                   std::pair("stop", "Kill a process and leave it down"),
                                   std::pair("start", "Start a process that was stopped"),
                                   std::pair("pause", "Freeze a process, with SIGSTOP"),
                                   std::pair("resume", "Let a paused process go on")})
    lab.subcommand(verb, help)
        .option("PROCESS", given.target, "BOX/PROCESS, such as dpu-1/operator")
        .required()
        .action(as_root([&given, action = verb] { lab::tell_supervisor(action, given.target); }));
  lab.subcommand("logs", "Print what a process has written")
      .option("PROCESS", given.target, "BOX/PROCESS, such as mgmt/controller")
      .required()
      .action(as_root([&] { fmt::print("{}", lab::tell_supervisor("log", given.target).text()); }));
  lab.subcommand("fault", "Make a Machine's emulated hardware fail")
      .option("MACHINE", given.target, "Such as machine-1")
      .required()
      .option("REASON", given.fault, join(lab::fault::all()))
      .required()
      .flag("--clear", given.clear, "End the fault")
      .action(as_root([&] {
        lab::tell_supervisor(given.clear ? "clear" : "fault", given.target + "/" + given.fault);
      }));
  lab.subcommand("link", "Pull or plug a cable")
      .option("PORT", given.target, "BOX/PORT, such as dpu-1/p0 or host-1/ib0")
      .required()
      .choice("STATE", given.state, {"down", "up"}, "What the link is to be")
      .required()
      .action(as_root([&] { lab::tell_supervisor(given.state, given.target); }));
}

}  // namespace

void add_lab(CommandLine& root) {
  static LabOptions given;
  CommandLine lab = root.subcommand("lab", "Run a whole cloud on this machine, in namespaces");
  add_life_cycle(lab, given);
  add_box_commands(lab, given);
}

}  // namespace nimbus::cli
