// The RuleSets that a DPU's Bindings name. They never change, so each is fetched once.
#pragma once

#include "api/dpu.h"
#include "kube/client.h"

namespace nimbus::dpu_operator {

class RuleSets {
 public:
  explicit RuleSets(const kube::Client& client) : client_(client) {}

  // Nothing until it has them all.
  std::optional<std::vector<config::Policy>> fetch_for(const api::Dpu& dpu);
  // Why that call could not understand one; empty if that was not the trouble.
  const std::string& unreadable() const { return unreadable_; }

 private:
  bool fetch(const std::string& name);

  const kube::Client& client_;
  std::map<std::string, config::Policy> fetched_;
  std::string last_problem_;
  std::string unreadable_;
};

}  // namespace nimbus::dpu_operator
