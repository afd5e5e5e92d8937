// Stores the RuleSets that policies need, and deletes those that nothing needs any more. Tenants
// with the same rules share one, so the loop that deletes them has one key.
#pragma once

#include <list>

#include "controller/runtime/batch.h"

namespace nimbus::controller {

class RuleSetsLoop {
 public:
  RuleSetsLoop(Writer& writer, const std::function<bool()>& is_trusted);

  void notice(const Snapshot& before, const Snapshot& after);

  // A step of a tenant's pass, for the policies in `world`. Their RuleSets are kept for as long as
  // the result is, by when any DPU that is to have them names them.
  [[nodiscard]] std::shared_ptr<const void> store(Pass& pass, const World& world);

  Loop loop;

 private:
  void reconcile(Pass& pass);

  std::list<std::set<std::string>> in_use_;  // By passes that are running.
  std::set<std::string> spared_;  // Those that have been in use since deletions were last planned.
};

}  // namespace nimbus::controller
