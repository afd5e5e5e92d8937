// Serves BMCs the images that they are told to fetch. A bundle is followed by its DPU's own config.
// That holds a token, so it goes by HTTPS, with a certificate that each BMC is given beforehand.
#pragma once

#include <mutex>

#include "http/server.h"
#include "tunnel/tls_proxy.h"

namespace nimbus::controller {

class Bundles {
 public:
  // With no address it serves nothing.
  explicit Bundles(const std::string& address);
  // For a caller that serves answer() at that URL itself.
  Bundles(std::string url, std::string certificate)
      : url_(std::move(url)), certificate_(std::move(certificate)) {}

  // Returns a URL that cannot be guessed. It replaces the last one of that name.
  std::string offer(const std::string& name, const std::string& file, const std::string& extension,
                    const std::string& config = {});
  void withdraw(const std::string& dpu);
  const std::string& certificate() const { return certificate_; }
  http::Reply answer(const http::Call& call) const;

 private:
  struct Offer {
    std::string path;
    std::string file;
    std::string config;
  };

  std::string url_;
  std::string certificate_;
  mutable std::mutex mutex_;
  std::map<std::string, Offer> offers_;
  std::optional<http::Server> server_;
  std::optional<tunnel::TlsProxy> proxy_;
};

}  // namespace nimbus::controller
