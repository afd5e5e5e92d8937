// What the lab's hosts boot: src/lab/image, with links to this machine's programs and one container
// image. Namespaces cannot boot a kernel, so the file that stands for one is only fetched.
#pragma once

#include <string>

namespace nimbus::lab {

inline constexpr const char* stand_in_kernel = "The lab's hosts run on this machine's kernel.\n";

// A tar archive, with an `init`.
std::string build_node_image();

}  // namespace nimbus::lab
