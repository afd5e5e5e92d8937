// The ways through the data plane. Each leaves every packet with its verdict.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

void from_host(Batch batch, const Context& context, PortId port);
void from_fabric(Batch batch, const Context& context);

// For packets that have come from another worker, or have waited: their direction starts again.
void resume(Batch batch, const Context& context);
inline void resume(Packet& packet, const Context& context) { resume(Batch({&packet, 1}), context); }

// For packets that the gateway has made, or that have passed the firewall, with their VPC set.
void from_gateway(Batch batch, const Tables& tables);

// The gateway has no keys, so a worker finishes what it has put in a tunnel.
Verdict from_gateway_to_fabric(Packet& packet, const Context& context);

}  // namespace nimbus::dataplane
