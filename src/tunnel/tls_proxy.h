// Servers of TLS, on threads of their own.
#pragma once

#include <functional>
#include <thread>

#include "tunnel/stream.h"

namespace nimbus::tunnel {

class TlsServer {
 public:
  // It has a thread for each client, whose connection is cut when this object ends.
  using Handler = std::function<void(Stream& client)>;

  TlsServer(const IpAndPort& address, KeyPair own, Handler handler);

  IpAndPort address() const { return local_address(listener_); }

 private:
  void accept_all(const std::stop_token& stop) const;
  void serve(Fd socket, const std::stop_token& stop) const;

  Fd listener_;
  KeyPair own_;
  Handler handler_;
  std::jthread thread_;
};

// Puts TLS in front of a plain TCP server.
class TlsProxy : public TlsServer {
 public:
  TlsProxy(const IpAndPort& address, const IpAndPort& server, KeyPair own);
};

}  // namespace nimbus::tunnel
