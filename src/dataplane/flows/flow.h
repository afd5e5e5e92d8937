// A flow: one connection as one host port sees it. Both its directions find the same record.
//
// Records are stored, so they hold no pointers. A change to their layout needs a new format
// number in flow_store.cpp.
#pragma once

#include "config/platform.h"
#include "config/policy.h"
#include "dataplane/flows/tcp_state.h"
#include "dataplane/mapped_address.h"

namespace nimbus::dataplane {

// On the monotonic clock, which goes on from one process to the next.
using Seconds = uint32_t;

// `local` is the host's end, before any translation. An ICMP query's identifier is its asker's
// port.
struct FlowKey {
  Ip6 local;
  Ip6 remote;
  Be16 local_port;
  Be16 remote_port;
  Protocol protocol{};
  bool remote_asks = false;  // Keeps a query from passing as the answer to one.
  PortId port{};

  // In the words that its hash reads back at once.
  void assign(Ip6Words own, Ip6Words other, Be16 own_port, Be16 other_port, Protocol of_flow,
              bool other_asks, PortId host_port) {
    const uint64_t rest = std::bit_cast<uint16_t>(own_port) |
                          uint64_t{std::bit_cast<uint16_t>(other_port)} << 16 |
                          uint64_t{static_cast<uint8_t>(of_flow)} << 32 |
                          uint64_t{other_asks} << 40 | uint64_t{index(host_port)} << 48;
    size_t at = 0;
    for (const uint64_t word : {own[0], own[1], other[0], other[1], rest})
      std::memcpy(reinterpret_cast<char*>(this) + sizeof word * at++, &word, sizeof word);
  }

  bool operator==(const FlowKey& other) const {
    return std::memcmp(this, &other, sizeof other) == 0;
  }
};

enum class Translation : uint8_t { none, one_to_one, shared };

struct Endpoint {
  Ip4 address;
  Be16 port;

  bool operator==(const Endpoint&) const = default;
};

// What flow logs need to know of a flow. Release d1cc057 leaves any bytes here, hence the check.
class LogMark {
 public:
  LogMark() = default;
  explicit LogMark(Seconds start, bool is_reported = false, uint16_t rule = 0)
      : start_(start), check_(check_of(start, is_reported)), rule_(rule) {}

  bool is_known() const { return is_reported() || check_ == check_of(start_, false); }
  bool is_reported() const { return check_ == check_of(start_, true); }
  // Of what has yet to be reported.
  Seconds start() const { return start_; }
  // The rule that allowed it, counted from 1 in the flow's revision of the firewall; or zero.
  uint16_t rule() const { return rule_; }
  void set_rule(uint16_t rule) { rule_ = rule; }

 private:
  static uint16_t check_of(Seconds start, bool is_reported) {
    return static_cast<uint16_t>(start ^ start >> 16 ^ (is_reported ? 0x6e1b : 0x05f1));
  }

  Seconds start_ = 0;
  uint16_t check_ = 0;
  uint16_t rule_ = 0;
};

struct alignas(64) Flow {
  FlowKey key;
  Seconds expires = 0;
  uint32_t revision = 0;  // Of the firewall that last judged it.
  Endpoint outer;         // What the remote end sees of the host, if it is translated.
  Translation translation{};
  Direction opened{};
  bool via_internet = false;
  bool answered = false;
  bool cut = false;   // Its firewall has come to forbid it.
  bool live = false;  // Written last, so that a record that is half made does not count.

  TcpState tcp;
  uint64_t packets = 0;
  uint64_t bytes = 0;
  LogMark log;

  // Of an IPv4 flow.
  Endpoint local_end() const { return {low_bytes(key.local), key.local_port}; }

  // Whether a record that was found in a file is one that a worker could have made.
  bool is_sound() const {
    const bool has_its_types = is_a_flag(key.remote_asks) && is_a_flag(via_internet) &&
                               is_a_flag(answered) && is_a_flag(cut) && is_a_flag(live) &&
                               index(opened) < directions.size() &&
                               translation <= Translation::shared && tcp.is_sound();
    if (!has_its_types || index(key.port) >= max_ports) return false;
    if (translation == Translation::none) return true;
    return is_mapped(key.local) && is_mapped(key.remote) &&
           (via_internet || translation == Translation::one_to_one);
  }

  // How long it may now be idle.
  Seconds lifetime() const {
    if (key.protocol == Protocol::tcp) return tcp.lifetime(translation == Translation::shared);
    if (key.protocol == Protocol::udp) return 180;  // RFC 4787 REQ-5
    const bool is_icmp = key.protocol == Protocol::icmp || key.protocol == Protocol::icmp6;
    return is_icmp ? 60 : 600;  // RFC 5508 REQ-2
  }
};

// Which worker has a flow, by its key's hash.
inline unsigned owner_of_hash(uint64_t hash, unsigned workers) {
  return static_cast<unsigned>((hash >> 32) * workers >> 32);
}

static_assert(sizeof(FlowKey) == 40 && std::has_unique_object_representations_v<FlowKey>);
static_assert(sizeof(Flow) == 128 && std::is_trivially_copyable_v<Flow>);

}  // namespace nimbus::dataplane
