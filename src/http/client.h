// An HTTP client, on libcurl.
#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "base/time.h"
#include "http/message.h"

namespace nimbus::http {

struct Tls {
  std::string authority_pem;  // Empty: the system's authorities.
  std::string pinned_pem;     // A certificate whose key alone is trusted, under any name.
  bool skip_verification = false;
  std::string server_name;  // What its certificate must say, if not the URL's host.
  std::string certificate_pem;
  std::string key_pem;
};

// One part of a multipart/form-data body.
struct Part {
  std::string name;
  std::string content_type;
  std::string text;
  std::string file;  // In place of the text.
};

struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::string body;
  std::vector<Part> parts;
  Tls tls;
  bool use_proxy = true;  // The environment's.
  std::string proxy;      // A URL, in place of that.
  bool follow_redirects = false;
  Duration timeout = 10s;
  size_t largest_response = largest_document;
  std::stop_token stop;

  // If set, a successful response's body goes here as it comes, for as long as this returns true.
  std::function<bool(std::string_view)> on_data;
  // Is told first how long that body will be, if the server says.
  std::function<void(uint64_t)> on_length;
};

// Fails with the kind `unanswered` if no response comes.
using Transport = std::function<Response(const Request&)>;

// A Transport that blocks its thread. It keeps connections open between requests, and is safe to
// call from any thread.
class Client {
 public:
  Client();

  Response operator()(const Request& request) const;

 private:
  struct Pool;
  std::shared_ptr<Pool> pool_;
};

}  // namespace nimbus::http
