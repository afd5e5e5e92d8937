// How long a change takes to reach the packets, by a fast ping that runs meanwhile.
//
// Both need the VPC acme/bench, with the attachments machine-1 and machine-2, and give a median.
#pragma once

#include "kube/client.h"

namespace nimbus::bench {

double seconds_to_enforce_a_rule(const kube::Client& client);
double seconds_to_move_a_public_ip(const kube::Client& client);

}  // namespace nimbus::bench
