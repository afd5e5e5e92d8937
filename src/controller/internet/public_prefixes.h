// Decides which VPC has which part of a Zone's public IPv6 pool: first come, first served.
#pragma once

#include "controller/world.h"

namespace nimbus::controller {

class PublicPrefixes {
 public:
  explicit PublicPrefixes(const World& world);

  // Sets the VPC's status.publicPrefixes. Returns why one that lies in the pool is not among them.
  std::optional<Ready> grant(api::Vpc& vpc, const api::Zone* zone);

 private:
  std::vector<std::pair<Prefix, std::string>> held_;  // With the VPC's UID.
};

}  // namespace nimbus::controller
