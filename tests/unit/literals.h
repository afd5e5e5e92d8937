// Addresses as literals, and as they print in a failed test.
#pragma once

#include <gmock/gmock.h>

#include <ostream>

#include "net/address.h"

namespace nimbus {

inline Ip operator""_ip(const char* text, size_t) { return must(Ip::parse(text)); }
inline Ip4 operator""_ip4(const char* text, size_t) { return must(Ip4::parse(text)); }
inline Prefix operator""_net(const char* text, size_t) { return must(Prefix::parse(text)); }
inline Mac operator""_mac(const char* text, size_t) { return must(Mac::parse(text)); }

template <WrittenAsText T>
std::ostream& operator<<(std::ostream& out, const T& address) {
  return out << address.text();
}

inline Bytes copy_of(ByteView bytes) { return {bytes.begin(), bytes.end()}; }

// The message that `action` fails with; empty if it does not.
template <class Action>
std::string failure_of(Action action) {
  try {
    action();
  } catch (const Failure& failure) {
    return failure.what();
  }
  return "";
}

// Matches a callable that throws a Failure of that kind, with `text` in its message.
inline auto fails_as(ErrorKind kind, const std::string& text = "") {
  return testing::AllOf(testing::Throws<Failure>(testing::Field(&Failure::kind, kind)),
                        testing::ThrowsMessage<Failure>(testing::HasSubstr(text)));
}

}  // namespace nimbus
