// The caller's side of the data plane's control socket; docs/dataplane.md gives the calls.
#pragma once

#include "config/network.h"

namespace nimbus::config {

// A call fails with the kind `refused` if the data plane answered, and said no.
class DataplaneClient {
 public:
  explicit DataplaneClient(std::string socket) : socket_(std::move(socket)) {}

  // Returns once `network` is saved and in force.
  void apply(const Network& network) const;
  Field status() const;
  Field call(const Json& request) const;
  Field call_with_text(const std::string& request) const;

 private:
  std::string socket_;
};

}  // namespace nimbus::config
