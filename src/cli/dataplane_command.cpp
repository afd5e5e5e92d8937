// `nimbus dataplane`: asks the data plane on this machine.
#include "base/json.h"
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flow_tables.h"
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
  for (const std::string& loss : status["lostState"].list<std::string>())
    text += fmt::format("Lost:    {}\n", one_line(loss));
  if (const Field evpn = status["evpn"])
    text += fmt::format("EVPN:    {}; {} routes, {} refused; {} malformed messages\n",
                        evpn["established"].as<bool>() ? "up" : "down: " + evpn["lastError"].text(),
                        evpn["routes"].text(), evpn["routesRefused"].text(),
                        evpn["malformedMessages"].text());
  for (const Field& vpc : status["encryption"]["vpcs"].items())
    text += fmt::format("ESP:     {} in {}; {} peers have no key\n", vpc["mode"].text(),
                        one_line(vpc["name"].text()), vpc["peersWithoutKeys"].items().size());
  for (const Field& port : status["ports"].items())
    if (const Field bgp = port["bgp"])
      text += fmt::format("BGP:     {} on {}; {} routes, {} refused\n", bgp["state"].text(),
                          port["name"].text(), bgp["routes"].text(), bgp["refused"].text());
  if (const Field logs = status["flowLogs"])
    text += fmt::format("IPFIX:   {} records sent, {} lost\n", logs["sent"].text(),
                        logs["lost"].text());
  const auto row = [](const Field& port) {
    return Row{port["name"].text(),     port["role"].text(), port["vpc"].text(),
               port["received"].text(), port["sent"].text(), port["flows"].text_or_empty(),
               drops_of(port)};
  };
  return text + "\n" +
         format_table({"PORT", "ROLE", "VPC", "RECEIVED", "SENT", "FLOWS", "DROPS"},
                      status["ports"].each(row));
}

std::string describe_routes(const Field& report) {
  std::vector<Row> routes;
  for (const Field& vpc : report["vpcs"].items()) {
    const std::string name = vpc["name"].text();
    for (const Field& route : vpc["routes"].items()) {
      const auto vteps = route["tunnels"].each([](const Field& to) { return to["vtep"].text(); });
      routes.push_back({name, route["prefix"].text(), route["kind"].text(),
                        route["port"].value_or(route["peer"].value_or(join(vteps)))});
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

std::string describe_drops(const Field& report) {
  const auto row = [](const Field& drop) {
    return Row{drop["port"].text(), drop["vpc"].text(), drop["reason"].text(),
               drop["packets"].text()};
  };
  return format_table({"PORT", "VPC", "REASON", "PACKETS"}, report["drops"].each(row));
}

struct DataplaneOptions {
  std::string socket = config::default_control_socket;
  std::string output;
  std::string port;
  int max_flows = 10'000;
};

Field call(const DataplaneOptions& given, const std::string& name, Json request = Json::object()) {
  request["call"] = name;
  if (!given.port.empty()) request["port"] = given.port;
  return config::DataplaneClient(given.socket).call(request);
}

Field gather_flows(const DataplaneOptions& given, const std::string& name) {
  const auto maximum = static_cast<size_t>(given.max_flows);
  Json flows = Json::array();
  for (std::optional<uint64_t> cursor = 0; cursor && flows.size() <= maximum;) {
    const Field page = call(given, name, {{"cursor", cursor}});
    for (const Field& flow : page["flows"].items()) flows.push_back(flow.json());
    cursor = page["cursor"].maybe<uint64_t>();
  }
  const bool is_cut = flows.size() > maximum;
  if (is_cut) {
    flows.erase(flows.begin() + given.max_flows, flows.end());
    fmt::print(stderr, "nimbus: showing the first {} flows; raise --limit for more\n", maximum);
  }
  return Field::owning({{"flows", std::move(flows)}, {"truncated", is_cut}});
}

Field gather_drops(const DataplaneOptions& given, const std::string&) {
  Json drops = Json::array();
  for (const Field& port : call(given, "status")["ports"].items())
    for (const auto& [reason, count] : port["drops"].members())
      if (count.as<uint64_t>() > 0)
        drops.push_back({{"port", port["name"].text()},
                         {"vpc", port["vpc"].text()},
                         {"reason", reason},
                         {"packets", count.json()}});
  return Field::owning({{"drops", drops}});
}

}  // namespace

void add_dataplane(CommandLine& root) {
  static DataplaneOptions given;
  CommandLine dataplane = root.subcommand("dataplane", "Ask the data plane on this DPU");
  const auto add = [&](const char* name, const char* help, auto gather, auto describe) {
    CommandLine command = dataplane.subcommand(name, help);
    command.option("--socket", given.socket, "Its control socket");
    add_output_option(command, given.output);
    command.action([name, gather, describe] {
      const Field answer = gather(given, name);
      fmt::print("{}", given.output == "json" ? serialise(answer.json()) + "\n" : describe(answer));
    });
    return command;
  };
  const auto ask = [](const DataplaneOptions& arguments, const char* name) {
    return call(arguments, name);
  };
  add("status", "Show its ports, with their flows and drops", ask, describe_status);
  add("routes", "Show each VPC's routes, and the paths to other VTEPs", ask, describe_routes);
  add("flows", "Show the connections that it is tracking", gather_flows, describe_flows)
      .option("--port", given.port, "Only this host port's")
      .number("--limit", given.max_flows, 1, 1 << 24, "The most to show");
  add("rules", "Show each port's firewall rules, with their hits", ask, describe_rules)
      .option("--port", given.port, "Only this host port's");
  add("drops", "Show what it has dropped, by port and reason", gather_drops, describe_drops);
  add_capture(dataplane, given.socket);
  add_local_upgrade(dataplane, given.socket);
}

}  // namespace nimbus::cli
