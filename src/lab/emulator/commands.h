// The parts of `nimbus-emulator`, which stands in for what the lab has not got.
#pragma once

#include <string>

namespace nimbus::lab {

// A Redfish service at https://ADDRESS.
void serve_bmc(const std::string& kind, const std::string& vendor, int machine,
               const std::string& address);

// A host's firmware: it boots what its DPU serves, as process 1 of the host. Under secure boot it
// trusts the certificates in the directory `keys`.
int boot_host(int machine, const std::string& keys);

// The management cluster's Node, as process 1 of that.
int boot_worker();

// The management cluster's storage: it gives each claim a directory on that Node.
[[noreturn]] void provide_volumes(const std::string& kubeconfig);

// A host that is a whole computer, in QEMU.
int run_vm(int machine);

// As much of cloud-init as is `hostname`, `write_files`, `runcmd` and scripts.
void run_cloud_init();

// Sets a condition of this host's Node for each fault that its Machine has been given.
[[noreturn]] void detect_problems(const std::string& kubeconfig);

// The InfiniBand network that a file describes.
[[noreturn]] void run_ibsim(const std::string& topology);

// The web server that has the NodeImage and any version of any firmware.
void serve_files(const std::string& address);

}  // namespace nimbus::lab
