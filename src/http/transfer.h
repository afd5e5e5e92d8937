// One request on a libcurl handle. A Client or an EventLoop drives it.
#pragma once

#include <curl/curl.h>

#include <array>

#include "base/owned.h"
#include "http/client.h"

namespace nimbus::http {

class Transfer {
 public:
  explicit Transfer(const Request& request);
  Transfer(Transfer&&) = delete;
  ~Transfer();

  // The handle's private pointer is this Transfer.
  void join(CURLM* multi);
  // Gives each Transfer that has ended its result.
  static void collect(CURLM* multi);

  // Takes in what has been received, and returns whether there is more to wait for. The Request's
  // callbacks are called from here and not from within libcurl, so they may wait or throw.
  bool read();
  Response finish();

  // Called when read() has something to do.
  std::function<void()> on_news = [] {};

 private:
  using List = Owned<curl_slist, curl_slist_free_all>;

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(easy_.get(), option, value);
  }
  void set_headers();
  void set_parts();
  void set_tls();
  void set_server_name();
  void set_request();
  size_t receive(std::string_view more);
  void receive_header(std::string_view line);
  bool deliver(std::string_view more);

  const Request& request_;
  List headers_;
  List route_;
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
  Owned<curl_mime, curl_mime_free> form_;
  CURLM* multi_ = nullptr;
  Response response_;
  std::string unread_;
  bool is_paused_ = false;
  bool has_body_ = false;
  std::optional<CURLcode> result_;
  std::array<char, CURL_ERROR_SIZE> problem_{};
};

}  // namespace nimbus::http
