// Draws the packet rates of a run.
#pragma once

#include "targets.h"

namespace nimbus::bench {

// An SVG bar chart: a group for each case, a bar for each contender, and a whisker for its range.
std::string plot_rates(const std::vector<Outcome>& outcomes);

}  // namespace nimbus::bench
