// Mounting, with errors that say what and where.
#pragma once

#include <sys/mount.h>

#include "base/error.h"

namespace nimbus::lab {

inline void mount_at(const std::string& target, const std::string& source, const char* type,
                     unsigned long flags, const std::string& options = {}) {
  checked(mount(source.c_str(), target.c_str(), type, flags, options.c_str()), "mount {} at {}",
          source, target);
}

}  // namespace nimbus::lab
