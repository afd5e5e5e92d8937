// What a data plane keeps on disk, so that a DPU that restarts alone forwards as it did before.
#pragma once

#include "config/network.h"
#include "config/platform.h"
#include "evpn/route.h"

namespace nimbus::dataplane {

// With no state directory, nothing is saved and nothing is found.
class SavedState {
 public:
  explicit SavedState(config::Platform platform);

  void save(const config::Network& network) const;
  void save(const std::vector<evpn::Route>& routes) const;

  // A file that cannot be used is logged and left where it is.
  std::optional<config::Network> network() const;
  std::vector<evpn::Route> routes() const;

 private:
  void write(const std::string& name, Json content) const;
  template <class Reader>
  void read(const std::string& name, Reader reader) const;

  config::Platform platform_;
};

}  // namespace nimbus::dataplane
