// Erases a drive by the strongest method that it offers, and checks that that has worked.
#pragma once

#include <functional>

#include "agent/drives.h"
#include "base/process.h"

namespace nimbus::agent {

// Returns a command's output, or fails with it.
using Runner = std::function<std::string(const Command&)>;

// Returns the method's name. If that method fails, no weaker one is tried.
std::string erase(const Drive& drive, const Runner& run);

}  // namespace nimbus::agent
