#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/text.h"

namespace nimbus::log {

void write(Level level, std::string_view line) {
  static spdlog::logger logger = [] {
    spdlog::logger made("", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
    return made;
  }();
  logger.log(level == Level::info ? spdlog::level::info : spdlog::level::warn,
             spdlog::string_view_t(one_line(line)));
}

}  // namespace nimbus::log
