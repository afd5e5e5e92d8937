// Follows a TCP connection from the middle: its handshake, its close, and the window within which
// each end may send. A segment that neither end could accept is refused, and changes nothing.
#pragma once

#include <optional>

#include "dataplane/drop.h"
#include "net/headers.h"

namespace nimbus::dataplane {

// A stored flag's byte may hold anything, and must not be read as a bool unless this is true.
inline bool is_a_flag(const bool& stored) { return reinterpret_cast<const uint8_t&>(stored) <= 1; }

// The MSS option of a SYN (RFC 9293 §3.7.1), or zero.
uint16_t announced_segment_size(ByteView segment);

class TcpState {
 public:
  static constexpr uint8_t largest_scale = 14;  // RFC 7323 §2.3
  static constexpr uint32_t longest_lifetime = 5 * 24 * 3600;

  enum class Phase : uint8_t { half_open, established, half_closed, closing, time_wait, reset };

  // `segment` starts with a whole header. The rest of a fragment's data cannot be known.
  Verdict follow(ByteView segment, bool from_opener, bool is_fragment);

  // For good, once its segments may pass unseen. Only its close is then followed.
  void stop_checking_windows() { ends_[0].window = ends_[1].window = unknown_window; }
  bool checks_windows() const { return ends_[0].window != unknown_window; }

  Phase phase() const {
    const auto& [a, b] = ends_;
    if (was_reset_) return Phase::reset;
    if (!is_synchronised()) return Phase::half_open;
    if (!a.finished && !b.finished) return Phase::established;
    if (!a.finished || !b.finished) return Phase::half_closed;
    return a.acknowledged == a.next && b.acknowledged == b.next ? Phase::time_wait : Phase::closing;
  }

  bool is_sound() const {
    return is_a_flag(was_reset_) && is_a_flag(had_fragments_) && ends_[0].scale <= largest_scale &&
           ends_[1].scale <= largest_scale;
  }

  // A new connection may take its ports.
  bool is_over() const { return phase() >= Phase::closing; }

  // In seconds. Behind NAT ports are scarce, so these are the least that RFC 5382 REQ-5 allows,
  // and a closed connection stays only for a FIN that is sent again.
  uint32_t lifetime(bool behind_nat) const {
    constexpr std::array<uint32_t, 6> plain{60, longest_lifetime, 7440, 60, 30, 10};
    constexpr std::array<uint32_t, 6> translated{240, 7440, 7440, 240, 5, 5};
    // A reset that could not be checked may be forged, so the ends get time to show it
    // (RFC 7857 §2.2).
    if (was_reset_ && !checks_windows()) return 240;
    return (behind_nat ? translated : plain)[static_cast<size_t>(phase())];
  }

 private:
  struct Segment;

  static constexpr uint32_t unknown_window = UINT32_MAX;  // No end can offer it.

  // What is known of one end's sequence numbers.
  struct End {
    uint32_t next = 0;          // After the last that it has sent.
    uint32_t acknowledged = 0;  // By the other end.
    uint32_t limit = 0;         // The furthest that the other end has let it send.
    uint32_t window = 0;        // The largest that it has offered.
    uint8_t scale = 0;
    bool offers_scale : 1 = false;
    bool opened : 1 = false;  // It has sent a SYN,
    bool heard : 1 = false;   // and the other end has acknowledged that.
    bool finished : 1 = false;

    void acknowledge(uint32_t number);
  };

  bool is_synchronised() const { return ends_[0].heard && ends_[1].heard; }

  static Verdict shake_hands(const Segment& segment, End& sender, End& receiver);
  Verdict reset(const Segment& segment, const End& sender, const End& receiver);
  Verdict advance(const Segment& segment, End& sender, End& receiver) const;
  Verdict follow_close(const Segment& segment, End& sender, End& receiver);

  std::array<End, 2> ends_;  // The opener's first.
  bool was_reset_ = false;
  bool had_fragments_ = false;
};

}  // namespace nimbus::dataplane
