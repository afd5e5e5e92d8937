// A connection, with or without TLS.
#pragma once

#include <openssl/ssl.h>

#include "base/owned.h"
#include "net/tcp.h"

namespace nimbus::tunnel {

// PEM files. They are read for each connection, since certificates are renewed.
struct TlsFiles {
  std::string authority;
  std::string certificate;
  std::string key;
};

// In PEM.
struct KeyPair {
  std::string certificate;
  std::string key;
};

class Stream {
 public:
  explicit Stream(Fd socket);

  // Each end must have a certificate from the cluster's authority: the server one for its address,
  // and the agent a Node's.
  static Stream to_server(const IpAndPort& server, const TlsFiles& files);
  static Stream from_agent(Fd socket, const TlsFiles& files);
  // To HOST:PORT, which must have that very certificate.
  static Stream to_pinned(const std::string& server, const std::string& certificate);
  // Only this end proves who it is.
  static Stream from_anyone(Fd socket, const KeyPair& own);

  const Fd& socket() const { return socket_; }
  // The common name in the peer's certificate.
  std::string peer_name() const;
  // Whether both ends speak the tunnel's second version.
  bool is_version_2() const;

  // Without its line end. It reads no further, so what follows can be spliced.
  std::string read_line();
  void write(std::string_view text);

  // Copies both ways until either ends.
  friend void splice(Stream& one, Stream& other);

 private:
  // Returns the connection, before its handshake.
  SSL* add_tls(const TlsFiles& files, bool is_client);
  SSL* add_tls(SSL_CTX* context, bool is_client);
  SSL* tls() const;
  void shake_hands(SSL* tls) const;
  std::string peer_field(int id) const;

  Fd socket_;
  Owned<BIO, BIO_free_all> bio_;
};

}  // namespace nimbus::tunnel
