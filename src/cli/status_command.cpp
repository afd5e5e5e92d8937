// `nimbus status`.
#include "base/table.h"
#include "base/text.h"
#include "cli/commands.h"
#include "inspect/status.h"

namespace nimbus::cli {
namespace {

std::string cell(const Json& value) {
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "NO";
  if (value.is_array()) return join(value.get<std::vector<std::string>>());
  if (value.is_string()) return value.get<std::string>();
  return value.is_null() ? "" : serialise(value);
}

std::string table_of(const inspect::Section& section) {
  Row headings;
  std::ranges::transform(section.columns, std::back_inserter(headings), upper_case);
  std::vector<Row> rows;
  for (const Json& item : section.items) {
    Row& row = rows.emplace_back();
    for (const std::string& column : section.columns) row.push_back(cell(item.at(column)));
  }
  return format_table(headings, rows);
}

// Takes out of `section` the items that are only in progress.
Json take_progress(inspect::Section& section) {
  Json progress = Json::array();
  for (Json& item : std::exchange(section.items, Json::array()))
    (item["inProgress"].get<bool>() ? progress : section.items).push_back(std::move(item));
  return progress;
}

inspect::Section details_of(const Json& machine) {
  inspect::Section details{.title = "Details", .columns = {"field", "value"}};
  for (const char* field :
       {"since", "cause", "waitsFor", "replaces", "formerPool", "leftPool", "replacedBy"})
    if (const std::string value = machine.value(field, ""); !value.empty())
      details.items.push_back({{"field", field}, {"value", value}});
  return details;
}

std::string tables_of(std::vector<inspect::Section> sections, bool is_of_one_machine) {
  std::string text = sections.front().items.empty() ? "Nothing is wrong.\n\n" : "";
  const auto find = [&](std::string_view key) {
    return std::ranges::find(sections, key, &inspect::Section::key);
  };
  if (const auto machines = find("machines"); is_of_one_machine && !machines->items.empty())
    sections.insert(machines + 1, details_of(machines->items.front()));
  if (!is_of_one_machine) take_progress(*find("checks"));
  inspect::Section progress{.title = "In progress", .columns = sections.front().columns};
  progress.items = take_progress(sections.front());
  sections.insert(sections.begin() + 1, std::move(progress));
  for (const inspect::Section& section : sections)
    if (!section.items.empty()) text += fmt::format("{}\n{}\n", section.title, table_of(section));
  text.pop_back();
  return text;
}

}  // namespace

void add_status(CommandLine& root) {
  static inspect::Scope scope;
  static std::string output;
  CommandLine command = add_cluster_command(
      root, "status", "Show Machines, DPUs, pools, fabrics and VPCs, with whatever is wrong first");
  command.option("MACHINE", scope.machine,
                 "Only this Machine, with its checks and recent transitions");
  command.option("-n,--namespace", scope.namespace_name, "Only this tenant");
  add_output_option(command, output);
  command.action([] {
    scope.own_namespace = own_namespace();
    const auto sections = inspect::status(connect(), scope);
    fmt::print("{}", output == "json" ? serialise(to_json(sections)) + "\n"
                                      : tables_of(sections, !scope.machine.empty()));
  });
}

}  // namespace nimbus::cli
