// The blocks of a pcapng file (draft-ietf-opsawg-pcapng §4), written big-endian.
#pragma once

#include <string_view>

#include "net/bytes.h"

namespace nimbus::pcapng {

inline Writer& padded(Writer& out, ByteView bytes) {
  return out.bytes(bytes).zeros(-bytes.size() % 4);
}

inline Writer& option(Writer& out, uint16_t code, std::string_view text) {
  return padded(out.u16(code).u16(text.size()), Bytes(text.begin(), text.end()));
}

inline Bytes block(uint32_t type, ByteView body) {
  const auto length = static_cast<uint32_t>(body.size() + 12);
  return Writer().u32(type).u32(length).bytes(body).u32(length).take();
}

inline Bytes section_header() {
  return block(0x0a0d0d0a, Writer().u32(0x1a2b3c4d).u16(1).u16(0).put(Be64(UINT64_MAX)));
}

// Interfaces are numbered in the order of these.
inline Bytes ethernet_interface(std::string_view name) {
  constexpr uint16_t name_option = 2;
  Writer body;
  return block(1, option(body.u16(1).u16(0).u32(0), name_option, name).u32(0));
}

struct Frame {
  uint32_t interface = 0;
  uint64_t microseconds = 0;
  bool is_outbound = false;
  ByteView bytes;
  std::string_view comment;
};

inline Bytes enhanced_packet(const Frame& frame) {
  constexpr uint16_t comment_option = 1;
  constexpr uint16_t flags_option = 2;
  const auto size = static_cast<uint32_t>(frame.bytes.size());
  Writer body;
  padded(body.u32(frame.interface).put(Be64(frame.microseconds)).u32(size).u32(size), frame.bytes);
  if (!frame.comment.empty()) option(body, comment_option, frame.comment);
  return block(6, body.u16(flags_option).u16(4).u32(frame.is_outbound ? 2 : 1).u32(0));
}

}  // namespace nimbus::pcapng
