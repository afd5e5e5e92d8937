// Requests to one API server.
#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "base/files.h"
#include "base/scheduler.h"
#include "http/client.h"
#include "kube/credentials.h"

namespace nimbus::kube {

struct Request {
  std::string method = "GET";
  std::string path;
  std::string body;
  std::string content_type = "application/json";
  Duration timeout = 10s;
  std::stop_token stop;
  size_t max_response = largest_document;

  // If set, a successful response goes here line by line, for as long as this returns true.
  std::function<bool(std::string_view)> on_line;
  // The same, but as it comes.
  std::function<bool(std::string_view)> on_data;
};

using http::Response;

// Fails with the kind `unanswered` if no response comes.
using Transport = std::function<Response(const Request&)>;

Transport https_transport(Credentials credentials, http::Transport send = http::Client());

// Asks `may_write` just before each request that could change something, and fails it if not.
Transport guarded(Transport transport, std::function<bool()> may_write);

// An API server that is overloaded answers 429, and says in Retry-After how long to stay away. This
// sends a request again after that time, if its timeout allows. Otherwise it gets the 429, as does
// any like it until the time has passed. Other requests, such as a Lease's, are not held up.
Transport honouring_retry_after(Transport transport, Scheduler& scheduler = threads());

}  // namespace nimbus::kube
