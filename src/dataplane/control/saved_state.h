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

  // `call` is the JSON object that brought it, under the key `network`.
  void save_network(std::string_view call) const;
  void save(const std::vector<evpn::Route>& routes) const;
  void save_vlan_ids(const std::vector<std::string>& vlans) const;

  // A file that cannot be used is left where it is, and is among the losses.
  std::optional<config::Network> network();
  std::vector<evpn::Route> routes();
  std::vector<std::string> vlan_ids();
  const std::vector<std::string>& losses() const { return losses_; }

 private:
  void write(const std::string& name, std::string_view object) const;
  template <class Reader>
  void read(const std::string& name, Reader reader);

  config::Platform platform_;
  std::vector<std::string> losses_;
};

}  // namespace nimbus::dataplane
