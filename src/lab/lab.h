// What `nimbus lab` does. All but the kubeconfigs need root.
#pragma once

#include <string>

#include "base/field.h"
#include "base/process.h"
#include "lab/issuer.h"
#include "lab/size.h"

namespace nimbus::lab {

// Prints its progress, and returns once every Machine is Ready. If it fails, nothing is left.
void up(const Size& size);
void down();

// The admin's.
std::string kubeconfig(const std::string& cluster);
// For the management cluster, by OIDC. With no name, the person is an admin of the tenant.
std::string kubeconfig(const std::string& tenant, Person person);

// Returns the command's exit status.
int execute(const std::string& box, const Command& command);

// `action` is kill, stop, start, pause, resume or log for a process, down or up for a port, and
// fault or clear for "MACHINE/FAULT".
Field tell_supervisor(const std::string& action, const std::string& target);

}  // namespace nimbus::lab
