// A host's ports that can do RDMA, and so may be on a back-end network.
#pragma once

#include "agent/sysfs.h"
#include "api/infiniband.h"

namespace nimbus::agent {

// By adapter and number, such as "mlx5_0/1".
std::map<std::string, api::Guid> find_infiniband_ports(const Path& root);

std::vector<Mac> find_roce_ports(const Path& root);

}  // namespace nimbus::agent
