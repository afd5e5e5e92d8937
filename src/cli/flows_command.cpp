// `nimbus flows` and `nimbus rules`: what an attachment's DPU knows of its traffic.
#include "base/json.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flow_tables.h"
#include "inspect/trace.h"

namespace nimbus::cli {
namespace {

struct ReportOptions {
  std::string attachment;
  std::string namespace_name;
  std::string output;
  int limit = 1000;
};

// `kind` is also the key of its items.
Json gather_report(const ReportOptions& given, const std::string& kind, size_t limit) {
  const kube::Client client = connect();
  api::Trace::Spec spec{.attachment = given.attachment, .report = kind};
  const kube::Name id = inspect::find_sender(
      client, {.namespace_name = given.namespace_name, .own_namespace = own_namespace()}, spec);
  spec.attachment = id.name;
  Json items = Json::array();
  Json page;
  do {
    page = Json::parse(inspect::trace(client, id.namespace_name, spec).report);
    items.insert(items.end(), page[kind].begin(), page[kind].end());
    spec.cursor = page.value<int64_t>("cursor", 0);
  } while (spec.cursor != 0 && items.size() <= limit);
  page["truncated"] = items.size() > limit;
  if (items.size() > limit) {
    items.erase(items.begin() + static_cast<ptrdiff_t>(limit), items.end());
    fmt::print(stderr, "nimbus: showing the first {} {}; raise --limit for more\n", limit, kind);
  }
  page[kind] = std::move(items);
  page.erase("cursor");
  return page;
}

std::string describe_traffic(const Field& report) {
  const Field traffic = report["traffic"];
  std::string text = fmt::format("Bytes:   {} in and {} out, since {}\n", traffic["bytesIn"].text(),
                                 traffic["bytesOut"].text(), traffic["since"].text());
  std::vector<std::string> drops;
  for (const auto& [reason, count] : traffic["drops"].members())
    drops.push_back(fmt::format("{}={}", reason, count.text()));
  if (!drops.empty()) text += fmt::format("Dropped: {}\n", join(drops, " "));
  if (const Field bgp = report["bgp"])
    text += fmt::format(
        "BGP:     {}; {} routes, {} refused{}\n", bgp["state"].text(), bgp["routes"].text(),
        bgp["refused"].text(),
        bgp["problem"].text().empty() ? "" : "; last ended as " + bgp["problem"].text());
  return text + "\n";
}

CommandLine add_report(CommandLine& root, const char* name, const char* help,
                       ReportOptions& given) {
  CommandLine command = add_cluster_command(root, name, help);
  command.option("ATTACHMENT", given.attachment, "A VPCAttachment, Machine or Node").required();
  command.option("-n,--namespace", given.namespace_name,
                 "The attachment's tenant; the kubeconfig's by default");
  add_output_option(command, given.output);
  return command;
}

void print_report(const ReportOptions& given, const Json& report, const std::string& table) {
  fmt::print("{}", given.output == "json" ? serialise(report) + "\n" : table);
}

}  // namespace

void add_flows(CommandLine& root) {
  static ReportOptions given;
  CommandLine command =
      add_report(root, "flows", "Show an attachment's bytes and open connections", given);
  command.number("--limit", given.limit, 1, 100'000, "The most connections to show");
  command.action([] {
    const Json report = gather_report(given, "flows", static_cast<size_t>(given.limit));
    print_report(given, report, describe_traffic(Field(report)) + describe_flows(Field(report)));
  });
}

void add_rules(CommandLine& root) {
  static ReportOptions given;
  add_report(root, "rules", "Show an attachment's firewall rules, with their hits", given)
      .action([] {
        const Json report = gather_report(given, "rules", limits::max_rules);
        print_report(given, report, describe_rules(Field(report)));
      });
}

}  // namespace nimbus::cli
