#include "controller/runtime/jobs/bundles.h"

#include "base/crypto.h"
#include "base/x509.h"

namespace nimbus::controller {

Bundles::Bundles(const std::string& address) {
  if (address.empty()) return;
  const IpAndPort place = must(IpAndPort::parse(address));
  url_ = "https://" + place.text();
  const std::string key = x509::new_key();
  certificate_ = x509::self_signed(key, "nimbus-bundles", place.address.text());
  server_.emplace(http::Listening{.address = {loopback, 0}, .threads = 32},
                  [this](const http::Call& call) { return answer(call); });
  proxy_.emplace(place, IpAndPort{loopback, server_->port()}, tunnel::KeyPair{certificate_, key});
}

std::string Bundles::offer(const std::string& name, const std::string& file,
                           const std::string& extension, const std::string& config) {
  if (url_.empty()) fail("the controller has no --bundle-address for BMCs to fetch images from");
  const std::scoped_lock lock(mutex_);
  offers_[name] = {fmt::format("/{}/{}.{}", name, random_word(32), extension), file, config};
  return url_ + offers_[name].path;
}

void Bundles::withdraw(const std::string& dpu) {
  const std::scoped_lock lock(mutex_);
  offers_.erase(dpu);
}

http::Reply Bundles::answer(const http::Call& call) const {
  const auto parts = split(call.path, '/');
  const std::scoped_lock lock(mutex_);
  const auto offer = parts.size() == 3 ? offers_.find(parts[1]) : offers_.end();
  // By digests, so that the time taken tells nothing of the path.
  if (offer == offers_.end() || sha256_hex(offer->second.path) != sha256_hex(call.path))
    return http::text_reply(404, "not found\n");
  http::Reply reply = http::file_reply(offer->second.file);
  if (reply.succeeded()) reply.body = offer->second.config;
  return reply;
}

}  // namespace nimbus::controller
