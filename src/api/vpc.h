// What tenants declare: VPCs, and which Machines are attached to them.
#pragma once

#include "schema/vpc.h"
