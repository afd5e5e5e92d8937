#include <openssl/crypto.h>

#include "api/cluster.h"
#include "archive/archive.h"
#include "base/json.h"
#include "base/log.h"
#include "base/signals.h"
#include "http/server.h"
#include "kube/client.h"
#include "tunnel/tls_proxy.h"

namespace nimbus::archive {
namespace {

constexpr Duration retry_interval = 30s;  // After a snapshot that failed.

class Archive {
 public:
  explicit Archive(const Serving& serving)
      : serving_(serving),
        audit_(serving.directory + "/audit"),
        snapshots_(serving.directory + "/snapshots", serving.snapshots_kept) {}

  http::Reply answer(const http::Call& call) {
    const std::vector<std::string> words = split(call.path, '/');
    const bool is_post = call.method == "POST";
    const bool is_audit = words.size() > 1 && words[1] == "audit";
    const bool is_of_a_file = words.size() == 3 && call.method == "GET" && is_a_name(words[2]);
    if ((!is_of_a_file && words.size() != 2) || (!is_audit && words[1] != "snapshots") ||
        (!is_post && call.method != "GET"))
      return http::text_reply(404, "not found\n");

    // Only the control plane writes the log, and reads a snapshot.
    const bool is_for_tenants = is_audit ? !is_post : !is_of_a_file;
    const std::string token = bearer_token(call);
    if (!is_own(token) && !(is_for_tenants && cluster_allows(token, call.method, "/" + words[1])))
      return http::text_reply(403, fmt::format("you may not {} /{} in this cluster\n",
                                               lower_case(call.method), words[1]));

    const Series& series = is_audit ? audit_.segments() : snapshots_.files();
    if (is_of_a_file) return http::file_reply(series.path_of(words[2]));
    if (!is_post) return http::text_reply(200, serialise(series.names()));
    if (!is_audit) return http::text_reply(200, take_snapshot(serving_, snapshots_));
    audit_.append(call.body, WallClock::now());
    return http::text_reply(200, "");
  }

  // The first comes after a whole interval, since until then etcd may be empty.
  void take_snapshot_if_due() try {
    const WallTime now = WallClock::now();
    if (now < not_before_ ||
        now < snapshots_.newest().value_or(started_) + serving_.snapshot_interval)
      return;
    log::info("took snapshot {}", take_snapshot(serving_, snapshots_));
  } catch (const Failure& problem) {
    not_before_ = WallClock::now() + retry_interval;
    log::warning("{}", problem.what());
  }

 private:
  static std::string bearer_token(const http::Call& call) {
    const auto words = split(value_in(call.headers, "authorization"), ' ');
    return words.size() == 2 && words[0] == "Bearer" ? words[1] : "";
  }

  bool is_own(const std::string& token) const {
    return token.size() == token_.size() &&
           CRYPTO_memcmp(token.data(), token_.data(), token.size()) == 0;
  }

  // Asked as the caller, so the archive needs no rights in the cluster, and RBAC decides.
  bool cluster_allows(const std::string& token, const std::string& method,
                      const std::string& path) const try {
    if (token.empty()) return false;
    const kube::Client cluster(
        kube::https_transport({.server = serving_.api_server,
                               .authority_pem = read_file(serving_.secrets + "/ca.crt"),
                               .token = token}),
        "nimbus-archive");
    return cluster.allows(
        {{"nonResourceAttributes", {{"path", path}, {"verb", lower_case(method)}}}});
  } catch (const Failure& problem) {
    if (!problem.is(ErrorKind::refused, ErrorKind::forbidden)) throw;
    return false;
  }

  const Serving& serving_;
  std::string token_ = read_file(serving_.secrets + "/archive.token");
  AuditLog audit_;
  Snapshots snapshots_;
  WallTime started_ = WallClock::now();
  WallTime not_before_;
};

}  // namespace

void serve(const Serving& serving) {
  const Notifier& notifier = signals::catch_all();
  Archive archive(serving);
  const http::Server server(
      {.address = {loopback, 0}, .threads = 16, .largest_body = max_audit_batch},
      [&](const http::Call& call) { return archive.answer(call); });
  const tunnel::TlsProxy proxy(
      {Ip(Family::v6, 0), api::Cluster::archive_port}, {loopback, server.port()},
      {read_file(serving.secrets + "/archive.crt"), read_file(serving.secrets + "/archive.key")});
  for (; !signals::stop_requested(); notifier.wait(1s)) archive.take_snapshot_if_due();
}

}  // namespace nimbus::archive
