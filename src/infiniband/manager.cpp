#include "infiniband/manager.h"

#include "base/crypto.h"
#include "base/json.h"
#include "kube/client.h"

namespace nimbus::infiniband {
namespace {

// A large subnet takes seconds to read.
constexpr Duration manager_timeout = 60s;

// A Secret that was made from a file often ends in a newline.
std::string word_in(const kube::Secret& secret, const char* key) {
  std::string word(trim(secret.value(key)));
  if (word.empty()) fail("Secret {} has no key {}", secret.meta.id.text(), key);
  if (word != one_line(word))
    fail("the {} in Secret {} has a control character in it", key, secret.meta.id.text());
  return word;
}

}  // namespace

http::Response Endpoint::call(const char* method, const std::string& path, const Json& body,
                              const std::stop_token& stop) const {
  http::Response response =
      send({.method = method,
            .url = url + path,
            .headers = {{"Authorization", authorization}, {"Content-Type", "application/json"}},
            .body = body.is_null() ? "" : serialise(body),
            .tls = tls,
            .use_proxy = false,
            .timeout = manager_timeout,
            .stop = stop});
  if (!response.succeeded())
    fail(kube::error_kind_of(response.status), "{} {} got {}: {}", method, path, response.status,
         excerpt(response.body, 300));
  return response;
}

void Endpoint::get(const std::string& path, const std::stop_token& stop,
                   const std::function<void(const Field&)>& read) const {
  const http::Response response = call("GET", path, {}, stop);
  try {
    scheduler->run_blocking([&] { read(Field::parse_json(response.body)); });
  } catch (const Failure& problem) {
    fail("cannot read the answer to GET {}: {}", path, problem);
  }
}

std::unique_ptr<Manager> connect(const api::Fabric::Manager& manager, const kube::Secret& secret,
                                 http::Transport send, Scheduler& scheduler) {
  Endpoint endpoint{.url = manager.url.substr(0, manager.url.find_last_not_of('/') + 1),
                    .tls = {secret.value("ca.crt"), secret.value("pinned.crt")},
                    .send = std::move(send),
                    .scheduler = &scheduler};
  if (manager.type == api::Fabric::Manager::Type::opensm) {
    endpoint.authorization = "Bearer " + word_in(secret, "token");
    return make_agent_client(std::move(endpoint));
  }
  // UFM has a root of its own for each way to sign in.
  const bool has_token = !secret.value("token").empty();
  endpoint.url += has_token ? "/ufmRestV3" : "/ufmRest";
  endpoint.authorization =
      "Basic " + (has_token
                      ? word_in(secret, "token")
                      : to_base64(word_in(secret, "username") + ":" + word_in(secret, "password")));
  return make_ufm_client(std::move(endpoint), manager.switches_enforce);
}

}  // namespace nimbus::infiniband
