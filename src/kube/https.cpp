#include "kube/https.h"

#include "base/files.h"
#include "base/text.h"
#include "http/lines.h"
#include "kube/exec_plugin.h"

namespace nimbus::kube {
namespace {

http::Request as_http(const Credentials& credentials, const Request& request) {
  http::Request out{
      .method = request.method,
      .url = credentials.server + request.path,
      .headers = {{"Accept", "application/json"}, {"Content-Type", request.content_type}},
      .body = request.body,
      .tls = {.authority_pem = credentials.authority_pem,
              .skip_verification = credentials.skip_verification,
              .server_name = credentials.server_name,
              .certificate_pem = credentials.certificate_pem,
              .key_pem = credentials.key_pem},
      .use_proxy = !credentials.server.starts_with("https://127."),
      .proxy = credentials.proxy,
      .timeout = request.timeout,
      .largest_response = request.max_response,
      .stop = request.stop};
  if (!credentials.identity_file.empty())
    out.tls.certificate_pem = out.tls.key_pem = read_file(credentials.identity_file);
  const std::string token(
      trim(credentials.token_file.empty() ? credentials.token : read_file(credentials.token_file)));
  if (token != one_line(token)) fail("the bearer token has a control character in it");
  if (!token.empty()) out.headers["Authorization"] = "Bearer " + token;
  return out;
}

}  // namespace

Transport https_transport(Credentials credentials, http::Transport send) {
  const auto plugin =
      credentials.plugin ? std::make_shared<PluginCredentials>(credentials) : nullptr;
  return [credentials = std::move(credentials), plugin,
          send = std::move(send)](const Request& request) {
    http::Request out = plugin ? as_http(plugin->get(), request) : as_http(credentials, request);
    out.on_data = request.on_line ? http::LineSplitter(request.on_line) : request.on_data;
    try {
      constexpr long unauthorized = 401;
      Response response = send(out);
      if (plugin && response.status == unauthorized) plugin->forget();
      return response;
    } catch (const Failure& problem) {
      if (!problem.is(ErrorKind::unanswered)) throw;
      fail(problem.kind, "cannot reach the API server at {}: {}", credentials.server, problem);
    }
  };
}

Transport guarded(Transport transport, std::function<bool()> may_write) {
  return [send = std::move(transport), may_write = std::move(may_write)](const Request& request) {
    if (request.method != "GET" && !may_write()) fail("this controller no longer leads");
    return send(request);
  };
}

}  // namespace nimbus::kube
