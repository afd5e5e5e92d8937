// `nimbus dataplane`: asks the data plane on this machine.
#include "base/json.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "config/control.h"
#include "config/platform.h"

namespace nimbus::cli {
namespace {

std::string drops_of(const Field& port) {
  std::vector<std::string> drops;
  for (const auto& [reason, count] : port["drops"].members())
    if (count.as<uint64_t>() > 0) drops.push_back(fmt::format("{}={}", reason, count.text()));
  return join(drops, " ");
}

std::string describe_status(const Field& status) {
  std::string text = fmt::format("Version: {}\n", one_line(status["version"].text()));
  if (const Field evpn = status["evpn"])
    text += fmt::format("EVPN:    {}; {} routes, {} refused; {} malformed messages\n",
                        evpn["established"].as<bool>() ? "up" : "down: " + evpn["lastError"].text(),
                        evpn["routes"].text(), evpn["routesRefused"].text(),
                        evpn["malformedMessages"].text());
  const auto row = [](const Field& port) {
    return Row{port["name"].text(),     port["role"].text(), port["vpc"].text(),
               port["received"].text(), port["sent"].text(), drops_of(port)};
  };
  return text + "\n" +
         format_table({"PORT", "ROLE", "VPC", "RECEIVED", "SENT", "DROPS"},
                      status["ports"].each(row));
}

std::string describe_routes(const Field& report) {
  std::vector<Row> routes;
  for (const Field& vpc : report["vpcs"].items()) {
    const std::string name = vpc["name"].text();
    for (const Field& route : vpc["routes"].items()) {
      const auto vteps = route["tunnels"].each([](const Field& to) { return to["vtep"].text(); });
      routes.push_back({name, route["prefix"].text(), route["kind"].text(),
                        route["port"].value_or(join(vteps))});
    }
    for (const Field& route : vpc["refused"].items())
      routes.push_back({name, route["prefix"].text(), "refused: " + route["reason"].text(),
                        route["vtep"].text()});
  }
  const auto vtep = [](const Field& route) {
    return Row{route["vtep"].text(),
               join(route["paths"].each([](const Field& path) { return path["uplink"].text(); }))};
  };
  return format_table({"VPC", "PREFIX", "KIND", "VIA"}, routes) + "\n" +
         format_table({"VTEP", "UPLINKS"}, report["underlay"].each(vtep));
}

}  // namespace

void add_dataplane(CommandLine& root) {
  static std::string socket = config::default_control_socket;
  static std::string output;
  CommandLine dataplane = root.subcommand("dataplane", "Ask the data plane on this DPU");
  const auto add = [&](const char* name, const char* help, auto call, auto describe) {
    CommandLine command = dataplane.subcommand(name, help);
    command.option("--socket", socket, "Its control socket");
    add_output_option(command, output);
    command.action([call, describe] {
      const Field answer = (config::DataplaneClient(socket).*call)();
      fmt::print("{}", output == "json" ? serialise(answer.json()) + "\n" : describe(answer));
      return 0;
    });
  };
  add("status", "Show its ports, with their drops by reason", &config::DataplaneClient::status,
      describe_status);
  add("routes", "Show each VPC's routes, and the paths to other VTEPs",
      &config::DataplaneClient::routes, describe_routes);
}

}  // namespace nimbus::cli
