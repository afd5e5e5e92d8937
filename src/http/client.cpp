#include "http/client.h"

#include <curl/curl.h>

#include <array>
#include <mutex>

#include "base/crypto.h"
#include "base/files.h"
#include "base/owned.h"
#include "base/text.h"
#include "base/x509.h"

namespace nimbus::http {
namespace {

constexpr size_t max_headers = 256;

// curl takes a pin as the digest of the key's DER form.
std::string pin_for(const std::string& certificate) {
  std::vector<std::string> lines = split(x509::public_key_of(certificate), '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("-----"); });
  const std::string hex = sha256_hex(from_base64(join(lines, "")).value());
  std::string digest;
  for (size_t at = 0; at < hex.size(); at += 2)
    digest += static_cast<char>(parse_number<uint8_t>(hex.substr(at, 2), 16).value());
  return "sha256//" + to_base64(digest);
}

}  // namespace

// One request at a time. The multi handle keeps the connection open between them, and is what
// lets another thread interrupt a request.
class Connection {
 public:
  Response send(const Request& request) {
    request_ = &request;
    response_ = {};
    ended_by_reader_ = has_body_ = false;
    problem_[0] = '\0';
    curl_easy_reset(easy_.get());
    const auto headers = set_headers(request.headers);
    const auto parts = set_parts(request.parts);
    set_tls(request.tls);
    set_request(request);
    const auto route = set_server_name(request);
    const CURLcode outcome = perform(request.stop);
    if (reader_failure_) std::rethrow_exception(std::exchange(reader_failure_, nullptr));
    if (outcome != CURLE_OK && !ended_by_reader_)
      throw Unanswered(problem_[0] != '\0' ? problem_.data() : curl_easy_strerror(outcome));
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

  Owned<curl_slist, curl_slist_free_all> set_headers(const Headers& headers) {
    Owned<curl_slist, curl_slist_free_all> list(curl_slist_append(nullptr, "Expect:"));
    for (const auto& [name, value] : headers) {
      if (value != one_line(value)) fail("the {} header has a control character in it", name);
      curl_slist_append(list.get(), fmt::format("{}: {}", name, value).c_str());
    }
    set(CURLOPT_HTTPHEADER, list.get());
    return list;
  }

  Owned<curl_mime, curl_mime_free> set_parts(const std::vector<Part>& parts) {
    if (parts.empty()) return nullptr;
    Owned<curl_mime, curl_mime_free> form(curl_mime_init(easy_.get()));
    for (const Part& part : parts) {
      curl_mimepart* added = curl_mime_addpart(form.get());
      curl_mime_name(added, part.name.c_str());
      if (part.file.empty())
        curl_mime_data(added, part.text.data(), part.text.size());
      else
        curl_mime_filedata(added, part.file.c_str());
      curl_mime_type(added, part.content_type.c_str());
    }
    set(CURLOPT_MIMEPOST, form.get());
    return form;
  }

  // Reading the certificate costs more than the rest of a request.
  void set_pin(const std::string& certificate) {
    if (certificate != pinned_) {
      pin_ = pin_for(certificate);
      pinned_ = certificate;
    }
    set(CURLOPT_PINNEDPUBLICKEY, pin_.c_str());
  }

  void set_tls(const Tls& tls) {
    set_pem(CURLOPT_CAINFO_BLOB, tls.authority_pem);
    if (!tls.authority_pem.empty() || !tls.pinned_pem.empty())
      for (const CURLoption system_store : {CURLOPT_CAINFO, CURLOPT_CAPATH})
        set(system_store, static_cast<const char*>(nullptr));
    set_pem(CURLOPT_SSLCERT_BLOB, tls.certificate_pem);
    set_pem(CURLOPT_SSLKEY_BLOB, tls.key_pem);
    if (!tls.pinned_pem.empty()) set_pin(tls.pinned_pem);
    const bool by_authority = !tls.skip_verification && tls.pinned_pem.empty();
    set(CURLOPT_SSL_VERIFYPEER, by_authority ? 1L : 0L);
    set(CURLOPT_SSL_VERIFYHOST, by_authority ? 2L : 0L);
  }

  // curl checks the name in the URL, so the name goes there, and the host becomes where to connect.
  Owned<curl_slist, curl_slist_free_all> set_server_name(const Request& request) {
    if (request.tls.server_name.empty()) return nullptr;
    const Owned<CURLU, curl_url_cleanup> url(curl_url());
    const auto part = [&](CURLUPart which) {
      char* text = nullptr;
      if (curl_url_get(url.get(), which, &text, 0) != CURLUE_OK)
        fail("{} is not a URL", request.url);
      return std::string(Owned<char, curl_free>(text).get());
    };
    curl_url_set(url.get(), CURLUPART_URL, request.url.c_str(), 0);
    Owned<curl_slist, curl_slist_free_all> route(
        curl_slist_append(nullptr, fmt::format("::{}:", part(CURLUPART_HOST)).c_str()));
    if (curl_url_set(url.get(), CURLUPART_HOST, request.tls.server_name.c_str(), 0) != CURLUE_OK)
      fail("'{}' is not a server's name", one_line(request.tls.server_name));
    set(CURLOPT_URL, part(CURLUPART_URL).c_str());
    set(CURLOPT_CONNECT_TO, route.get());
    return route;
  }

  void set_request(const Request& request) {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    if (!request.use_proxy || !request.proxy.empty()) set(CURLOPT_PROXY, request.proxy.c_str());
    if (!request.proxy.empty()) set(CURLOPT_NOPROXY, "");
    set(CURLOPT_FOLLOWLOCATION, request.follow_redirects ? 1L : 0L);
    set(CURLOPT_MAXREDIRS, 10L);
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (!request.body.empty()) set(CURLOPT_POSTFIELDS, request.body.c_str());
    set(CURLOPT_USERAGENT, "nimbus/" NIMBUS_VERSION);
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});

    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 5L);
    set(CURLOPT_TIMEOUT_MS, long{request.timeout / 1ms});
    set(CURLOPT_TCP_KEEPALIVE, 1L);  // A quiet watch must notice a server that has vanished.
    set(CURLOPT_TCP_KEEPIDLE, 10L);
    set(CURLOPT_TCP_KEEPINTVL, 3L);
    set(CURLOPT_ERRORBUFFER, problem_.data());
    set(CURLOPT_WRITEDATA, this);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* data, size_t, size_t size, void* self) {
          return static_cast<Connection*>(self)->receive({data, size}) ? size : 0;
        });
    set(CURLOPT_HEADERDATA, this);
    set(
        CURLOPT_HEADERFUNCTION, +[](char* data, size_t, size_t size, void* self) {
          static_cast<Connection*>(self)->receive_header({data, size});
          return size;
        });
  }

  CURLcode perform(const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [this] { curl_multi_wakeup(multi_.get()); });
    curl_multi_add_handle(multi_.get(), easy_.get());
    int running = 1;
    while (!stop.stop_requested() && curl_multi_perform(multi_.get(), &running) == CURLM_OK &&
           running > 0)
      curl_multi_poll(multi_.get(), nullptr, 0, 60'000, nullptr);
    int queued = 0;
    const CURLMsg* done = curl_multi_info_read(multi_.get(), &queued);
    const CURLcode outcome = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi_.get(), easy_.get());
    return outcome;
  }

  void receive_header(std::string_view line) {
    if (const size_t colon = line.find(':');
        colon != std::string_view::npos && response_.headers.size() < max_headers)
      response_.headers[lower_case(std::string(line.substr(0, colon)))] =
          trim(line.substr(colon + 1));
  }

  // An exception must not pass through curl.
  bool receive(std::string_view more) noexcept try {
    if (request_->on_data && status() == 200) {
      if (!std::exchange(has_body_, true) && request_->on_length) tell_length();
      ended_by_reader_ = !request_->on_data(more);
      return !ended_by_reader_;
    }
    response_.body += more;
    if (response_.body.size() > request_->largest_response)
      throw TooLarge(fmt::format("the response is larger than the limit of {} MiB",
                                 request_->largest_response >> 20));
    return true;
  } catch (...) {
    reader_failure_ = std::current_exception();
    return false;
  }

  void tell_length() const {
    curl_off_t length = -1;
    curl_easy_getinfo(easy_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length >= 0) request_->on_length(static_cast<uint64_t>(length));
  }

  long status() const {
    long code = 0;
    curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
  std::string pinned_;
  std::string pin_;
  const Request* request_ = nullptr;
  Response response_;
  bool ended_by_reader_ = false;
  bool has_body_ = false;
  std::exception_ptr reader_failure_;
  std::array<char, CURL_ERROR_SIZE> problem_{};
};

struct Client::Pool {
  std::mutex mutex;
  std::vector<std::unique_ptr<Connection>> idle;

  std::unique_ptr<Connection> take() {
    const std::scoped_lock lock(mutex);
    if (idle.empty()) return std::make_unique<Connection>();
    auto connection = std::move(idle.back());
    idle.pop_back();
    return connection;
  }

  void give_back(std::unique_ptr<Connection> connection) {
    const std::scoped_lock lock(mutex);
    idle.push_back(std::move(connection));
  }
};

Client::Client() : pool_(std::make_shared<Pool>()) { curl_global_init(CURL_GLOBAL_DEFAULT); }

Response Client::send(const Request& request) const {
  auto connection = pool_->take();
  Response response = connection->send(request);
  pool_->give_back(std::move(connection));
  return response;
}

}  // namespace nimbus::http
