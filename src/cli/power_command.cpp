// `nimbus power`.
#include "api/bare_metal.h"
#include "base/crypto.h"
#include "base/json.h"
#include "cli/commands.h"

namespace nimbus::cli {
namespace {

struct PowerOptions {
  std::string machine;
  std::string action;
  std::string tenant;
};

void switch_power(const PowerOptions& given) {
  using api::PowerRequest;
  const kube::Client client = connect();
  const kube::Name id{namespace_for(client, given.tenant, "create", PowerRequest::kind),
                      "power-" + random_word(10)};
  const api::PowerAction action = given.action == "on"    ? api::PowerAction::on
                                  : given.action == "off" ? api::PowerAction::off
                                                          : api::PowerAction::cycle;
  client.create(PowerRequest::kind, id,
                {{"spec", PowerRequest::Spec{given.machine, action}.to_json()}});
  kube::Ready ready;
  const auto read = [&] {
    const auto found = client.get(PowerRequest::kind, id);
    if (!found) fail("its PowerRequest has been deleted");
    return (ready = PowerRequest::read(*found).status.ready).reason;
  };
  // One that is left would be carried out whenever a controller next runs.
  if (!eventually([&] { return !read().empty(); }, 30s, 100ms))
    ready.message = "no controller has taken the request up";
  else if (!eventually([&] { return read() != PowerRequest::under_way; }, 1h, 500ms))
    ready.message = "it has not been done within an hour";
  client.remove(PowerRequest::kind, {.id = id});
  if (!ready.ok) fail("{}: {}", given.machine, ready.message);
  fmt::print("{} {}\n", given.machine,
             action == api::PowerAction::cycle ? "has been power-cycled" : "is " + given.action);
}

}  // namespace

void add_power(CommandLine& root) {
  static PowerOptions given;
  add_cluster_command(root, "power",
                      "Switch a Machine on or off at once, with no shutdown and no drain")
      .option("MACHINE", given.machine, "Its name")
      .required()
      .choice("ACTION", given.action, {"on", "off", "cycle"}, "What is done")
      .required()
      .option("-n,--namespace", given.tenant,
              "The tenant that holds it; the kubeconfig's by default")
      .action([] { switch_power(given); });
}

}  // namespace nimbus::cli
