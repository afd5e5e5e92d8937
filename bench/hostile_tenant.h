// A tenant that fills its default quotas with what costs the controller most, and then goes past
// each kind of limit.
#pragma once

#include "site.h"

namespace nimbus::bench {

class HostileTenant {
 public:
  static constexpr const char* name = "hostile";
  static constexpr int machines = 2;

  // Its Namespace must have its quota.
  HostileTenant(const kube::Client& client, int first_machine)
      : client_(client), first_machine_(first_machine) {}

  // Returns once the controller has judged all of it.
  void fill_quotas() const;
  // Fails unless each names its limit. The quotas must be full.
  std::vector<Figure> time_refusals() const;

 private:
  int quota(const char* of) const;
  void create(const kube::Kind& kind, int number, const Json& spec) const;
  double time_refusal(const kube::Kind& kind, const Json& body, const std::string& limit) const;

  const kube::Client& client_;
  int first_machine_;
};

}  // namespace nimbus::bench
