// An API server that is overloaded answers 429, and says in Retry-After how long to stay away.
#pragma once

#include "base/scheduler.h"
#include "kube/https.h"

namespace nimbus::kube {

// Sends a request again after that time, if its timeout allows. Otherwise it gets the 429, as does
// any like it until the time has passed. Other requests, such as a Lease's, are not held up.
Transport honouring_retry_after(Transport transport, Scheduler& scheduler = threads());

}  // namespace nimbus::kube
