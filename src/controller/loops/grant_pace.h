// When new DPUs get their rights, without which their operators do nothing. While a site's files
// are being applied, one that starts later finds its whole config at once, and is not told of each
// part. And a thousand grants in one pass would hold up every tenant's change.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"

namespace nimbus::controller {

class GrantPace {
 public:
  static constexpr Duration quiet_period = 100ms;

  void note_change_of_config(Instant now) { quiet_from_ = now + quiet_period; }

  // Those of `waiting` whose turn it is.
  std::vector<std::string> admit(const std::set<std::string>& waiting, Instant now);
  bool awaits_quiet_period() const { return waiting_since_.has_value(); }

 private:
  Instant quiet_from_;
  std::optional<Instant> waiting_since_;
  std::string last_admitted_;
};

}  // namespace nimbus::controller
