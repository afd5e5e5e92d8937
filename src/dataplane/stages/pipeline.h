// The ways through the data plane. Each leaves every packet with its verdict.
#pragma once

#include "dataplane/stages/context.h"

namespace nimbus::dataplane {

void from_host(Batch batch, const Context& context, PortId port);
void from_fabric(Batch batch, const Context& context);

// For a packet that has come from another worker, or has waited: its direction starts again.
void resume(Packet& packet, const Context& context);

// For packets that the gateway has made, or that have passed the firewall, with their VPC set.
void from_gateway(Batch batch, const Tables& tables);

// The gateway has no keys, so a worker finishes what it has put in a tunnel.
Verdict from_gateway_to_fabric(Packet& packet, const Context& context);

}  // namespace nimbus::dataplane
