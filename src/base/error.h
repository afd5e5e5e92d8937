// The one error type. It is thrown where it ends the whole operation, and returned in a Result
// where the caller is expected to handle it, as for text that is not an address. Its text is for
// people; code goes by its kind.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tl/expected.hpp>
#include <utility>

namespace nimbus {

enum class ErrorKind : uint8_t {
  other,
  bad_field,   // One value in a document is wrong.
  too_large,   // Input is past a limit of size, so a smaller part of it may do.
  unanswered,  // No response came, so the request may or may not have been acted on.

  // The rest are answers from a server, with the HTTP status that an API server gives for each.
  refused,       // Any other 4xx. Asking again will not help.
  forbidden,     // 403
  not_found,     // 404
  conflict,      // 409
  expired,       // 410
  invalid,       // 422
  throttled,     // 429
  server_error,  // 500
  unavailable,   // Any other 5xx. The request may still be acted on.
};

struct Failure : std::runtime_error {
  explicit Failure(const std::string& message, ErrorKind of_kind = ErrorKind::other)
      : std::runtime_error(message), kind(of_kind) {}

  template <class... Kinds>
  bool is(Kinds... kinds) const {
    return ((kind == kinds) || ...);
  }
  bool is_an_answer() const { return kind >= ErrorKind::refused; }

  ErrorKind kind;
  // For a bad_field: its path, and the JSON value at fault, which is only to be compared.
  std::string path;
  const void* value = nullptr;
};

template <class T>
using Result = tl::expected<T, Failure>;

template <class... Args>
tl::unexpected<Failure> error(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(Failure(fmt::format(format, std::forward<Args>(args)...)));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Failure(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Failure(fmt::format(format, std::forward<Args>(args)...), kind);
}

template <class T>
T must(Result<T> result) {
  if (!result) throw Failure(std::move(result.error()));
  return std::move(*result);
}

// What `act` returns, or an empty value if it fails with that kind.
template <class Act>
auto ignoring(ErrorKind kind, const Act& act) -> decltype(act()) try {
  return act();
} catch (const Failure& problem) {
  if (!problem.is(kind)) throw;
  return decltype(act())();
}

// Passes on a system call's result, or fails with "cannot <action>: <errno's text>".
template <class Number, class... Args>
Number checked(Number result, fmt::format_string<Args...> action, Args&&... args) {
  if (result >= 0) return result;
  const auto cause = std::generic_category().message(errno);
  fail("cannot {}: {}", fmt::format(action, std::forward<Args>(args)...), cause);
}

}  // namespace nimbus

template <>
struct fmt::formatter<nimbus::Failure> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }
  static auto format(const nimbus::Failure& failure, format_context& context) {
    return fmt::format_to(context.out(), "{}", failure.what());
  }
};
