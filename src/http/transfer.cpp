#include "http/transfer.h"

#include "base/crypto.h"
#include "base/text.h"
#include "base/x509.h"

namespace nimbus::http {
namespace {

constexpr size_t max_headers = 256;
constexpr size_t max_unread = 256 << 10;  // Beyond this, the server has to wait for the reader.

// curl takes a pin as the digest of the key's DER form. Reading the certificate costs more than the
// rest of a request, so each is read once.
const std::string& pin_for(const std::string& certificate) {
  thread_local std::map<std::string, std::string> pins;
  std::string& pin = pins[certificate];
  if (!pin.empty()) return pin;
  std::vector<std::string> lines = split(x509::public_key_of(certificate), '\n');
  std::erase_if(lines, [](const std::string& line) { return line.starts_with("-----"); });
  const std::string hex = sha256_hex(from_base64(join(lines, "")).value());
  std::string digest;
  for (size_t at = 0; at < hex.size(); at += 2)
    digest += static_cast<char>(parse_number<uint8_t>(hex.substr(at, 2), 16).value());
  return pin = "sha256//" + to_base64(digest);
}

}  // namespace

Transfer::Transfer(const Request& request) : request_(request) {
  set_headers();
  set_parts();
  set_tls();
  set_request();
  set_server_name();
}

Transfer::~Transfer() {
  if (multi_ != nullptr) curl_multi_remove_handle(multi_, easy_.get());
}

void Transfer::set_headers() {
  headers_.reset(curl_slist_append(nullptr, "Expect:"));
  for (const auto& [name, value] : request_.headers) {
    if (value != one_line(value)) fail("the {} header has a control character in it", name);
    curl_slist_append(headers_.get(), fmt::format("{}: {}", name, value).c_str());
  }
  set(CURLOPT_HTTPHEADER, headers_.get());
}

void Transfer::set_parts() {
  if (request_.parts.empty()) return;
  form_.reset(curl_mime_init(easy_.get()));
  for (const Part& part : request_.parts) {
    curl_mimepart* added = curl_mime_addpart(form_.get());
    curl_mime_name(added, part.name.c_str());
    if (part.file.empty())
      curl_mime_data(added, part.text.data(), part.text.size());
    else
      curl_mime_filedata(added, part.file.c_str());
    curl_mime_type(added, part.content_type.c_str());
  }
  set(CURLOPT_MIMEPOST, form_.get());
}

void Transfer::set_tls() {
  const Tls& tls = request_.tls;
  const auto set_pem = [&](CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  };
  set_pem(CURLOPT_CAINFO_BLOB, tls.authority_pem);
  if (!tls.authority_pem.empty() || !tls.pinned_pem.empty())
    for (const CURLoption system_store : {CURLOPT_CAINFO, CURLOPT_CAPATH})
      set(system_store, static_cast<const char*>(nullptr));
  set_pem(CURLOPT_SSLCERT_BLOB, tls.certificate_pem);
  set_pem(CURLOPT_SSLKEY_BLOB, tls.key_pem);
  if (!tls.pinned_pem.empty()) set(CURLOPT_PINNEDPUBLICKEY, pin_for(tls.pinned_pem).c_str());
  const bool by_authority = !tls.skip_verification && tls.pinned_pem.empty();
  set(CURLOPT_SSL_VERIFYPEER, by_authority ? 1L : 0L);
  set(CURLOPT_SSL_VERIFYHOST, by_authority ? 2L : 0L);
}

// curl checks the name in the URL, so the name goes there, and the host becomes where to connect.
void Transfer::set_server_name() {
  if (request_.tls.server_name.empty()) return;
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  const auto part = [&](CURLUPart which) {
    char* text = nullptr;
    if (curl_url_get(url.get(), which, &text, 0) != CURLUE_OK)
      fail("{} is not a URL", request_.url);
    return std::string(Owned<char, curl_free>(text).get());
  };
  curl_url_set(url.get(), CURLUPART_URL, request_.url.c_str(), 0);
  route_.reset(curl_slist_append(nullptr, fmt::format("::{}:", part(CURLUPART_HOST)).c_str()));
  if (curl_url_set(url.get(), CURLUPART_HOST, request_.tls.server_name.c_str(), 0) != CURLUE_OK)
    fail("'{}' is not a server's name", one_line(request_.tls.server_name));
  set(CURLOPT_URL, part(CURLUPART_URL).c_str());
  set(CURLOPT_CONNECT_TO, route_.get());
}

void Transfer::set_request() {
  set(CURLOPT_URL, request_.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  if (!request_.use_proxy || !request_.proxy.empty()) set(CURLOPT_PROXY, request_.proxy.c_str());
  if (!request_.proxy.empty()) set(CURLOPT_NOPROXY, "");
  set(CURLOPT_FOLLOWLOCATION, request_.follow_redirects ? 1L : 0L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
  if (!request_.body.empty()) set(CURLOPT_POSTFIELDS, request_.body.c_str());
  set(CURLOPT_USERAGENT, "nimbus/" NIMBUS_VERSION);
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});

  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Or ending a request would wait for a name server that hangs.
  set(CURLOPT_CONNECTTIMEOUT, 5L);
  set(CURLOPT_TIMEOUT_MS, long{request_.timeout / 1ms});
  set(CURLOPT_TCP_KEEPALIVE, 1L);  // A quiet watch must notice a server that has vanished.
  set(CURLOPT_TCP_KEEPIDLE, 10L);
  set(CURLOPT_TCP_KEEPINTVL, 3L);
  set(CURLOPT_ERRORBUFFER, problem_.data());
  for (const CURLoption option : {CURLOPT_PRIVATE, CURLOPT_WRITEDATA, CURLOPT_HEADERDATA})
    set(option, this);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* data, size_t, size_t size, void* self) {
        return static_cast<Transfer*>(self)->receive({data, size});
      });
  set(
      CURLOPT_HEADERFUNCTION, +[](char* data, size_t, size_t size, void* self) {
        static_cast<Transfer*>(self)->receive_header({data, size});
        return size;
      });
}

