// Log lines, on standard error. spdlog stays behind this header because it is slow to compile.
#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace nimbus::log {

enum class Level { info, warning };

void write(Level level, std::string_view line);
// Nothing more is written.
void mute();

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nimbus::log
