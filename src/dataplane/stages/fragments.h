// Only a datagram's first fragment has ports. This lends them to the others, so that all meet the
// same fate without being put together. Those that come early wait here.
#pragma once

#include "dataplane/flows/hash_index.h"
#include "dataplane/stages/packet.h"

namespace nimbus::dataplane {

class Fragments {
 public:
  // These are for each host port, and once more for what comes to the NAT addresses.
  static constexpr size_t max_waiting = 64;
  static constexpr size_t max_datagrams = 1024;
  static constexpr Seconds timeout = 3;

  explicit Fragments(const HashSecret& secret);

  // The same for all of a datagram's fragments.
  uint64_t hash(const Packet& packet) const { return secret_.hash(name_of(packet)); }

  // With the verdict `waiting`, the packet and its buffer are ours until take_released().
  Verdict follow(Packet& packet, Seconds now);
  void expire(Seconds now);

  // A packet that has been dropped, or else one that is to be resumed.
  std::optional<Packet> take_released();
  size_t waiting_count() const { return waiting_count_; }

 private:
  struct Name {
    Ip6 source;
    Ip6 destination;
    uint32_t id;
    Vni vni;
    uint16_t protocol;
    uint8_t direction;
    RelayReason visit;  // A datagram that is passed on may come by here again.

    bool operator==(const Name&) const = default;
  };

  struct Datagram {
    Name name;
    Transport transport;
    size_t first_size = 0;
    size_t seen = 0;
    size_t size = SIZE_MAX;  // Until the last fragment tells.
    Seconds expires = 0;
    bool live = false;
  };

  struct Early {
    Name name;
    Packet packet;
    Seconds expires;
  };

  // Apart, so that one's flood pushes out no other's fragments. The oldest makes way.
  struct Room {
    HashIndex index{max_datagrams};
    std::vector<Datagram> datagrams;
    uint32_t oldest = 0;
    std::vector<Early> early;
  };

  static Name name_of(const Packet& packet);
  Datagram* find(Room& room, const Name& name) const;
  void forget(Room& room, Datagram& datagram) const;
  void begin(Room& room, const Name& name, const Packet& first, Seconds now);
  template <class Condition>
  void release_if(Room& room, Verdict verdict, Condition condition);

  HashSecret secret_;
  std::vector<Room> rooms_;
  std::vector<Packet> released_;
  size_t waiting_count_ = 0;
};

}  // namespace nimbus::dataplane
