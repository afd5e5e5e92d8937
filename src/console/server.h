// Serves Machines' serial consoles. The API server decides who may ask, and no credential of the
// caller's comes here:
//
//   caller:  makes a ConsoleSession, with the digest of a secret
//   server:  puts its address and certificate in that one's status
//   caller:  connects by TLS, and sends the secret as a line
//   server:  "ok", or why not; then the log, or the console's own bytes both ways
#pragma once

#include "kube/client.h"
#include "net/socket.h"

namespace nimbus::console {

inline constexpr std::string_view admitted = "ok";

struct Settings {
  IpAndPort listen;
  std::string advertised;  // HOST:PORT
  std::string directory;
  std::string cipher_suite;
};

// Until it is told to stop.
void serve(const kube::Client& client, const Settings& settings);

}  // namespace nimbus::console
