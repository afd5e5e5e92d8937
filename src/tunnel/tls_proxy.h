// Puts TLS in front of a plain TCP server, on threads of its own.
#pragma once

#include <thread>

#include "tunnel/stream.h"

namespace nimbus::tunnel {

class TlsProxy {
 public:
  TlsProxy(const IpAndPort& address, const IpAndPort& server, KeyPair own);

  IpAndPort address() const { return local_address(listener_); }

 private:
  void accept_all(const std::stop_token& stop) const;
  void serve(Fd socket, const std::stop_token& stop) const;

  Fd listener_;
  IpAndPort server_;
  KeyPair own_;
  std::jthread thread_;
};

}  // namespace nimbus::tunnel
