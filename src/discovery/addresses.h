// The BMCs that an admin asks `nimbus machine discover` to look at.
#pragma once

#include "redfish/session.h"

namespace nimbus::discovery {

inline constexpr size_t max_addresses = 4096;

// One address, and what the admin has said of it. All but the address may be empty.
struct Target {
  std::string address;
  bool is_of_a_range = false;  // So there may be nothing there.
  std::string name;
  std::string rack;
  std::string instance_type;
  std::string secret;
  std::string username;
  std::string password;

  bool operator==(const Target&) const = default;
};

// One BMC's address; or a range, as in 10.0.0.1-40, 10.0.0.1-10.0.1.40 or 10.0.0.0/26.
std::vector<Target> targets_in_range(const std::string& text);

// The rows of a CSV file. docs/hardware.md lists the columns.
std::vector<Target> targets_in_spreadsheet(const std::string& name, std::string_view text);

// Keeps the first of each address. Fails if there are too many.
std::vector<Target> without_repeats(std::vector<Target> targets);

}  // namespace nimbus::discovery
