// Says which steps of a Machine's life one BMC supports. It runs the controller's own requests, but
// sends only those that read.
#pragma once

#include "doctor/finding.h"
#include "redfish/session.h"

namespace nimbus::doctor {

Findings examine_bmc(const redfish::Address& address, const redfish::Login& login,
                     const http::Transport& transport);

}  // namespace nimbus::doctor
