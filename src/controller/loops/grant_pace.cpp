#include "controller/loops/grant_pace.h"

namespace nimbus::controller {
namespace {

constexpr size_t max_grants_in_a_pass = 32;
constexpr Duration max_wait_for_quiet = 10s;

}  // namespace

std::vector<std::string> GrantPace::admit(const std::set<std::string>& waiting, Instant now) {
  if (!waiting_since_) waiting_since_ = now;
  if (!waiting.empty() && now < std::min(quiet_from_, *waiting_since_ + max_wait_for_quiet))
    return {};
  waiting_since_.reset();

  // In turn, so that those whose grants are refused cannot keep the rest waiting.
  std::vector<std::string> admitted;
  while (admitted.size() < std::min(waiting.size(), max_grants_in_a_pass)) {
    const auto next = waiting.upper_bound(last_admitted_);
    last_admitted_ = next != waiting.end() ? *next : *waiting.begin();
    admitted.push_back(last_admitted_);
  }
  return admitted;
}

}  // namespace nimbus::controller
