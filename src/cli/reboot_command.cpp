// `nimbus reboot`: asks for a reboot of a Node, by the conditions that the controller reads.
#include "api/cluster.h"
#include "api/node_marks.h"
#include "base/json.h"
#include "cli/commands.h"
#include "kube/workloads.h"

namespace nimbus::cli {
namespace {

struct RebootOptions {
  std::string node;
  std::string namespace_name;
  bool immediate = false;
  bool reconfigure = false;
  bool skips_tests = false;
  bool cancel = false;
};

kube::Node node_in_production(const kube::Client& client, const std::string& name) {
  const auto found = client.get(kube::Node::kind, {.name = name});
  if (!found) fail("there is no Node '{}'; use the kubeconfig of the cluster that it is in", name);
  kube::Node node = kube::Node::read(*found);
  const std::string state = value_in(node.meta.labels, api::node::state_label);
  if (!node.meta.labels.contains(api::Cluster::machine_label)) fail("Nimbus does not run {}", name);
  if (state != "production")
    fail("{} is in {}, and takes requests only in production", name, state);
  return node;
}

void set_request(const kube::Client& client, const kube::Node& node, const char* type,
                 std::string_view state) {
  const kube::Condition request{state != "none", std::string(state), "by nimbus reboot",
                                WallClock::now()};
  client.set_condition(kube::Node::kind, node.meta.id, request.to_json(type));
}

void reboot_node(const RebootOptions& given) {
  if (given.cancel && (given.immediate || given.reconfigure))
    fail("--cancel goes with no other flag");
  if (given.skips_tests && !given.reconfigure) fail("--skip-tests goes only with --reconfigure");
  const kube::Client client = connect();
  const kube::Node node = node_in_production(client, given.node);
  const kube::Condition* pending = node.condition(api::node::pending_phase);
  if (given.cancel) {
    if (pending == nullptr) fail("nothing is pending for {}", given.node);
    set_request(client, node, api::node::pending_phase, "none");
    return fmt::print("{} no longer waits for {}, unless a fault calls for that\n", given.node,
                      pending->reason);
  }
  const api::State reconfiguring =
      given.skips_tests ? api::State::reconfigure : api::State::reconfigure_and_test;
  const api::State state = given.reconfigure ? reconfiguring : api::State::power_reset;
  if (!given.immediate && pending != nullptr && pending->reason == "triage")
    fail("{} is already to go to triage once it is idle", given.node);
  set_request(client, node, given.immediate ? api::node::phase : api::node::pending_phase,
              name(state));
  fmt::print("{} will reboot {}\n", given.node, given.immediate ? "now" : "once it is idle");
}

}  // namespace

void add_reboot(CommandLine& root) {
  static RebootOptions given;
  CommandLine command =
      add_cluster_command(root, "reboot", "Reboot a Node of a tenant's cluster, once it is idle");
  command.option("NODE", given.node, "Its name").required();
  command.flag("--immediate", given.immediate, "Drain it now, and do not wait for its jobs");
  command.flag("--reconfigure", given.reconfigure,
               "Boot the profile that its pool has staged, and test it");
  command.flag("--skip-tests", given.skips_tests,
               "With --reconfigure: restart only the host, and run no test");
  command.flag("--cancel", given.cancel, "Call off what is pending");
  command.option("-n,--namespace", given.namespace_name, "Ignored, as a Node is in none");
  command.action([] { reboot_node(given); });
}

}  // namespace nimbus::cli
