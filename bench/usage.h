// What processes use, as /proc tells it.
#pragma once

#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

namespace nimbus::bench {

// One process, from its line in /proc/PID/stat.
struct Usage {
  pid_t process = 0;
  std::string name;
  double cpu_seconds = 0;  // With those of the children that it has waited for.
  double resident_bytes = 0;

  static Usage parse(const std::string& line) {
    constexpr size_t first_time = 12;
    constexpr size_t resident_pages = 22;
    const size_t name_starts = line.find('(') + 1;
    const size_t name_ends = line.rfind(')');
    const auto fields = split(line.substr(name_ends), ' ');
    Usage usage{std::stoi(line), line.substr(name_starts, name_ends - name_starts)};
    for (size_t i = first_time; i < first_time + 4; ++i)
      usage.cpu_seconds += std::stod(fields.at(i)) / static_cast<double>(sysconf(_SC_CLK_TCK));
    usage.resident_bytes = std::stod(fields.at(resident_pages)) * getpagesize();
    return usage;
  }

  static Usage of(pid_t process) { return parse(read_file(fmt::format("/proc/{}/stat", process))); }
};

}  // namespace nimbus::bench
