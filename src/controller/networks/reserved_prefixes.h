// The prefixes that a VPC's hosts already reach, so that no peer or router may bring them in.
#pragma once

#include "controller/model/world.h"

namespace nimbus::controller {

class ReservedPrefixes {
 public:
  // The VPC's own, and those of the service endpoints that it must always reach.
  ReservedPrefixes(const api::Vpc& vpc, const World& world);

  void add(const std::vector<Prefix>& prefixes, const std::string& holder);
  // As "10.0.0.0/16 overlaps 10.0.1.0/24 of this VPC".
  std::optional<std::string> find_overlap(const Prefix& prefix) const;

 private:
  std::vector<std::pair<Prefix, std::string>> reserved_;
};

// As much of each of `these` as lies within `those`.
std::vector<Prefix> intersection(const std::vector<Prefix>& these,
                                 const std::vector<Prefix>& those);

// The parts of the VPC that are among `chosen`; all of it if that is empty.
std::vector<Prefix> exports_of(const api::Vpc& vpc, const std::vector<Prefix>& chosen);

// What is said of the first of `chosen` that has no part in the VPC.
std::optional<Ready> find_stray_export(const char* field, const api::Vpc& vpc,
                                       const std::vector<Prefix>& chosen);

}  // namespace nimbus::controller
