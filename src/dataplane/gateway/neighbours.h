// Which MAC has which address on the attached segments (RFC 4861 §7.3, simplified, and for ARP
// too).
#pragma once

#include "base/time.h"
#include "dataplane/tables/tables.h"

namespace nimbus::dataplane {

class Neighbours {
 public:
  static constexpr size_t max_per_port = 4096;
  static constexpr size_t max_sought_per_port = 64;
  static constexpr Duration trusted_for = 30s;
  static constexpr Duration probe_interval = 1s;
  static constexpr int max_probes = 3;

  // Returns the packets that were waiting for it.
  std::vector<Bytes> learn(const Neighbour& neighbour, Mac mac, Instant now);

  // Keeps `packet` until the neighbour answers; false if there is no room for it.
  bool hold(const Neighbour& neighbour, ByteView packet);

  std::optional<Mac> find(const Neighbour& neighbour) const;

  struct Due {
    std::vector<Neighbour> to_probe;
    std::vector<PortId> lost_packets;  // A port for each packet whose neighbour never answered.
  };
  Due tick(Instant now);

  void forget(PortId port);

  // The table for the workers, if it has changed since the last call.
  std::optional<NeighbourTable> take_table();

 private:
  struct Entry {
    std::optional<Mac> mac;
    std::vector<Bytes> waiting;
    Instant next_probe;
    int probes = 0;
  };
  using Entries = std::map<Ip, Entry>;

  std::map<PortId, Entries> ports_;
  bool changed_ = false;
};

}  // namespace nimbus::dataplane
