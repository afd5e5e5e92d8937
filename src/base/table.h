// Aligned columns for people to read.
#pragma once

#include <string>
#include <vector>

namespace nimbus {

using Row = std::vector<std::string>;

std::string format_table(const Row& headings, std::vector<Row> rows);

}  // namespace nimbus
