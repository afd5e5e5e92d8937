// `nimbus usage`.
#include "api/usage.h"
#include "base/json.h"
#include "base/table.h"
#include "cli/commands.h"

namespace nimbus::cli {
namespace {

struct UsageOptions {
  std::string tenant;
  std::string from;
  std::string to;
  std::string output = "table";
};

// The tenant, Zone, instance type and class.
using Totals = std::map<std::array<std::string, 4>, int64_t>;

WallTime parse_bound(const char* flag, const std::string& text) {
  // A month, a day or an hour is completed to a whole time.
  constexpr std::string_view whole = "2027-01-01T00:00:00Z";
  const std::string completed =
      text + std::string(whole.substr(std::min(text.size(), whole.size())));
  const auto time = parse_timestamp(completed);
  const bool is_cut_well =
      text.size() == 7 || text.size() == 10 || text.size() == 13 || text.size() >= 16;
  if (!time || !is_cut_well || timestamp(*time) != completed || time->time_since_epoch() % 1h != 0s)
    fail(
        "{}: '{}' is not a month, a day or a whole hour in UTC, such as 2027-01, 2027-01-31 or "
        "2027-01-31T18",
        flag, one_line(text));
  return *time;
}

Totals add_up(const UsageOptions& given, WallTime from, WallTime to, WallTime now) {
  const kube::Client client = connect();
  const std::string readable = namespace_for(client, "", "list", api::UsageRecord::kind);
  // The platform team's records outlast a tenant's Namespace.
  const bool is_an_admin = readable == api::system_namespace;
  Totals totals;
  for (api::UsageRecord record : client.list_all<api::UsageRecord>(
           {.namespace_name = is_an_admin || given.tenant.empty() ? readable : given.tenant})) {
    api::UsageRecord::Spec& spec = record.spec;
    if (record.meta.read_error)
      fail("the UsageRecord {} cannot be read: {}", record.meta.id.text(),
           record.meta.read_error->message);
    if (!given.tenant.empty() && spec.tenant.name != given.tenant) continue;
    spec.count_until(now);
    for (const api::UsageSeries& series : spec.series)
      for (WallTime hour = spec.month; const int64_t seconds : series.machine_seconds) {
        if (hour >= from && hour < to && seconds > 0)
          totals[{spec.tenant.name, upper_case(series.zone), series.instance_type,
                  series.billing_class}] += seconds;
        hour += 1h;
      }
  }
  return totals;
}

void print_usage(const UsageOptions& given) {
  const WallTime now = WallClock::now();
  const WallTime from =
      parse_bound("--from", given.from.empty() ? timestamp(now).substr(0, 7) : given.from);
  const WallTime to = given.to.empty() ? latest_time : parse_bound("--to", given.to);
  if (from >= to) fail("--from must be before --to");
  std::vector<Row> rows;
  Json list = Json::array();
  for (const auto& [kind, seconds] : add_up(given, from, to, now)) {
    const auto& [tenant, zone, type, billing_class] = kind;
    const double hours = static_cast<double>(seconds) / 3600;
    rows.push_back({tenant, zone, type, billing_class, fmt::format("{:.4f}", hours)});
    list.push_back({{"tenant", tenant},
                    {"zone", zone},
                    {"instanceType", type},
                    {"class", billing_class},
                    {"machineHours", hours},
                    {"machineSeconds", seconds}});
  }
  if (given.output == "json") return fmt::print("{}\n", serialise(list));
  if (given.output == "table")
    return fmt::print("{}",
                      format_table({"TENANT", "ZONE", "TYPE", "CLASS", "MACHINE-HOURS"}, rows));
  // The API server admits only names that begin with a letter or a digit and have no comma or
  // quote, so none needs quoting, and no spreadsheet takes one for a formula.
  fmt::print("tenant,zone,instanceType,class,machineHours\n");
  for (const Row& row : rows) fmt::print("{}\n", join(row, ","));
}

}  // namespace

void add_usage(CommandLine& root) {
  static UsageOptions given;
  add_cluster_command(root, "usage", "Show the Machine-hours that tenants have used")
      .option("-n,--namespace", given.tenant, "Only this tenant's")
      .option("--from", given.from,
              "A month, day or hour in UTC, such as 2027-01-31T18; this month by default")
      .option("--to", given.to, "The first that is left out; now by default")
      .choice("-o,--output", given.output, {"table", "json", "csv"}, "The form of the output")
      .action([] { print_usage(given); });
}

}  // namespace nimbus::cli
