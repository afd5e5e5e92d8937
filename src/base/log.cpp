#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.h"

namespace nimbus::log {
namespace {

spdlog::logger& logger() {
  static spdlog::logger only = [] {
    spdlog::logger made("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
    return made;
  }();
  return only;
}

}  // namespace

void write(Level level, std::string_view line) {
  logger().log(level == Level::info ? spdlog::level::info : spdlog::level::warn,
               spdlog::string_view_t(one_line(line)));
}

void mute() { logger().set_level(spdlog::level::off); }

}  // namespace nimbus::log
