#include "tunnel/stream.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <span>

namespace nimbus::tunnel {
namespace {

constexpr size_t longest_line = 4096;
constexpr Duration handshake_timeout = 10s;

// In ALPN's form (RFC 7301 §3.1).
constexpr std::string_view version_2 = "\x0fnimbus-tunnel/2";

const uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

int choose_version(SSL* /*tls*/, const uint8_t** chosen, uint8_t* length, const uint8_t* offered,
                   unsigned offered_length, void* /*argument*/) {
  if (!std::ranges::equal(std::span(offered, offered_length),
                          std::span(bytes_of(version_2), version_2.size())))
    return SSL_TLSEXT_ERR_NOACK;
  *chosen = offered + 1;
  *length = *offered;
  return SSL_TLSEXT_ERR_OK;
}

std::string tls_error() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection ended or timed out";
}

// An idle connection must keep its NAT mapping, and end soon after its peer has lost power.
void keep_alive(const Fd& socket) {
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  for (const auto& [option, value] :
       {std::pair(TCP_KEEPIDLE, 10), {TCP_KEEPINTVL, 3}, {TCP_KEEPCNT, 4}})
    setsockopt(socket.get(), IPPROTO_TCP, option, &value, sizeof value);
}

// One direction of a splice.
class Pump {
 public:
  Pump(BIO* from, BIO* to, pollfd& source, pollfd& sink)
      : from_(from), to_(to), source_(source), sink_(sink) {}

  // Moves what it can, and notes what it then waits for. False once the connection has ended.
  bool advance() {
    while (true) {
      if (unsent_.empty()) {
        const int got = BIO_read(from_, buffer_.data(), static_cast<int>(buffer_.size()));
        if (got <= 0) return await(from_, source_);
        unsent_ = {buffer_.data(), static_cast<size_t>(got)};
      }
      const int sent = BIO_write(to_, unsent_.data(), static_cast<int>(unsent_.size()));
      if (sent <= 0) return await(to_, sink_);
      unsent_.remove_prefix(static_cast<size_t>(sent));
    }
  }

 private:
  static bool await(BIO* bio, pollfd& watched) {
    watched.events |= BIO_should_write(bio) ? short{POLLOUT} : short{POLLIN};
    return BIO_should_retry(bio);
  }

  BIO* from_;
  BIO* to_;
  pollfd& source_;
  pollfd& sink_;
  std::array<char, 16384> buffer_{};
  std::string_view unsent_;
};

}  // namespace

Stream::Stream(Fd socket)
    : socket_(std::move(socket)), bio_(BIO_new_socket(socket_.get(), BIO_NOCLOSE)) {}

SSL* Stream::add_tls(const TlsFiles& files, bool is_client) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_method()));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  SSL_CTX_set_alpn_protos(context.get(), bytes_of(version_2), version_2.size());
  SSL_CTX_set_alpn_select_cb(context.get(), choose_version, nullptr);
  const auto require = [](int result, const std::string& path) {
    if (result != 1) fail("cannot use {}: {}", path, tls_error());
  };
  require(SSL_CTX_load_verify_file(context.get(), files.authority.c_str()), files.authority);
  require(SSL_CTX_use_certificate_chain_file(context.get(), files.certificate.c_str()),
          files.certificate);
  require(SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM),
          files.key);
  return add_tls(context.get(), is_client);
}

SSL* Stream::add_tls(SSL_CTX* context, bool is_client) {
  bio_.reset(BIO_push(BIO_new_ssl(context, is_client ? 1 : 0), bio_.release()));
  return tls();
}

SSL* Stream::tls() const {
  SSL* found = nullptr;
  BIO_get_ssl(bio_.get(), &found);
  return found;
}

void Stream::shake_hands(SSL* tls) const {
  keep_alive(socket_);
  set_timeout(socket_, handshake_timeout);
  if (SSL_do_handshake(tls) != 1) fail("the TLS handshake failed: {}", tls_error());
}

