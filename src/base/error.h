// Two ways to fail. A Result is for outcomes that the caller is expected to handle, such as text
// that is not an address. A Failure ends the whole operation, and its text is shown to a person.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <tl/expected.hpp>
#include <utility>

namespace nimbus {

template <class T>
using Result = tl::expected<T, std::string>;

template <class... Args>
tl::unexpected<std::string> error(fmt::format_string<Args...> format, Args&&... args) {
  return tl::unexpected(fmt::format(format, std::forward<Args>(args)...));
}

struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Input is past a limit of size, so a smaller part of it may do.
struct TooLarge : Failure {
  using Failure::Failure;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Failure(fmt::format(format, std::forward<Args>(args)...));
}

template <class T>
T must(Result<T> result) {
  if (!result) throw Failure(result.error());
  return std::move(*result);
}

// Passes on a system call's result, or fails with "cannot <action>: <errno's text>".
template <class Number, class... Args>
Number checked(Number result, fmt::format_string<Args...> action, Args&&... args) {
  if (result >= 0) return result;
  const auto cause = std::generic_category().message(errno);
  fail("cannot {}: {}", fmt::format(action, std::forward<Args>(args)...), cause);
}

}  // namespace nimbus
