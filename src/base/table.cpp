#include "base/table.h"

#include "base/text.h"

namespace nimbus {

std::string format_table(const Row& headings, std::vector<Row> rows) {
  rows.insert(rows.begin(), headings);
  std::vector<size_t> widths(headings.size());
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = row[column].empty() ? "-" : one_line(row[column]);
      widths.at(column) = std::max(widths.at(column), row[column].size());
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (size_t column = 0; column + 1 < row.size(); ++column)
      table += fmt::format("{:{}}   ", row[column], widths[column]);
    table += row.back() + "\n";
  }
  return table;
}

}  // namespace nimbus
