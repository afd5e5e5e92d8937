#include "infiniband/hazards.h"

#include <cstdlib>

#include "base/text.h"

namespace nimbus::infiniband {

uint64_t number_in(const Options& options, const std::string& name) {
  return std::strtoull(value_in(options, name).c_str(), nullptr, 0);
}

std::vector<std::string> hazards_of_keys(const Options& options) {
  std::vector<std::string> hazards;
  for (const auto& [name, harm] : {std::pair("m_key", "rewrite any port's table"),
                                   {"sa_key", "list the whole fabric"},
                                   {"sm_key", "become the subnet manager"}})
    if (number_in(options, name) <= 1)  // The defaults are 0 and 1.
      hazards.push_back(fmt::format(
          "set {} in opensm.conf to a secret 64-bit number, or a host can {}", name, harm));
  return hazards;
}

}  // namespace nimbus::infiniband
