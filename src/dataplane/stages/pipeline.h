// The three ways through the data plane. Each leaves every packet with its verdict.
#pragma once

#include "dataplane/stages/packet.h"

namespace nimbus::dataplane {

void from_host(Batch batch, const Tables& tables, PortId port);
void from_fabric(Batch batch, const Tables& tables);

// For packets that the gateway has made, with their VPC already set.
void from_gateway(Batch batch, const Tables& tables);

}  // namespace nimbus::dataplane
