// Live copies of the objects of several kinds that Nimbus writes from manifests.
#pragma once

#include "kube/applied.h"
#include "kube/cache.h"

namespace nimbus::controller {

class AppliedCaches {
 public:
  using Cache = kube::Cache<kube::Applied>;

  AppliedCaches(const kube::Client& client, const std::function<void()>& on_change,
                const std::set<std::string>& kinds, const kube::Selection& selection);

  bool are_current() const;
  Cache& of(const std::string& kind) const { return *caches_.at(kind); }
  // With each object's kind.
  void for_each(const std::function<void(const std::string&, const kube::Applied&)>& visit) const;

 private:
  std::map<std::string, std::unique_ptr<Cache>> caches_;
};

}  // namespace nimbus::controller
