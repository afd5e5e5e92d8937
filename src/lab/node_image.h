// What the lab's hosts boot. All are served the same files.
#pragma once

#include <map>
#include <string>

namespace nimbus::lab {

struct NodeImage {
  struct File {
    std::string path;  // As the box `mgmt` has it.
    std::string sha256;
  };

  std::map<std::string, File> files;  // By the NodeImage's field.
  std::string command_line;
  // What namespaces run, as they cannot boot a kernel: a tar archive of src/lab/image, with links
  // to this machine's programs and one container image.
  std::string system;

  // For VMs, it is the reference image. Otherwise it has Debian's loaders, a small program that
  // Debian has signed in place of a kernel, and `system` in place of an initrd.
  static NodeImage make(bool for_vms);
};

}  // namespace nimbus::lab
