// Two servers on veth pairs, as in the lab. It needs a Race's namespaces.
//
//   host-1 ═ dpu-1 ─ dpu-2 ═ host-2
#pragma once

#include "base/process.h"
#include "config/network.h"

namespace nimbus::bench {

// A host and its DPU, each a network namespace.
struct Server {
  std::string prefix;  // Of their names.
  uint8_t number;
  unsigned mtu;

  Server other() const { return {prefix, static_cast<uint8_t>(3 - number), mtu}; }
  std::string host() const { return fmt::format("{}-host-{}", prefix, number); }
  std::string dpu() const { return fmt::format("{}-dpu-{}", prefix, number); }
  Ip4 gateway() const { return {{10, 10, number, 0}}; }
  Ip4 address() const { return {{10, 10, number, 1}}; }
  Prefix subnet() const { return {gateway(), 31}; }
  Ip4 vtep() const { return {{192, 0, 2, number}}; }
  Ip4 uplink() const { return {{198, 51, 100, number}}; }

  // What its data plane is given.
  Json platform() const;
  config::Network network() const;
  // Where that keeps its files, by their names' start.
  std::string path(const std::string& file) const { return fmt::format("/run/{}.{}", dpu(), file); }
  Command dataplane(const Json& platform, const config::Network& network) const;
};

// With `offloads`, the hosts leave checksums and segmentation to their NICs, as Linux does by
// default.
std::array<Server, 2> wire(const std::string& prefix, unsigned mtu, bool offloads = false);

Command inside(const std::string& netns, Command command);
// `commands` are those of `ip`, one to a line.
void configure(const std::string& netns, const std::string& commands);

}  // namespace nimbus::bench
