// Gives a BMC a password of its own. A new one is stored before the BMC is told it, and the old one
// is kept until the BMC has taken the new. So at every moment, one that we have lets us in.
#pragma once

#include "controller/machines/machine_context.h"
#include "kube/secret.h"
#include "redfish/bmc.h"

namespace nimbus::controller {

struct BmcCredentials {
  redfish::Address address;
  redfish::Login login;  // With every password that the BMC may have, the likeliest first.
  std::optional<kube::Secret> own;
  std::string uefi_password;  // Its own Secret's, or that of the server's last registration.

  static Result<BmcCredentials> of(const api::Machine& machine, const std::string& part,
                                   const Objects<kube::Secret>& secrets);
};

// One attempt at SetPassword.
Outcome replace_password(const MachineContext& context, redfish::Bmc& bmc,
                         const BmcCredentials& credentials, const kube::Client& management);

}  // namespace nimbus::controller