Stream Stream::to_server(const IpAndPort& server, const TlsFiles& files) {
  Stream stream(connect_tcp(server));
  SSL* tls = stream.add_tls(files, true);
  X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), server.address.text().c_str());
  stream.shake_hands(tls);
  return stream;
}

Stream Stream::from_agent(Fd socket, const TlsFiles& files) {
  Stream stream(std::move(socket));
  stream.shake_hands(stream.add_tls(files, false));
  if (stream.peer_field(NID_organizationName) != "system:nodes")
    fail("{} is not a Node", excerpt(stream.peer_name(), 100));
  return stream;
}

Stream Stream::to_pinned(const std::string& server, const std::string& certificate) {
  const Owned<BIO, BIO_free_all> source(
      BIO_new_mem_buf(certificate.data(), static_cast<int>(certificate.size())));
  const Owned<X509, X509_free> pinned(PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr));
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION);
  Stream stream(connect_tcp_by_name(server, handshake_timeout));
  stream.shake_hands(stream.add_tls(context.get(), true));
  const X509* shown = SSL_get0_peer_certificate(stream.tls());
  if (!pinned || shown == nullptr || X509_cmp(shown, pinned.get()) != 0)
    fail("{} has another certificate than it should", server);
  return stream;
}

Stream Stream::from_anyone(Fd socket, const KeyPair& own) {
  const std::string pem = own.certificate + own.key;
  const Owned<BIO, BIO_free_all> source(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const Owned<X509, X509_free> certificate(
      PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr));
  const Owned<EVP_PKEY, EVP_PKEY_free> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, nullptr));
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_server_method()));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  if (SSL_CTX_use_cert_and_key(context.get(), certificate.get(), key.get(), nullptr, 1) != 1)
    fail("cannot use its certificate: {}", tls_error());
  Stream stream(std::move(socket));
  stream.shake_hands(stream.add_tls(context.get(), false));
  return stream;
}

std::string Stream::peer_field(int id) const {
  std::array<char, 320> text{};
  X509_NAME_get_text_by_NID(X509_get_subject_name(SSL_get0_peer_certificate(tls())), id,
                            text.data(), static_cast<int>(text.size()));
  return text.data();
}

std::string Stream::peer_name() const { return peer_field(NID_commonName); }

bool Stream::is_version_2() const {
  const uint8_t* chosen = nullptr;
  unsigned length = 0;
  SSL_get0_alpn_selected(tls(), &chosen, &length);
  return length > 0;
}

std::string Stream::read_line() {
  std::string line;
  for (char next = 0; line.size() < longest_line; line += next) {
    if (BIO_read(bio_.get(), &next, 1) != 1) fail("{}", tls_error());
    if (next == '\n') return std::string(trim(line));
  }
  fail("a line is longer than the limit of {} bytes", longest_line);
}

void Stream::write(std::string_view text) {
  if (!text.empty() &&
      BIO_write(bio_.get(), text.data(), static_cast<int>(text.size())) != std::ssize(text))
    fail("{}", tls_error());
}

void splice(Stream& one, Stream& other) {
  std::array watched{pollfd{one.socket_.get()}, pollfd{other.socket_.get()}};
  for (const pollfd& end : watched) fcntl(end.fd, F_SETFL, O_NONBLOCK);
  Pump there(one.bio_.get(), other.bio_.get(), watched[0], watched[1]);
  Pump back(other.bio_.get(), one.bio_.get(), watched[1], watched[0]);
  while (there.advance() && back.advance()) {
    // poll() would report a hang-up over and over on an end that nothing waits for.
    auto waiting = watched;
    for (pollfd& end : waiting)
      if (end.events == 0) end.fd = -1;
    poll(waiting.data(), waiting.size(), -1);
    for (pollfd& end : watched) end.events = 0;
  }
}

}  // namespace nimbus::tunnel
