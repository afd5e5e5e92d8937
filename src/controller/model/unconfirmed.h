// Objects as they will be if the writes that are under way succeed. Several tenants are planned at
// once, so what one has been given must count as taken before it is stored.
#pragma once

#include <list>

#include "api/cluster.h"
#include "api/dpu.h"
#include "api/public_ip.h"
#include "api/vpc.h"

namespace nimbus::controller {

// The kinds that hold something from a shared pool.
template <class T>
concept HoldsAllocations = std::same_as<T, api::Dpu> || std::same_as<T, api::Vpc> ||
                           std::same_as<T, api::PublicIp> || std::same_as<T, api::Cluster>;

class Unconfirmed {
 public:
  using Reservation = std::shared_ptr<const void>;

  // The object is listed for as long as any copy of the result lasts.
  template <HoldsAllocations T>
  std::shared_ptr<const T> add(T object) {
    std::list<T>& list = std::get<std::list<T>>(lists_);
    const auto place = list.insert(list.end(), std::move(object));
    return {&*place, [&list, place](const void*) { list.erase(place); }};
  }

  template <HoldsAllocations T>
  const std::list<T>& all() const {
    return std::get<std::list<T>>(lists_);
  }

 private:
  std::tuple<std::list<api::Dpu>, std::list<api::Vpc>, std::list<api::PublicIp>,
             std::list<api::Cluster>>
      lists_;
};

}  // namespace nimbus::controller
