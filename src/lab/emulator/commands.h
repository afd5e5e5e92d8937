// The parts of `nimbus-emulator`, which stands in for what the lab has not got.
#pragma once

#include <string>

namespace nimbus::lab {

// A Redfish service at https://ADDRESS.
void serve_bmc(const std::string& kind, int machine, const std::string& address);

// A host's firmware: it boots what its DPU serves, as process 1 of the host.
int boot_host();

// As much of cloud-init as is `hostname`, `write_files`, `runcmd` and scripts.
void run_cloud_init();

// Sets a condition of this host's Node for each fault that its Machine has been given.
[[noreturn]] void detect_problems(const std::string& kubeconfig);

// The web server that has the NodeImage and any version of any firmware.
void serve_files(const std::string& address);

// As Konnectivity does, these take an API server's calls to kubelets over connections that the
// Nodes have opened.
[[noreturn]] void serve_tunnel();
[[noreturn]] void be_tunnel_agent(const std::string& kubeconfig);

}  // namespace nimbus::lab
