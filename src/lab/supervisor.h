// The lab's init. It is process 1 of a PID namespace, so when it ends, for whatever reason, the
// kernel ends every process of the lab, and the boxes' namespaces and files go with them.
#pragma once

#include "lab/blueprint.h"
#include "lab/relay.h"

namespace nimbus::lab {

inline constexpr const char* proxy_listener = "proxy";
inline constexpr const char* console_listener = "console";

// Returns once the boxes are built and the supervisor answers. It inherits the open `lock`.
// `listeners` are for the API servers, by their boxes, and for those two.
void start_supervisor(const Blueprint& blueprint, const std::map<std::string, Fd>& listeners,
                      const Fd& lock);

}  // namespace nimbus::lab
