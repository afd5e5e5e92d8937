#include "dataplane/flows/tcp_state.h"

#include <algorithm>

namespace nimbus::dataplane {
namespace {

constexpr uint32_t largest_segment = 65'535;

bool before(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) < 0; }
uint32_t later_of(uint32_t a, uint32_t b) { return before(a, b) ? b : a; }
bool within(uint32_t number, uint32_t first, uint32_t last) {
  return !before(number, first) && !before(last, number);
}

// Empty if there is none of that kind and size.
ByteView option_in(ByteView options, uint8_t wanted, size_t size) {
  constexpr uint8_t end = 0;
  constexpr uint8_t no_operation = 1;
  for (Reader in(options); !in.done();) {
    const uint8_t kind = in.u8();
    if (kind == end) break;
    if (kind == no_operation) continue;
    const ByteView value = in.take(size_t{in.u8()} - 2);
    if (kind == wanted && value.size() == size) return value;
  }
  return {};
}

// RFC 7323 §2.2.
std::optional<uint8_t> window_scale(ByteView options) {
  constexpr uint8_t scale = 3;
  const ByteView value = option_in(options, scale, 1);
  if (value.empty()) return std::nullopt;
  return std::min(value[0], TcpState::largest_scale);
}

}  // namespace

uint16_t announced_segment_size(ByteView segment) {
  constexpr uint8_t segment_size = 2;
  const ByteView header = segment.first(Reader(segment).read<TcpHeader>().length());
  return Reader(option_in(header.subspan(sizeof(TcpHeader)), segment_size, 2)).u16();
}

struct TcpState::Segment {
  explicit Segment(ByteView bytes)
      : header(*reinterpret_cast<const TcpHeader*>(bytes.data())),
        options(bytes.subspan(sizeof header, header.length() - sizeof header)),
        first(header.sequence.value()),
        next(first + static_cast<uint32_t>(bytes.size() - header.length()) +
             (header.has(TcpHeader::syn | TcpHeader::fin) ? 1 : 0)),
        ack(header.acknowledgement.value()) {}

  const TcpHeader& header;
  ByteView options;
  uint32_t first;
  uint32_t next;
  uint32_t ack;
};

void TcpState::End::acknowledge(uint32_t number) {
  if (!before(acknowledged, number)) return;
  acknowledged = number;
  next = later_of(next, number);
  heard = true;
}

Verdict TcpState::follow(ByteView bytes, bool from_opener, bool is_fragment) {
  const Segment segment(bytes);
  const TcpHeader& header = segment.header;
  End& sender = ends_[from_opener ? 0 : 1];
  End& receiver = ends_[from_opener ? 1 : 0];
  had_fragments_ |= is_fragment;

  if (header.has(TcpHeader::syn)) {
    if (header.has(TcpHeader::fin | TcpHeader::rst)) return Drop::out_of_state;
    if (!is_synchronised()) return shake_hands(segment, sender, receiver);
    // An opener that has restarted needs the other end's challenge (RFC 5961 §4).
    if (header.opens()) return from_opener ? pass : Drop::out_of_state;
  }
  if (!checks_windows()) return follow_close(segment, sender, receiver);
  if (header.has(TcpHeader::rst)) return reset(segment, sender, receiver);
  if (!header.has(TcpHeader::ack) || !receiver.opened) return Drop::out_of_state;
  // An end that still has an old connection answers a SYN with a bare ACK (RFC 9293 §3.5.1).
  if (!sender.opened) return segment.next == segment.first ? pass : Drop::out_of_state;
  return advance(segment, sender, receiver);
}

// Either end may send a bare SYN, since both may open at once (RFC 5382 REQ-2).
Verdict TcpState::shake_hands(const Segment& segment, End& sender, End& receiver) {
  const bool answers = segment.header.has(TcpHeader::ack);
  const uint32_t least_ack = receiver.acknowledged + (receiver.heard ? 0 : 1);
  if (answers && !(receiver.opened && within(segment.ack, least_ack, receiver.next)))
    return Drop::out_of_state;

  const bool repeats =
      sender.opened && segment.first + (sender.heard ? 1 : 0) == sender.acknowledged;
  if (!repeats) {
    const auto scale = window_scale(segment.options);
    sender = {.next = segment.next,
              .acknowledged = segment.first,
              .limit = segment.next + receiver.window,
              .window = segment.header.window.value(),
              .scale = scale.value_or(0),
              .offers_scale = scale.has_value(),
              .opened = true};
    receiver.limit = receiver.next + sender.window;
  }
  if (answers) receiver.acknowledge(segment.ack);
  return pass;
}

Verdict TcpState::reset(const Segment& segment, const End& sender, const End& receiver) {
  if (!sender.opened) {
    const bool refuses_syn = segment.header.has(TcpHeader::ack) &&
                             within(segment.ack, receiver.acknowledged + 1, receiver.next);
    was_reset_ |= refuses_syn;
    return refuses_syn ? pass : Drop::out_of_window;
  }
  if (!receiver.opened) return pass;  // It clears the other end's old connection, not this one.
  if (!within(segment.first, sender.next - receiver.window - 1,
              later_of(sender.limit, sender.next)))
    return Drop::out_of_window;
  // Any other number only draws a challenge, and the connection goes on (RFC 5961 §3.2).
  was_reset_ |= segment.first == sender.next || segment.first == sender.acknowledged;
  return pass;
}

Verdict TcpState::follow_close(const Segment& segment, End& sender, End& receiver) {
  if (!segment.header.has(TcpHeader::ack | TcpHeader::rst)) return Drop::out_of_state;
  was_reset_ = segment.header.has(TcpHeader::rst);
  if (was_reset_) return pass;
  if (segment.header.has(TcpHeader::fin)) {
    sender.finished = true;
    sender.next = segment.next;
  }
  receiver.acknowledged = segment.ack;
  return pass;
}

Verdict TcpState::advance(const Segment& segment, End& sender, End& receiver) const {
  const uint32_t unseen = had_fragments_ ? largest_segment : 0;
  const uint32_t oldest_ack = receiver.next - std::max(sender.window, largest_segment) - 1;
  // One past the limit is a probe of a closed window.
  if (before(sender.limit + 1, segment.first) ||
      before(segment.next + unseen, sender.next - receiver.window - 1) ||
      !within(segment.ack, oldest_ack, receiver.next + unseen))
    return Drop::out_of_window;

  const bool is_scaled =
      sender.offers_scale && receiver.offers_scale && !segment.header.has(TcpHeader::syn);
  const uint32_t window = uint32_t{segment.header.window.value()} << (is_scaled ? sender.scale : 0);
  sender.next = later_of(sender.next, segment.next);
  sender.window = std::max(sender.window, window);
  sender.finished |= segment.header.has(TcpHeader::fin);
  receiver.acknowledge(segment.ack);
  receiver.limit = later_of(receiver.limit, segment.ack + window);
  return pass;
}

}  // namespace nimbus::dataplane
