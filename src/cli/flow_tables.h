// A data plane's flows and rules, as tables for people.
#pragma once

#include "base/field.h"

namespace nimbus::cli {

std::string describe_flows(const Field& report);
std::string describe_rules(const Field& report);

}  // namespace nimbus::cli
