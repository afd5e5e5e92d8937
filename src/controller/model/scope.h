// The tenants whose networks a pass plans. Planners still look up any object, and read the shared
// pools whole, but they decide nothing for other tenants. So most passes cost little in a large
// cloud, where few tenants change anything at one time.
#pragma once

#include <optional>
#include <set>
#include <string>

namespace nimbus::controller {

class Scope {
 public:
  Scope() = default;  // Every tenant.
  explicit Scope(std::set<std::string> tenants) : tenants_(std::move(tenants)) {}

  void add(const std::string& tenant) {
    if (tenants_) tenants_->insert(tenant);
  }

  bool is_full() const { return !tenants_; }
  bool is_empty() const { return tenants_ && tenants_->empty(); }
  // The empty name stands for edges, and for Machines that nobody holds.
  bool includes(const std::string& tenant) const { return !tenants_ || tenants_->contains(tenant); }

 private:
  std::optional<std::set<std::string>> tenants_;
};

}  // namespace nimbus::controller
