// Lets an API server outside a VPC call kubelets, webhooks and aggregated APIs inside it.
//
//   API server ── HTTP CONNECT, on a Unix socket ──▶ server ◀── TLS ── agent ──▶ a Node or a Pod
//
// Nothing can open a connection into a VPC, so each Node's agent keeps a few idle ones open to the
// server. These lines then pass, and after them the caller's own bytes:
//
//   agent:   the Node's address
//   server:  the address and port to call, once there is a caller
//   agent:   "ok", or why the call failed
#pragma once

#include "tunnel/stream.h"

namespace nimbus::tunnel {

inline constexpr std::string_view connected = "ok";

[[noreturn]] void run_server(const IpAndPort& address, const std::string& socket_path,
                             const TlsFiles& files);
[[noreturn]] void run_agent(const IpAndPort& server, const TlsFiles& files);

}  // namespace nimbus::tunnel
