// Lets an API server outside a VPC call kubelets, webhooks and aggregated APIs inside it.
//
//   API server ── HTTP CONNECT, on a Unix socket ──▶ server ◀── TLS ── agent ──▶ a Node or a Pod
//
// Nothing can open a connection into a VPC, so each Node's agent keeps a few idle ones open to the
// server. These lines then pass, and after them the caller's own bytes:
//
//   agent:   the Node's address
//   server:  a word that tells it from the other servers at its address, and how many there are
//   server:  the host and port to call, once there is a caller
//   agent:   "ok", or why the call failed
//
// A Node keeps its agent until its image changes. So if the ends have not agreed on this version in
// their handshake, the second line is left out, and the host must be an address.
#pragma once

#include "tunnel/stream.h"

namespace nimbus::tunnel {

inline constexpr std::string_view connected = "ok";

inline constexpr int max_servers = 16;

[[noreturn]] void run_server(const IpAndPort& address, const std::string& socket_path,
                             const TlsFiles& files, int servers);
[[noreturn]] void run_agent(const IpAndPort& server, const TlsFiles& files);

}  // namespace nimbus::tunnel
