// `nimbus machine discover`.
#include "api/zone.h"
#include "cli/commands.h"
#include "discovery/manifests.h"

namespace nimbus::cli {
namespace {

struct DiscoverOptions {
  std::vector<std::string> addresses;
  std::string csv;
  std::string secrets;
  bool pins = false;
  discovery::Site site;
};

std::vector<discovery::Target> targets_of(const DiscoverOptions& given) {
  std::vector<discovery::Target> targets;
  if (!given.csv.empty())
    targets = discovery::targets_in_spreadsheet(given.csv, read_file(given.csv));
  for (const std::string& text : given.addresses)
    std::ranges::move(discovery::targets_in_range(text), std::back_inserter(targets));
  if (targets.empty()) fail("give some BMCs' addresses, or a file of them with --csv");
  return without_repeats(std::move(targets));
}

std::string zone_of(const kube::Client& client, const std::string& given) {
  std::vector<std::string> names;
  for (const api::Zone& zone : client.list_all<api::Zone>())
    names.push_back(upper_case(zone.meta.id.name));
  if (!given.empty() && std::ranges::count(names, upper_case(given)) > 0) return given;
  if (given.empty() && names.size() == 1) return names.front();
  if (names.empty()) fail("there is no Zone yet; create one first");
  fail("give --zone, with one of {}", join(names));
}

void discover(DiscoverOptions& given) {
  const std::vector<discovery::Target> targets = targets_of(given);
  const kube::Client client = connect();
  given.site.zone = zone_of(client, given.site.zone);
  discovery::Access access{.pins = given.pins, .own = own_bmc_secrets(client)};
  if (!given.secrets.empty()) access.usual = split(given.secrets, ',');
  std::set<std::string> names(access.usual.begin(), access.usual.end());
  for (const discovery::Target& target : targets)
    if (!target.secret.empty()) names.insert(target.secret);
  for (const std::string& name : names) access.secrets[name] = bmc_secret(client, name);

  discovery::Findings found = probe(targets, access);
  const discovery::Manifests manifests =
      manifests_for(found.devices, given.site, client.list_all<api::Machine>());
  fmt::print("{}", manifests.yaml());
  std::fflush(stdout);
  std::ranges::copy(manifests.problems, std::back_inserter(found.problems));
  for (const auto* lines : {&manifests.notes, &std::as_const(found.problems)})
    for (const std::string& line : *lines) fmt::print(stderr, "{}\n", line);
  if (!found.problems.empty()) fail("{} of the BMCs are in no Machine", found.problems.size());
  if (found.devices.empty()) fail("no BMC answers at any of the {} addresses", targets.size());
}

}  // namespace

void add_discover(CommandLine& machine) {
  static DiscoverOptions given;
  add_cluster_command(
      machine, "discover",
      "Find hosts and their DPUs by reading their BMCs, and print Machines to apply")
      .option("ADDRESS", given.addresses, "A BMC's, or a range: 10.0.0.1-40 or 10.0.0.0/26")
      .option("--csv", given.csv, "A spreadsheet with a column 'BMC address'")
      .option("--secret", given.secrets,
              "Secrets in nimbus-system to log in with, separated by commas; each is tried")
      .flag("--pin", given.pins,
            "Trust the certificate that each BMC shows now, and print a Secret that pins it")
      .option("--zone", given.site.zone, "The Machines' Zone, if there are several")
      .option("--instance-type", given.site.instance_type, "Their instance type")
      .option("--rack", given.site.rack, "Their rack")
      .action([] { discover(given); });
}

}  // namespace nimbus::cli
