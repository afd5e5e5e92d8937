// Reads BMCs' addresses from a CSV file, as a spreadsheet saves one.
#include <csv.h>

#include "base/text.h"
#include "discovery/addresses.h"

namespace nimbus::discovery {
namespace {

using Row = std::vector<std::string>;

// libcsv trims the spaces around a cell that is not quoted.
std::vector<Row> rows_in(std::string_view text, char delimiter) {
  std::vector<Row> rows(1);
  const auto on_cell = [](void* cell, size_t size, void* all) {
    static_cast<std::vector<Row>*>(all)->back().emplace_back(
        size == 0 ? "" : static_cast<const char*>(cell), size);
  };
  const auto on_row = [](int /*line_end*/, void* all) {
    static_cast<std::vector<Row>*>(all)->emplace_back();
  };
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  csv_parse(&parser, text.data(), text.size(), on_cell, on_row, &rows);
  csv_fini(&parser, on_cell, on_row, &rows);
  csv_free(&parser);
  return rows;
}

// "BMC IP", "bmc_ip" and "bmcIp" are one heading.
std::string plain_heading(const std::string& cell) {
  std::string heading = lower_case(cell);
  std::erase_if(heading, [](char c) { return !is_word(std::string(1, c), ""); });
  return heading;
}

struct Columns {
  // A row may have a host's BMC and those of its DPUs. The rest of the row is about the first.
  std::vector<size_t> addresses;
  std::map<size_t, std::string Target::*> others;

  explicit Columns(const Row& headings) {
    const std::map<std::string, std::string Target::*> known{
        {"name", &Target::name},         {"hostname", &Target::name},
        {"rack", &Target::rack},         {"instancetype", &Target::instance_type},
        {"secret", &Target::secret},     {"user", &Target::username},
        {"username", &Target::username}, {"password", &Target::password}};
    std::vector<size_t> of_dpus;
    for (size_t place = 0; place < headings.size(); ++place) {
      std::string heading = plain_heading(headings[place]);
      const bool is_of_dpu = heading.starts_with("dpu");
      if (is_of_dpu) heading.erase(0, heading.find_first_not_of("0123456789", 3));
      if (heading.starts_with("hostbmc")) heading.erase(0, 4);
      const bool is_of_bmc = heading.starts_with("bmc");
      if (is_of_bmc) heading.erase(0, 3);
      if (heading == "address" || heading == "ip" || heading == "ipaddress" ||
          (is_of_bmc && heading.empty()))
        (is_of_dpu ? of_dpus : addresses).push_back(place);
      else if (known.contains(heading) && !is_of_dpu)
        others[place] = known.at(heading);
    }
    // An address of the host itself is not to be called.
    if (addresses.size() > 1)
      std::erase_if(addresses, [&](size_t place) { return !names_a_bmc(headings[place]); });
    std::erase_if(of_dpus, [&](size_t place) { return !names_a_bmc(headings[place]); });
    if (!addresses.empty()) addresses.insert(addresses.end(), of_dpus.begin(), of_dpus.end());
  }

  static bool names_a_bmc(const std::string& heading) {
    return plain_heading(heading).find("bmc") != std::string::npos;
  }
};

void add_row(const Columns& columns, Row row, size_t width, std::vector<Target>& targets) {
  row.resize(std::max(row.size(), width));
  Target first;
  for (const auto& [place, member] : columns.others)
    first.*member = member == &Target::password ? row[place] : std::string(trim(row[place]));
  if (trim(row[columns.addresses.front()]).empty() && !first.name.empty())
    fail("{} has no address", excerpt(first.name, 100));
  for (const size_t place : columns.addresses) {
    Target target = place == columns.addresses.front() ? first : Target();
    target.address = trim(row[place]);
    if (target.address.empty()) continue;
    must(redfish::Address::parse(target.address));
    targets.push_back(std::move(target));
  }
}

}  // namespace

std::vector<Target> targets_in_spreadsheet(const std::string& name, std::string_view text) {
  if (text.find('\0') != std::string_view::npos)
    fail("{} is not UTF-8; save it as CSV UTF-8", name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  // The delimiter depends on the spreadsheet's language. The right one shows the headings.
  for (const char delimiter : {',', ';', '\t'}) {
    const std::vector<Row> rows = rows_in(text, delimiter);
    const auto headings =
        std::ranges::find_if(rows, [](const Row& row) { return !Columns(row).addresses.empty(); });
    if (headings == rows.end()) continue;
    const Columns columns(*headings);
    std::vector<Target> targets;
    for (auto row = headings + 1; row != rows.end(); ++row) {
      try {
        if (*row != *headings) add_row(columns, *row, headings->size(), targets);
      } catch (const Failure& problem) {
        fail("{}: row {} below the headings: {}", name, row - headings, problem);
      }
    }
    return targets;
  }
  fail("{} has no column for the BMCs' addresses; give one the heading 'BMC address'", name);
}

}  // namespace nimbus::discovery