void Transfer::join(CURLM* multi) {
  multi_ = multi;
  curl_multi_add_handle(multi, easy_.get());
}

void Transfer::collect(CURLM* multi) {
  int queued = 0;
  while (const CURLMsg* done = curl_multi_info_read(multi, &queued)) {
    Transfer* transfer = nullptr;
    curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &transfer);
    transfer->result_ = done->data.result;
    transfer->on_news();
  }
}

void Transfer::receive_header(std::string_view line) {
  if (const size_t colon = line.find(':');
      colon != std::string_view::npos && response_.headers.size() < max_headers)
    response_.headers[lower_case(std::string(line.substr(0, colon)))] =
        trim(line.substr(colon + 1));
}

size_t Transfer::receive(std::string_view more) {
  on_news();
  is_paused_ = unread_.size() >= max_unread;
  if (is_paused_) return CURL_WRITEFUNC_PAUSE;
  unread_ += more;
  return more.size();
}

// Returns false if the reader wants no more.
bool Transfer::deliver(std::string_view more) {
  if (request_.on_data && response_.status == 200) {
    curl_off_t length = -1;
    if (!std::exchange(has_body_, true) && request_.on_length)
      curl_easy_getinfo(easy_.get(), CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    if (length >= 0) request_.on_length(static_cast<uint64_t>(length));
    return request_.on_data(more);
  }
  response_.body += more;
  if (response_.body.size() > request_.largest_response)
    fail(ErrorKind::too_large, "the response is larger than the limit of {} MiB",
         request_.largest_response >> 20);
  return true;
}

bool Transfer::read() {
  curl_easy_getinfo(easy_.get(), CURLINFO_RESPONSE_CODE, &response_.status);
  while (!unread_.empty()) {
    if (!deliver(std::exchange(unread_, {}))) {
      result_ = CURLE_OK;
      break;
    }
    if (std::exchange(is_paused_, false)) curl_easy_pause(easy_.get(), CURLPAUSE_CONT);
  }
  return !result_ && !request_.stop.stop_requested();
}

Response Transfer::finish() {
  if (const CURLcode result = result_.value_or(CURLE_ABORTED_BY_CALLBACK); result != CURLE_OK)
    throw Failure(problem_[0] != '\0' ? problem_.data() : curl_easy_strerror(result),
                  ErrorKind::unanswered);
  return std::move(response_);
}

}  // namespace nimbus::http
