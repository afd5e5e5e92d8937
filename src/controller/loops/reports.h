// The loop that writes the ConfigMaps from which `nimbus status` reads what no object's own status
// can say: each tenant's Machines, under that tenant's key, and the controller's problems.
#pragma once

#include "controller/runtime/loop.h"

namespace nimbus::controller {

class ReportsLoop {
 public:
  using Problems = std::vector<api::Problem>;

  ReportsLoop(Writer& writer, const std::function<bool()>& is_trusted,
              std::function<Problems()> find_problems);

  void notice(const Snapshot& before, const Snapshot& after);

  Loop loop;

 private:
  void store_problems(Pass& pass);

  std::function<Problems()> find_problems_;
  std::optional<Problems> stored_problems_;
};

}  // namespace nimbus::controller
