#include "kube/https.h"

#include <curl/curl.h>

#include <array>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace nimbus::kube {
namespace {

template <class T, auto Release>
using Owned = std::unique_ptr<T, decltype([](T* handle) { Release(handle); })>;

// One request at a time. The multi handle keeps the connection open between them, and is what
// lets another thread interrupt a watch.
class Connection {
 public:
  Response send(const Credentials& credentials, const Request& request) {
    request_ = &request;
    response_ = {};
    ended_by_reader_ = false;
    problem_[0] = '\0';
    const Owned<curl_slist, curl_slist_free_all> headers(headers_for(credentials, request));
    configure(credentials, request, headers.get());
    const CURLcode outcome = perform(request.stop);
    if (reader_failure_) std::rethrow_exception(std::exchange(reader_failure_, nullptr));
    if (outcome != CURLE_OK && !ended_by_reader_)
      fail("cannot reach the API server at {}: {}", credentials.server,
           problem_[0] != '\0' ? problem_.data() : curl_easy_strerror(outcome));
    response_.status = status();
    return std::move(response_);
  }

 private:
  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void set_pem(CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  static curl_slist* headers_for(const Credentials& credentials, const Request& request) {
    const std::string token(trim(
        credentials.token_file.empty() ? credentials.token : read_file(credentials.token_file)));
    if (token != one_line(token)) fail("the bearer token has a control character in it");
    curl_slist* headers = curl_slist_append(nullptr, "Accept: application/json");
    headers = curl_slist_append(headers, ("Content-Type: " + request.content_type).c_str());
    if (token.empty()) return headers;
    return curl_slist_append(headers, ("Authorization: Bearer " + token).c_str());
  }

  void configure(const Credentials& credentials, const Request& request, curl_slist* headers) {
    curl_easy_reset(easy_.get());
    set(CURLOPT_URL, (credentials.server + request.path).c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    if (credentials.server.starts_with("https://127.")) set(CURLOPT_PROXY, "");
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (!request.body.empty()) set(CURLOPT_POSTFIELDS, request.body.c_str());
    set(CURLOPT_HTTPHEADER, headers);
    set(CURLOPT_USERAGENT, "nimbus/" NIMBUS_VERSION);
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});

    set_pem(CURLOPT_CAINFO_BLOB, credentials.authority_pem);
    if (!credentials.authority_pem.empty())
      for (const CURLoption system_store : {CURLOPT_CAINFO, CURLOPT_CAPATH})
        set(system_store, static_cast<const char*>(nullptr));
    set_pem(CURLOPT_SSLCERT_BLOB, credentials.certificate_pem);
    set_pem(CURLOPT_SSLKEY_BLOB, credentials.key_pem);
    set(CURLOPT_SSL_VERIFYPEER, credentials.skip_verification ? 0L : 1L);
    set(CURLOPT_SSL_VERIFYHOST, credentials.skip_verification ? 0L : 2L);

    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 5L);
    set(CURLOPT_TIMEOUT_MS, long{request.patience / 1ms});
    set(CURLOPT_TCP_KEEPALIVE, 1L);  // A quiet watch must notice a server that has vanished.
    set(CURLOPT_TCP_KEEPIDLE, 10L);
    set(CURLOPT_TCP_KEEPINTVL, 3L);
    set(CURLOPT_ERRORBUFFER, problem_.data());
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* data, size_t, size_t size, void* self) {
          return static_cast<Connection*>(self)->receive({data, size}) ? size : 0;
        });
  }

  CURLcode perform(const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [this] { curl_multi_wakeup(multi_.get()); });
    curl_multi_add_handle(multi_.get(), easy_.get());
    int running = 1;
    while (curl_multi_perform(multi_.get(), &running) == CURLM_OK && running > 0 &&
           !stop.stop_requested())
      curl_multi_poll(multi_.get(), nullptr, 0, 60'000, nullptr);
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi_.get(), &queued);
    const CURLcode outcome = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi_.get(), easy_.get());
    return outcome;
  }

  // An exception must not pass through curl.
  bool receive(std::string_view more) noexcept try {
    std::string& body = response_.body;
    body += more;
    if (body.size() > largest_document) fail("the API server's response is too large");
    if (!request_->on_line || status() != 200) return true;
    size_t start = 0;
    for (size_t end = body.find('\n'); end != std::string::npos && !ended_by_reader_;
         start = end + 1, end = body.find('\n', start))
      ended_by_reader_ = !request_->on_line(std::string_view(body).substr(start, end - start));
    body.erase(0, start);
    return !ended_by_reader_;
  } catch (...) {
    reader_failure_ = std::current_exception();
    return false;
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
  const Request* request_ = nullptr;
  Response response_;
  bool ended_by_reader_ = false;
  std::exception_ptr reader_failure_;
  std::array<char, CURL_ERROR_SIZE> problem_{};
};

class ConnectionPool {
 public:
  std::unique_ptr<Connection> take() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return std::make_unique<Connection>();
    auto connection = std::move(idle_.back());
    idle_.pop_back();
    return connection;
  }

  void give_back(std::unique_ptr<Connection> connection) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(connection));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

}  // namespace

Transport https_transport(Credentials credentials) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  return [credentials = std::move(credentials),
          pool = std::make_shared<ConnectionPool>()](const Request& request) {
    auto connection = pool->take();
    Response response = connection->send(credentials, request);
    pool->give_back(std::move(connection));
    return response;
  };
}

}  // namespace nimbus::kube
