// The addresses that are never the Internet's (RFC 1918, RFC 6598, RFC 4193).
#pragma once

#include "net/address.h"

namespace nimbus::dataplane {

inline const std::vector<Prefix>& private_ranges() {
  static const std::vector all{
      must(Prefix::parse("10.0.0.0/8")), must(Prefix::parse("172.16.0.0/12")),
      must(Prefix::parse("192.168.0.0/16")), must(Prefix::parse("100.64.0.0/10")),
      must(Prefix::parse("fc00::/7"))};
  return all;
}

inline bool is_private(const Ip& address) {
  return std::ranges::any_of(private_ranges(),
                             [&](const Prefix& range) { return range.contains(address); });
}

}  // namespace nimbus::dataplane
