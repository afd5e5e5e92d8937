// The cloud-init data that makes a stock Linux system a Node. It is what `kubeadm join` would
// write.
#pragma once

#include "controller/machines/machine_context.h"

namespace nimbus::controller {

std::string node_user_data(const MachineContext& context, const std::string& authority_pem,
                           const std::string& token);

}  // namespace nimbus::controller
