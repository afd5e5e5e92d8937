// UPDATE messages for EVPN (RFC 4760, RFC 7432 §7), with the error handling of RFC 7606.
#pragma once

#include "evpn/message.h"
#include "evpn/route.h"

namespace nimbus::evpn {

struct Update {
  std::vector<Route> announced;
  std::vector<RouteKey> withdrawn;
  size_t other_routes = 0;  // Of other types, which are skipped (RFC 7606 §5.4).
  bool end_of_rib = false;

  // What was wrong, if its routes are listed as withdrawn for that reason (RFC 7606 §2).
  std::string parse_error;
};

// Fails, which ends the session, only where it cannot be known which routes were meant.
Parsed<Update> parse_update(ByteView body);

Bytes encode_announcement(const Route& route);
Bytes encode_withdrawal(const RouteKey& key);
Bytes encode_end_of_rib();

}  // namespace nimbus::evpn
