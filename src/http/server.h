// An HTTP server on threads of its own, on civetweb.
#pragma once

#include <functional>

#include "http/message.h"
#include "net/socket.h"

struct mg_context;

namespace nimbus::http {

struct Call {
  std::string method;
  std::string path;
  Headers headers;
  std::string body;
  Ip peer;
  uint16_t peer_port = 0;
  uint16_t own_port = 0;
};

struct Reply : Response {
  std::string file;  // If set, it is sent ahead of the body.
};

struct Listening {
  IpAndPort address;  // Port 0 is any that is free.
  unsigned threads = 2;
  size_t largest_body = 0;
  bool keep_alive = false;
};

class Server {
 public:
  // A Failure in it is answered with a 503.
  using Handler = std::function<Reply(const Call&)>;

  Server(const Listening& listening, Handler handler);
  Server(Server&&) = delete;
  ~Server();

  Reply answer(const Call& call) const;
  uint16_t port() const;
  size_t largest_body() const { return largest_body_; }

 private:
  Handler handler_;
  size_t largest_body_;
  mg_context* context_ = nullptr;
};

inline Reply text_reply(long status, std::string text) {
  return {{status, std::move(text), {{"Content-Type", "text/plain; charset=utf-8"}}}};
}

// A 404 unless `path` is a file.
Reply file_reply(const std::string& path);

}  // namespace nimbus::http
